# Fashion-MNIST, by Zalando Research. The first run downloads it (31 MB) into the user's cache folder.
# 0 T-shirt/top, 1 trouser, 2 pullover, 3 dress, 4 coat, 5 sandal, 6 shirt, 7 sneaker, 8 bag, 9 ankle boot.
data:
  source: fashion_mnist
fit:
  solver: sgd
  lr: 0.05
  momentum: 0.9
  lr_decay: 0.75
  epochs: 10
  batch_size: 128
seed: 0
