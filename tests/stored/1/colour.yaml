data: swatches
objectives: [balanced_accuracy, bytes_per_sample]
trials: 3
repeats: 0
space:
  preprocessing: [dct, pca]
  truncation: {low: 1, high: 3}
  bits: [8, 16]
  hidden_width: {low: 4, high: 8}
