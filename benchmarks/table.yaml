# Every trial of this grid is measured once; the search benchmark replays them.
data: mnist
search: grid
space:
  preprocessing: [raw, dct, dct_end, pca, dct_ppdc]
  truncation: [2, 3, 5, 7, 10, 14, 20]
  cosine_threshold: [0.3, 0.45, 0.7]
  ppdc_epochs: 1
  hidden_width: [32, 80, 200, 500, 1024]
  learning_rate: [0.001, 0.003, 0.01]
  epochs: 4
