# A dense grid in the space of sweeps/mnist_dct.yaml. It also serves Fashion-MNIST.
data: mnist
search: grid
space:
  preprocessing: [raw, dct, dct_end, pca, ppdc, dct_ppdc]
  truncation: [2, 3, 4, 6, 8, 10, 14, 20]
  code_width: [2, 4, 6, 8, 12, 16, 24, 36, 64, 100]
  hidden_width: [32, 100, 320, 1024]
  ppdc_epochs: 1
  cosine_threshold: 0.5
objectives: [accuracy, compression_ratio, total_seconds]
