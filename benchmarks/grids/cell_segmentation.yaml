# A table of measurements, where the user pays for each column.
data: {source: public/tables/cell_segmentation.csv, label: Class, ignore: [Cell, Case]}
search: grid
folds: 3
space:
  preprocessing: [raw, select]
  code_width: [1, 2, 3, 4, 6, 8, 12, 16, 24, 36]
  hidden_layers: [0, 1, 2]
  hidden_width: [8, 32, 128]
  weight_decay: [0.0001, 0.001, 0.01, 0.03]
objectives: [accuracy, inputs]
