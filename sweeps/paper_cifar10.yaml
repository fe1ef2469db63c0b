# Figure 2 of Fu and Guimaraes (2016), at the paper's width. It gives no rate or dropout.
data: cifar10
search: grid
space:
  preprocessing: [raw, dct, dct_end, pca]
  truncation: [4, 7, 8, 12]
  hidden_width: 512
  epochs: 5
  learning_rate: 0.003
  dropout: 0.2
