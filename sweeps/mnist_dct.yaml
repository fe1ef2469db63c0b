# How far can MNIST's 784 pixels and its classifier shrink? A minute or two on two cores.
data:
  source: mnist
  fallback: mnist-5k # 5,000 real digits, used only if MNIST is neither on disk nor downloadable
space: # a scalar is fixed, a list is a choice, a mapping is a range
  preprocessing: [raw, dct, dct_end, pca, ppdc, dct_ppdc]
  truncation: {low: 2, high: 20}
  code_width: [2, 4, 6, 8, 12, 16, 24, 36, 64, 100] # of PCA and PPDC
  hidden_width: {low: 32, high: 1024, log: true}
  ppdc_epochs: {low: 1, high: 4}
  cosine_threshold: {low: 0.25, high: 0.9}
objectives: [accuracy, compression_ratio, total_seconds]
trials: 60
