data: {source: pump.csv, kind: signal, window: 16}
search: grid
folds: 2
space:
  preprocessing: [dct, select_bands]
  truncation: 4
  code_width: 1
  hidden_width: 4
  epochs: 8
  batch_size: 16
  learning_rate: 0.03
