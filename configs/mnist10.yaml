# All ten digits, with a softmax. The first run downloads MNIST (12 MB) into the user's cache folder.
data:
  source: mnist
fit:
  solver: sgd
  lr: 0.1
  momentum: 0.9
  lr_decay: 0.75
  epochs: 10
  batch_size: 128
seed: 0
