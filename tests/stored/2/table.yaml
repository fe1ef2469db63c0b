data: {source: patients.csv, group: patient}
search: grid
folds: 3
repeats: 1
space:
  preprocessing: [raw, dct, dct_end, pca, ppdc, dct_ppdc, select, select_whitened]
  code_width: 3
  truncation: 4
  ppdc_rounds: 2
  hidden_width: 4
  epochs: 8
  batch_size: 16
  learning_rate: 0.03
