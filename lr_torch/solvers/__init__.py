"""The ways to minimise J. They yield their progress, and print nothing. Read progress.py first.

stochastic/    what surrounds sgd.py: epochs, batches, the learning rate, CUDA graphs
newton/        the one second-order loop
exact/         the optimum under a penalty, with its proof
unpenalised/   maximum likelihood: redundant columns, separation, and Firth's fit
"""
