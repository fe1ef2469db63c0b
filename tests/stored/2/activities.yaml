data: {source: activities, kind: signal, window: 16}
search: grid
folds: 2
space:
  preprocessing: dct_bands
  truncation: 4
  hidden_width: 4
  epochs: 8
  batch_size: 16
  learning_rate: 0.03
