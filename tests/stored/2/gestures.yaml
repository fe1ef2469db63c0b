data: gestures.ts
search: grid
folds: 2
space:
  preprocessing: dct
  truncation: 3
  hidden_width: 4
  epochs: 8
  batch_size: 16
  learning_rate: 0.03
