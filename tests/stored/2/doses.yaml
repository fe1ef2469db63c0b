data: doses.arff
search: grid
space:
  preprocessing: raw
  hidden_width: 4
  epochs: 8
  batch_size: 16
  learning_rate: 0.03
