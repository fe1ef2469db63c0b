# 569 biopsies with 30 measurements each (Wolberg, Mangasarian and Street). They come with
# scikit-learn, so this sweep needs no network.
data: breast-cancer

space:
  preprocessing: [raw, dct, pca, ppdc]
  truncation: {low: 1, high: 20}
  hidden_layers: [0, 1]
  hidden_width: {low: 8, high: 128, log: true}
  ppdc_epochs: {low: 2, high: 10}
  cosine_threshold: {low: 0.25, high: 0.9}
  weight_decay: {low: 0.0003, high: 0.03, log: true}

# 63% of the biopsies are benign, so plain accuracy would flatter a model that misses tumours.
objectives: [balanced_accuracy, total_seconds, compression_ratio]
trials: 40
