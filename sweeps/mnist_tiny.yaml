# MNIST in 450 bytes, 2 KB and 6 KB of constants, with 4-bit weights. See docs/tiny.md.
data: mnist
search: grid
space:
  preprocessing: dct
  truncation: [6, 16]
  model: [mlp, cnn]
  hidden_layers: [0, 1]
  hidden_width: [14, 32, 128] # a cnn has an eighth as many filters, and then a quarter
  weight_bits: 4
  augment: [false, true]
objectives: [accuracy, model_bytes]
