data: {source: spectra.csv, kind: signal}
search: grid
folds: 2
space:
  preprocessing: [raw, resize, dct, dct_end, dct_bands, pca, ppdc, dct_ppdc, select, select_whitened]
  truncation: 4
  code_width: 3
  ppdc_rounds: 2
  hidden_width: 4
  epochs: 8
  batch_size: 16
  learning_rate: 0.03
