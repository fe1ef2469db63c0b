data: words
search: grid
folds: 2
space:
  preprocessing: dct_bands
  truncation: 6
  frames: [1, 2]
  hidden_width: 4
  epochs: 8
  batch_size: 16
  learning_rate: 0.03
