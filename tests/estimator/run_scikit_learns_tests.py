"""Run scikit-learn's own tests of logistic regression, from the installed package, on our estimators.

    python -m tests.estimator.run_scikit_learns_tests [pytest's options]

It takes a few minutes, and tests of scikit-learn's solvers themselves fail: see docs/estimators.md.
"""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    os.environ["SCIPY_ARRAY_API"] = "1"  # read on import. Without it, the tests with tensors are skipped

    import pytest
    from sklearn import linear_model

    from lr_torch.estimator import LogisticClassifier, LogisticClassifierCV

    ours = {"LogisticRegression": LogisticClassifier, "LogisticRegressionCV": LogisticClassifierCV}
    for name, estimator in ours.items():
        estimator.__name__ = name  # a test looks for it in a message
        setattr(linear_model, name, estimator)
    tests = Path(linear_model.__file__).parent / "tests" / "test_logistic.py"
    sys.exit(pytest.main([str(tests), "-c", os.devnull, "-p", "no:cacheprovider", *sys.argv[1:]]))
