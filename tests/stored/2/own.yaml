data: patients.csv
search: grid
folds: 1
objectives: [roc_auc, model_bytes]
space:
  preprocessing: pca
  truncation: 3
  whitening: 0.5
  scaling: standard
  model: "nets:deep"
  depth: [1, 2]
  hidden_width: 4
  epochs: 8
  batch_size: 16
  learning_rate: 0.03
