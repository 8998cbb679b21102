# Synthetic points with one feature, so the model is two numbers, w and b. figures/s_curve.png is the
# fitted curve, and figures/cost_surface.png is J(w, b) with the path that gradient descent took.
data:
  source: points
  dimensions: 1
  rows: 250
  gap: 2.5 # between the classes' means, in standard deviations
fit:
  solver: sgd
  batch_size: full # plain gradient descent: one step an epoch
  init: zeros
  lr: 1.5
  epochs: 60
seed: 0
