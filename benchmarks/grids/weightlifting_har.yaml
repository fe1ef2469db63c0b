# A table of sensor readings, where the user pays in bytes.
data: {source: public/tables/weightlifting_har.csv, split: random}
search: grid
folds: 1
space:
  preprocessing: [raw, pca, ppdc]
  code_width: [4, 6, 8, 12, 16, 24, 36, 48]
  bits: [4, 8]
  hidden_layers: [0, 1, 2]
  hidden_width: [16, 32, 64, 128, 256]
objectives: [accuracy, bytes_per_sample]
