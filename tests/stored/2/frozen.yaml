data: stripes.npz
search: grid
folds: 1
objectives: [accuracy, bytes_per_sample]
space:
  preprocessing: [raw, dct, ppdc]
  truncation: 3
  code_width: 3
  bits: 8
  ppdc_rounds: 2
  model: "nets:pretrained"
  frozen: true
