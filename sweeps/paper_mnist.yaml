# Figure 1 of Fu and Guimaraes (2016), with the paper's classifier.
data: mnist
search: grid
space:
  preprocessing: [raw, dct, dct_end, pca]
  truncation: [4, 7, 10, 14]
  hidden_width: 1024
  dropout: 0.5
  learning_rate: 0.001
  epochs: 5
