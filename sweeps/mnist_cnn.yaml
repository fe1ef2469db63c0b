# A CNN on pixels, and on the small picture that the kept DCT coefficients make.
data: mnist
search: grid
space:
  preprocessing: [raw, dct]
  truncation: [7, 8, 10]
  model: cnn
  hidden_width: 128
  epochs: 3
