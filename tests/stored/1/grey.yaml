data: digits.npz
search: grid
space:
  preprocessing: [raw, dct, dct_end, pca, ppdc, dct_ppdc]
  truncation: 3
  bits: 4
  model: [mlp, cnn]
  hidden_width: 8
  ppdc_rounds: 5
  epochs: 6
  batch_size: 20
  learning_rate: 0.02
