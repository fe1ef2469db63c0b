data: stripes.npz
search: grid
folds: 1
space:
  preprocessing: dct
  truncation: 4
  model: cnn
  weight_bits: [32, 4]
  hidden_width: 4
  epochs: 8
  batch_size: 16
  learning_rate: 0.03
