# Small images, where the user pays in flash.
data: {source: digits, split: random}
search: grid
folds: 1
space:
  preprocessing: [raw, dct, resize, pca]
  truncation: [2, 3, 4, 5, 6]
  hidden_layers: [0, 1, 2]
  hidden_width: [8, 16, 32, 64]
  weight_bits: [2, 4, 8]
objectives: [accuracy, model_bytes]
