data: {source: hourly.csv, test_share: 0.2}
search: grid
space:
  preprocessing: raw
  hidden_width: 4
  epochs: 8
  batch_size: 16
  learning_rate: 0.03
