data: stripes.npz
search: grid
folds: 1
space:
  preprocessing: [raw, resize, dct, dct_end, pca, ppdc, dct_ppdc, select]
  truncation: 3
  code_width: 3
  bits: 4
  ppdc_rounds: 2
  hidden_width: 4
  epochs: 8
  batch_size: 16
  learning_rate: 0.03
