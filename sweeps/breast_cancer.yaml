# 569 biopsies with 30 measurements each (Wolberg, Mangasarian and Street). They come with
# scikit-learn, so this sweep needs no network.
data:
  source: breast-cancer
  validation_share: 0.35 # with so few rows, the usual fifth is too noisy to choose on

space:
  preprocessing: [raw, dct, pca, ppdc]
  truncation: {low: 1, high: 20}
  hidden_width: {low: 8, high: 256, log: true}
  ppdc_epochs: {low: 2, high: 10}
  cosine_threshold: {low: 0.25, high: 0.9}
  learning_rate: {low: 0.001, high: 0.02, log: true}
  batch_size: 32
  epochs: 20

# 63% of the biopsies are benign, so plain accuracy would flatter a model that misses tumours.
objectives: [balanced_accuracy, total_seconds, compression_ratio]
trials: 40
