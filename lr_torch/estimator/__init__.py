"""scikit-learn estimators over `fit`. They need the extra `[sklearn]`. Read classifier.py first."""

from lr_torch.estimator.classifier import LogisticClassifier
from lr_torch.estimator.cv import LogisticClassifierCV

__all__ = ["LogisticClassifier", "LogisticClassifierCV"]
