# Outlines of leaves as signals, where the user pays in bytes.
data: {source: public/signals/SwedishLeaf, kind: signal}
search: grid
folds: 3
space:
  preprocessing: [raw, dct, resize, dct_bands, pca]
  truncation: [4, 6, 8, 12, 16, 24, 32]
  frames: [1, 2, 4]
  bits: [4, 8]
  hidden_layers: [0, 1]
  hidden_width: [16, 64, 256]
objectives: [accuracy, bytes_per_sample]
