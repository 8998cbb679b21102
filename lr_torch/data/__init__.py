"""From raw input to features. Read dataset.py first: it has the types that every source gives.

sources.py chooses among mnist.py, points.py, arrays.py, libsvm.py, pictures/ and table/.
"""
