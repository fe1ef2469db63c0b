data: swatches
trials: 4
folds: 2
repeats: 0
space:
  preprocessing: [dct, pca, select]
  truncation: {low: 1, high: 2}
  code_width: 3
  bits: 8
  weight_bits: 8
  augment: true
  hidden_width: 4
  epochs: 8
  batch_size: 16
  learning_rate: 0.03
