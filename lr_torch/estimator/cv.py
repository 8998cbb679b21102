"""`LogisticClassifierCV`: a path of penalties on each fold, then one fit with the best."""

from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.callback import with_callbacks
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import (
    UNUSED,
    MetadataRouter,
    MethodMapping,
    _raise_for_params,
    _routing_enabled,
    process_routing,
)
from sklearn.utils.validation import check_is_fitted

from lr_torch.errors import InputError
from lr_torch.estimator import scoring
from lr_torch.estimator.arrays import in_namespace_of, on_host, weight_attributes
from lr_torch.estimator.base import (
    DEPRECATED,
    BaseClassifier,
    all_or_nothing,
    penalty_name,
    warn,
    warn_deprecated,
)
from lr_torch.estimator.callbacks import Tasks
from lr_torch.estimator.problem import Problem, as_theta
from lr_torch.rows.devices import plain_modes
from lr_torch.rows.labelled import Rows
from lr_torch.solvers.cross_validation import Paths
from lr_torch.solvers.options import FitOptions
from lr_torch.solvers.progress import Stop

_GRID_SIZE = 10
_SCORING_WILL_CHANGE = (
    "The default value of the parameter 'scoring' will change from accuracy to 'neg_log_loss' in "
    "scikit-learn 1.11. Set it to 'neg_log_loss', which chooses better, or to 'accuracy'."
)


class LogisticClassifierCV(BaseClassifier):
    """scikit-learn's `LogisticRegressionCV`. Other parameters are those of `LogisticClassifier`.

    Args:
        alphas: The strengths to try, or how many to spread from 1e4 down to 1e-4.
        Cs: The deprecated name for 1 / alphas.
        l1_ratios: The shares of L1 to try.
        cv: The number of stratified folds, a splitter, or a list of splits. Left out: five folds.
        scoring: Any scikit-learn scorer, or its name. Left out: accuracy, with scikit-learn's warning.
        refit: Fit all rows with the best penalty. Otherwise, average each fold's best model.

    Attributes:
        alpha_, l1_ratio_: The values chosen, out of `alphas_` and `l1_ratios_`.
        scores_, n_iter_: (folds, l1_ratios, alphas).
        coefs_paths_: (folds, l1_ratios, alphas, classes or 1, features + intercept).
    """

    __metadata_request__score: ClassVar = {"sample_weight": UNUSED}  # it is the scorer that asks for it

    def __init__(
        self,
        *,
        alphas: Any = _GRID_SIZE,
        Cs: Any = DEPRECATED,
        l1_ratios: Any = (0.0,),
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = DEPRECATED,
        scoring: Any = "warn",
        solver: str = "auto",
        tol: float | None = None,
        max_iter: int = FitOptions.max_iter,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = DEPRECATED,
        random_state: Any = None,
        use_legacy_attributes: bool = DEPRECATED,
        device: torch.device | str | None = None,
    ) -> None:
        self.alphas = alphas
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.device = device

    @all_or_nothing
    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """`groups` goes to the splitter. Other `params` need metadata routing."""
        _raise_for_params(params, self, "fit", allow=["groups"])
        self._require("refit", "True or False", self.refit in (True, False))
        if self.scoring == "warn":
            warn(_SCORING_WILL_CHANGE, FutureWarning)
        (alphas, Cs, l1_ratios), problem = self._grid(), self._read(X, y, sample_weight)
        routed = self._route(problem, params)
        split_params = routed["splitter"]["split"] if routed else _given(**params)
        score_params = routed["scorer"]["score"] if routed else _given(sample_weight=problem.weight)
        tasks = Tasks(self, X, y, problem, routed)

        trains, tests = self._splits(problem, split_params)
        thetas, steps = self._paths(problem, trains, alphas, l1_ratios)
        scores = self._scores(problem, tests, thetas, score_params)
        folds, best_ratio, best_alpha = _best(scores, each_fold=not self.refit)
        self.l1_ratio_, self.alpha_ = float(l1_ratios[best_ratio].mean()), float(alphas[best_alpha].mean())
        if _is_set(self.Cs):  # the folds' best values are averaged in the form that they were given in
            self._C = float(Cs[best_alpha].mean())
            self.alpha_ = 1 / self._C
        else:
            self._C = float(_inverse(self.alpha_))
        if self.refit:
            theta, _ = self._solve(problem, tasks, self.alpha_, self.l1_ratio_)
        else:
            theta = thetas[folds, best_ratio, best_alpha].mean(0).astype(problem.dtype)

        self.__dict__.update(weight_attributes(theta, X))
        paths = (thetas if self.fit_intercept else thetas[..., :-1]).astype(problem.dtype, copy=False)
        self.alphas_, self._Cs, self.l1_ratios_, self.scores_, self.coefs_paths_, self.n_iter_ = (
            in_namespace_of(X, array)
            for array in (alphas, Cs, l1_ratios, scores.astype(problem.dtype), paths, steps)
        )
        if _is_set(self.use_legacy_attributes):
            warn_deprecated("The parameter 'use_legacy_attributes'", "Leave it out.")
            if self.use_legacy_attributes:
                self._repeat_for_each_class()
        tasks.end()
        return self

    def score(self, X: Any, y: Any, *, sample_weight: Any = None, **params: Any) -> float:
        """The score that `scoring` names."""
        _raise_for_params(params, self, "score")
        params |= _given(sample_weight=on_host(sample_weight))
        if _routing_enabled():
            params = process_routing(self, "score", **params)["scorer"]["score"]
        check_is_fitted(self, "coef_")
        scorer = scoring.with_defaults(self._get_scorer(), on_host(self.classes_), name_all=False)
        return float(scorer(self, on_host(X), on_host(y), **params))

    def get_metadata_routing(self) -> MetadataRouter:
        to_scorer = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        return self._add_callback_routing(
            MetadataRouter(owner=self)
            .add_self_request(self)
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
            .add(scorer=self._get_scorer(), method_mapping=to_scorer)
        )

    @property
    def C_(self) -> Any:
        warn_deprecated("C_", "Use 1 / alpha_.")
        return self._C

    @property
    def Cs_(self) -> np.ndarray:
        warn_deprecated("Cs_", "Use 1 / alphas_.")
        return self._Cs

    @property
    def penalty(self) -> str:
        return penalty_name(np.mean(self.l1_ratio_))

    def _get_scorer(self) -> Any:
        return get_scorer("accuracy" if self.scoring in ("warn", None) else self.scoring)

    def _grid(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The alphas, their inverses and the l1_ratios."""
        ratios = np.array(on_host(self.l1_ratios), np.float64)
        is_share = ratios.ndim == 1 and len(ratios) and ((ratios >= 0) & (ratios <= 1)).all()
        self._require("l1_ratios", "a list of numbers from 0 to 1", is_share)
        name = "Cs" if _is_set(self.Cs) else "alphas"
        if name == "Cs":
            if not np.array_equal(self.alphas, _GRID_SIZE):
                raise InputError("You must set either 'alphas' or the deprecated 'Cs', but not both.")
            warn_deprecated("'Cs'", "Use alphas: the same count, or 1/Cs for a list.")
        given = getattr(self, name)
        if isinstance(given, Integral):
            exponents = (-4, 4) if name == "Cs" else (4, -4)
            given = np.logspace(*exponents, max(int(given), 0))
        values = np.array(on_host(given), np.float64)
        alphas, Cs = (_inverse(values), values) if name == "Cs" else (values, _inverse(values))
        is_grid = alphas.ndim == 1 and len(alphas) and (np.isfinite(alphas) & (Cs > 0)).all()
        self._require(
            name, "a count above 0, or a list of penalties that are finite and not negative", is_grid
        )
        return alphas, Cs, ratios

    def _splits(self, problem: Problem, params: Any) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The indices of each fold's training rows and of its test rows."""
        index = np.arange(len(problem.y))
        is_on_gpu = isinstance(problem.x, torch.Tensor) and problem.x.device.type != "cpu"
        X = problem.x if is_on_gpu else on_host(problem.x)  # few splitters read X, so it is not worth a copy
        trains, tests = [], []
        for train, test in check_cv(self.cv, problem.y, classifier=True).split(X, problem.y, **params):
            trains.append(index[on_host(train)])  # a mask becomes indices
            tests.append(index[on_host(test)])
        self._require("cv", "a count, a splitter or a list of one or more splits", trains)
        return trains, tests

    def _paths(
        self, problem: Problem, folds: list[np.ndarray], alphas: np.ndarray, l1_ratios: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The theta and the count of iterations for each fold, l1_ratio and alpha."""
        steps = np.zeros((len(folds), len(l1_ratios), len(alphas)), np.int32)
        thetas = np.zeros((*steps.shape, problem.outputs, problem.x.shape[1] + 1))
        failures = []
        alike: dict[bytes, list[int]] = {}  # folds that hold the same classes share their work
        for number, train in enumerate(folds):
            alike.setdefault(problem.present_in(train).indices.tobytes(), []).append(number)
        for numbers in alike.values():
            present = problem.present_in(folds[numbers[0]])
            if not self._can_move(present):
                thetas[numbers] = present.widen(present.zeros(problem.x.shape[1]))
                continue
            whole = problem.rows(present)
            with plain_modes(whole.device):
                parts = [_subset(whole, folds[number]) for number in numbers]
                for i, l1_ratio in enumerate(l1_ratios):
                    paths = Paths(whole, parts, self.fit_intercept, self._options())
                    for j in np.argsort(-alphas):  # from the strongest, whose fit is the easiest
                        objectives = [present.objective(alphas[j], l1_ratio, part) for part in parts]
                        for fold, point in zip(numbers, paths.advance(objectives), strict=True):
                            thetas[fold, i, j] = present.widen(as_theta(point.weight, point.bias))
                            steps[fold, i, j] = max(point.steps, 1)
                            if point.stop is not Stop.OPTIMUM:
                                failures.append(f"fold {fold} at alpha={alphas[j]:.3g}: {point.message}")
        if failures:
            warn(
                f"{len(failures)} of {steps.size} fits stopped short, first {failures[0]}", ConvergenceWarning
            )
        return thetas, steps

    def _scores(
        self, problem: Problem, tests: list[np.ndarray], thetas: np.ndarray, params: Any
    ) -> np.ndarray:
        """(folds, l1_ratios, alphas), with NaN where a fold has no score."""
        name = "accuracy" if self.scoring in ("warn", None) else self.scoring
        weight = params.get("sample_weight")
        if weight is not None:
            weight = np.asarray(on_host(weight))
            tests = [test[weight[test] > 0] for test in tests]
        if name in scoring.ROW_MEANS and params.keys() <= {"sample_weight"}:
            score = partial(scoring.row_means, name, weight, problem)
        else:
            scorer = scoring.with_defaults(self._get_scorer(), problem.classes, name_all=True)
            score = partial(scoring.by_scorer, scorer, params, problem)
        scores = np.full(thetas.shape[:3], np.nan)
        for fold, test in enumerate(tests):
            if len(test):
                scores[fold].flat = score(test, thetas[fold].reshape(-1, *thetas.shape[3:]))
        return scores

    def _repeat_for_each_class(self) -> None:
        """scikit-learn's layout from before 1.10, with the alphas ahead of the l1_ratios."""
        labels = on_host(self.classes_)[-self.coef_.shape[0] :]
        paths = np.swapaxes(on_host(self.coefs_paths_), 1, 2)
        self.coefs_paths_ = {label: paths[..., row, :] for row, label in enumerate(labels)}
        self.scores_ = dict.fromkeys(labels, np.swapaxes(on_host(self.scores_), 1, 2))
        self.n_iter_ = np.swapaxes(on_host(self.n_iter_), 1, 2)[None]
        for name in ("alpha_", "l1_ratio_", "_C"):
            setattr(self, name, np.full(len(labels), getattr(self, name)))


def _subset(rows: Rows, indices: np.ndarray) -> Rows:
    """Each row as often as the indices name it, with no copy of x."""
    counts = torch.from_numpy(np.bincount(indices, minlength=len(rows.x))).to(rows.x.device)
    return rows.weighted(counts if rows.weight is None else counts * rows.weight)


def _best(scores: np.ndarray, each_fold: bool) -> tuple[np.ndarray, ...]:
    """The folds that have scores, and the indices of the best l1_ratio and alpha: for each, or for all."""
    is_scored = ~np.isnan(scores).all(axis=(1, 2))
    if not is_scored.any():
        raise InputError("No fold has a score, so no penalty can be chosen. Do the test rows lack a class?")
    if not is_scored.all():
        left_out = np.flatnonzero(~is_scored).tolist()
        warn(f"The folds {left_out} have no score, so the penalty is chosen without them.", UserWarning)
    scores = scores[is_scored] if each_fold else scores[is_scored].sum(0, keepdims=True)
    by_alpha = np.where(np.isnan(scores), -np.inf, scores).mT  # a tie goes to the first alpha
    which_alpha, which_ratio = np.divmod(by_alpha.reshape(len(scores), -1).argmax(1), scores.shape[1])
    return np.flatnonzero(is_scored), which_ratio, which_alpha


def _inverse(values: Any) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.divide(1, values)


def _is_set(parameter: Any) -> bool:
    return not (isinstance(parameter, str) and parameter == DEPRECATED)


def _given(**params: Any) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value is not None}
