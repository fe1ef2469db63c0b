# PPDC on the SARS symptoms of Wang's paper, under the genetic search that the paper proposes.
# For the paper's own training: --set space.ppdc_recipe=paper --set space.perceptual=mse
data: sars
search: nsga2
space:
  preprocessing: [raw, pca, ppdc]
  truncation: {low: 1, high: 8}
  ppdc_epochs: {low: 10, high: 30, step: 5}
  cosine_threshold: {low: 0.5, high: 0.98}
  perceptual: [kl, mse, features, none]
  hidden_width: 64
objectives: [accuracy, compression_ratio, reconstruction_mse]
require: {reconstruction_mse: 0.0025}
trials: 48
