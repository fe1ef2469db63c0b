data: matrix.npz
search: grid
folds: 2
objectives: [accuracy, inputs]
tolerance: 0.2
space:
  preprocessing: [raw, select]
  code_width: 2
  hidden_layers: 0
  hidden_width: 4
  epochs: 8
  batch_size: 16
  learning_rate: 0.03
