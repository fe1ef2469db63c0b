# A CNN on pixels, and on the small picture that the kept DCT coefficients make.
data: mnist
search: grid
space:
  preprocessing: [raw, dct]
  truncation: [7, 8]
  model: cnn
  hidden_width: 384
  epochs: 2
