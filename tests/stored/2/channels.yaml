data: {source: channels.npz, kind: signal}
search: grid
folds: 2
space:
  preprocessing: [select_channels, select_bands]
  truncation: 4
  code_width: 1
  model: [mlp, cnn]
  hidden_width: 4
  epochs: 8
  batch_size: 16
  learning_rate: 0.03
