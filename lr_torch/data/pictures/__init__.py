"""Pictures as features, one for each pixel. Read preparation.py first.

folders.py finds the classes, decode.py opens one file, and mnist_style.py makes a drawing look like MNIST.
"""
