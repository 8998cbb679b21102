# Two overlapping clouds of synthetic points. figures/boundary.gif and TensorBoard's slider show the
# boundary moving from its random start. The clouds overlap, so the error levels off near 10%.
data:
  source: points
  dimensions: 2
  rows: 1000
  gap: 2.5 # between the clouds' means, in standard deviations
fit:
  solver: sgd
  init: random
  lr: 0.02 # slow enough to watch
  epochs: 40
  batch_size: 64
seed: 0
