# Is this handwritten digit a 0 or a 1? The package carries these digits, so nothing is downloaded.
data:
  source: mnist
  classes: [0, 1]
fit:
  solver: sgd
  lr: 0.5
  epochs: 10
  batch_size: 128
seed: 0
