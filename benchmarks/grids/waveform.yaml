# A noisy table, scored by folds.
data: public/tables/waveform5000.arff
search: grid
folds: 3
space:
  preprocessing: [raw, pca, ppdc]
  code_width: [1, 2, 3, 4, 6, 10, 16, 28]
  whitening: [0, 0.5]
  hidden_layers: [0, 1]
  hidden_width: [8, 32, 128]
  weight_decay: [0.00003, 0.0003, 0.003, 0.03]
objectives: [accuracy, compression_ratio, total_seconds]
