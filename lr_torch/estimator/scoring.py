"""Scores of a path of models on held-out rows."""

import copy
import inspect
import math
from typing import Any

import numpy as np
import torch
from sklearn.utils.validation import _check_method_params

from lr_torch.estimator.arrays import on_host
from lr_torch.estimator.base import logits_of
from lr_torch.estimator.classifier import LogisticClassifier
from lr_torch.estimator.problem import Problem
from lr_torch.objective import likelihood_of
from lr_torch.rows.features import block_rows, spans

ROW_MEANS = ("accuracy", "neg_log_loss")  # the usual scores, which need no scorer and no copy of the fold


def with_defaults(scorer: Any, classes: np.ndarray, name_all: bool) -> Any:
    """The scorer, told that the last of two classes is positive and, with `name_all`, what all are.

    Its own settings win.
    """
    if not hasattr(scorer, "_score_func"):
        return scorer
    defaults = {"pos_label": classes.tolist()[-1]} if len(classes) == 2 else {}
    defaults |= {"labels": classes} if name_all else {}
    accepted = inspect.signature(scorer._score_func).parameters
    scorer = copy.copy(scorer)
    scorer._kwargs = {name: defaults[name] for name in defaults if name in accepted} | scorer._kwargs
    return scorer


def by_scorer(
    scorer: Any, params: dict[str, Any], problem: Problem, test: np.ndarray, thetas: np.ndarray
) -> np.ndarray:
    """Each theta's score. `params` hold a value for every row, or one for all."""
    x = problem.x[torch.from_numpy(test).to(problem.x.device)]
    X, y = on_host(x), problem.classes[problem.y[test]]
    params = _check_method_params(problem.y, params, indices=test)
    scores = []
    for theta in thetas:
        model = LogisticClassifier(device=problem.device)
        model.classes_, model.coef_, model.intercept_ = problem.classes, theta[:, :-1], theta[:, -1]
        scores.append(float(scorer(model, X, y, **params)))
    return np.array(scores)


def row_means(
    name: str, weight: np.ndarray | None, problem: Problem, test: np.ndarray, thetas: np.ndarray
) -> np.ndarray:
    """Each theta's accuracy or minus its log loss, in one pass over the rows."""
    stacked = torch.from_numpy(thetas).flatten(0, 1)
    weight = np.ones(len(test)) if weight is None else weight[test]
    worst = -math.log(np.finfo(problem.dtype).eps)  # scikit-learn clips probabilities
    totals = np.zeros(len(thetas))
    for span in spans(len(test), block_rows(problem.x, len(stacked), problem.device, stacked.dtype) // 4):
        x = problem.x[torch.from_numpy(test[span]).to(problem.x.device)]
        logits = logits_of(x, stacked[:, :-1], stacked[:, -1], problem.device)
        logits = logits.reshape(-1, thetas.shape[1]).squeeze(1)  # a row for each pair of row and theta
        y = torch.from_numpy(problem.y[test[span]]).to(logits.device).repeat_interleave(len(thetas))
        if name == "accuracy":
            scores = (logits > 0 if logits.ndim == 1 else logits.argmax(1)) == y
        else:
            scores = -likelihood_of(len(problem.classes)).loss(logits, y).clamp(max=worst)
        totals += weight[span] @ on_host(scores).reshape(len(x), -1)
    return totals / weight.sum()
