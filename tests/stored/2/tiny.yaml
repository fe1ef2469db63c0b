data: {source: patients.csv, group: patient}
search: grid
folds: 2
objectives: [balanced_accuracy, model_bytes]
space:
  preprocessing: pca
  truncation: 3
  bits: 16
  weight_bits: [8, 4, 2]
  hidden_layers: 2
  hidden_width: 4
  epochs: 8
  batch_size: 16
  learning_rate: 0.03
