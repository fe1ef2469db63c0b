data: {source: patients.csv, group: patient}
search: grid
repeats: 2
space:
  preprocessing: [raw, dct, dct_end, pca, ppdc, dct_ppdc]
  truncation: 4
  model: [mlp, "nets:deep"]
  depth: 2
  hidden_width: 8
  ppdc_rounds: 3
  epochs: 6
  batch_size: 16
  learning_rate: 0.02
