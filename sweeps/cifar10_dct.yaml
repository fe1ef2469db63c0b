# The same question for CIFAR-10's 3,072 values per image.
data: cifar10
space:
  preprocessing: [raw, dct, pca, ppdc, dct_ppdc]
  truncation: {low: 2, high: 16}
  hidden_width: {low: 32, high: 512, log: true}
  ppdc_epochs: {low: 1, high: 4}
  cosine_threshold: {low: 0.5, high: 0.96}
  learning_rate: {low: 0.0005, high: 0.005, log: true}
  epochs: 5
trials: 60
