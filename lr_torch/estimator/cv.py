"""`LogisticClassifierCV`."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from torch import Tensor

from lr_torch.errors import InputError
from lr_torch.estimator.base import BaseClassifier, on_host
from lr_torch.estimator.classifier import LogisticClassifier
from lr_torch.objective import Objective
from lr_torch.rows.devices import plain_modes
from lr_torch.rows.features import as_tensor
from lr_torch.rows.labelled import Rows
from lr_torch.rows.products import linear
from lr_torch.solvers.cross_validation import Paths
from lr_torch.solvers.options import FitOptions


class LogisticClassifierCV(BaseClassifier):
    """`LogisticClassifier` with the C that scores best in cross-validation.

    Args:
        Cs: The values to try, or how many to spread from 1e-4 to 1e4.
        cv: The number of stratified folds, a splitter, or a list of splits. Left out: five folds.
        scoring: Any scikit-learn scorer, or its name.

    Attributes:
        C_: The value chosen, with which all rows were then fitted.
        Cs_: The values tried, from the smallest.
        scores_: (folds, len(Cs_)) the held-out scores.
    """

    def __init__(
        self,
        Cs: Any = 10,
        l1_ratio: float = 0.0,
        class_weight: dict[Any, float] | str | None = None,
        fit_intercept: bool = True,
        device: torch.device | str | None = None,
        *,
        cv: Any = None,
        scoring: Any = "neg_log_loss",
        tol: float | None = None,
        max_iter: int = FitOptions.max_iter,
    ) -> None:
        self.Cs = Cs
        self.l1_ratio = l1_ratio
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.device = device
        self.cv = cv
        self.scoring = scoring
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        x, labels = self._read(X, y)
        rows = self._rows(x, labels, sample_weight)
        self.Cs_ = (
            np.logspace(-4, 4, self.Cs) if np.ndim(self.Cs) == 0 else np.sort(np.asarray(self.Cs, float))
        )
        if not (len(self.Cs_) and np.isfinite(self.Cs_).all()):
            raise InputError(f"Cs must be a count above 0, or a list of finite values, not {self.Cs!r}.")
        splits = list(check_cv(self.cv, labels, classifier=True).split(labels, labels, groups))
        training = [
            rows.weighted(
                (1 if rows.weight is None else rows.weight)
                * torch.bincount(as_tensor(train), minlength=len(x)).to(rows.x.device)
            )
            for train, _ in splits
        ]
        if not all(part.class_totals.all() for part in training):
            raise InputError("A fold's training rows lack a class. Each class needs two or more rows.")

        scores = []
        with plain_modes(rows.device):
            paths = Paths(
                rows, training, self.fit_intercept, FitOptions(tol=self.tol, max_iter=self.max_iter)
            )
            for C in self.Cs_:
                models = paths.advance([self._penalty(C, part) for part in training])
                scores.append(
                    [
                        self._held_out_score(rows, test, fitted.weight, fitted.bias)
                        for (_, test), fitted in zip(splits, models, strict=True)
                    ]
                )
        self.scores_ = np.transpose(scores)
        self.C_ = float(self.Cs_[self.scores_.mean(axis=0).argmax()])
        self._fit(rows, self.C_)
        return self

    def _held_out_score(self, rows: Rows, test: np.ndarray, weight: Tensor, bias: Tensor | None) -> float:
        index = as_tensor(test).to(rows.x.device)
        if self.scoring == "neg_log_loss":  # from logits: no probability is clipped, no class need appear
            return -_mean_loss(replace(rows, class_weight=None), index, weight, bias)
        x, y = rows.x.index_select(0, index), rows.y[index]
        row_weight = None if rows.weight is None else rows.weight[index]
        model = LogisticClassifier()
        model.classes_, model.module_ = self.classes_, self.module_
        self.module_.linear.load_state_dict({"weight": weight} | ({} if bias is None else {"bias": bias}))
        weights = {} if row_weight is None else {"sample_weight": on_host(row_weight)}
        features = on_host(x) if isinstance(x, Tensor) else x.to_scipy()
        return float(
            get_scorer(self.scoring or "accuracy")(model, features, self.classes_[on_host(y)], **weights)
        )


def _mean_loss(rows: Rows, index: Tensor, weight: Tensor, bias: Tensor | None) -> float:
    """Over the rows that the index picks, which are copied a few at a time."""
    blocks = (rows.take(part, weight.dtype) for part in index.split(rows.block_rows(weight.dtype) // 4))
    loss, total = rows.add_up(
        (Objective(rows.likelihood).loss(linear(b.x, weight, bias), b), b.weight.sum()) for b in blocks
    )
    return float(loss / total)
