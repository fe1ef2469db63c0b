# Figure 2 of Fu and Guimaraes (2016), with the paper's classifier.
data: cifar10
search: grid
space:
  preprocessing: [raw, dct, dct_end, pca]
  truncation: [4, 7, 8, 12]
  hidden_width: 512
  dropout: 0.5
  learning_rate: 0.001
  epochs: 5
