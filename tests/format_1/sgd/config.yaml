data:
  source: arrays
  path: ../arrays
  classes: null
  positive: null
  test_path: null
  test_fraction: 0.0
fit:
  solver: sgd
  l2: 0.03333333333333333
  l1: 0.0
  class_weight: null
  firth: false
  init: zeros
  lr: 0.5
  epochs: 5
  batch_size: full
  momentum: 0.5
  lr_decay: 1.0
  patience: null
  validation_fraction: 0.1
  tol: null
  max_iter: 2000
  folds: 5
summary:
  robust: false
  level: 0.95
  weights: frequency
device: cpu
seed: 0
run_dir: null
