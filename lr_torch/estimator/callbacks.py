"""A fit and its solver's `Progress`, as the tasks that scikit-learn's callbacks expect."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.callback import CallbackContext

from lr_torch.estimator.arrays import weight_attributes
from lr_torch.estimator.problem import Problem, as_theta
from lr_torch.solvers.progress import Progress


class StoppedByCallback(Exception):
    """Ends the solver early. It is no failure."""


class Tasks:
    """One task for the fit, begun here, and one inside it for each iteration.

    As in scikit-learn, the last iteration is empty: it finds that the fit is over.
    """

    def __init__(self, estimator: Any, X: Any, y: Any, problem: Problem, routed: Any) -> None:
        """`routed` is what metadata routing gave, or None if it is off."""
        self.estimator, self.X, self.y, self.present = estimator, X, y, problem.present
        self.metadata = (
            routed["callback"] if routed else estimator._get_manual_callback_params(problem.weight)
        )
        self.fit: CallbackContext = estimator._init_callback_context(max_subtasks=None)
        self.iteration: CallbackContext | None = None
        self.iterations_done = 0
        self._call(self.fit, "on_fit_task_begin", None)

    @property
    def callback(self) -> Callable[[Progress], None] | None:
        """For `fit`. None if nobody listens, since the weights of each step may cost a pass."""
        return self._step if hasattr(self.estimator, "_skl_callbacks") else None

    def end(self) -> None:
        if self.iteration:
            self.iteration.call_on_fit_task_end(estimator=self.estimator)
        self._call(self.fit, "on_fit_task_end", {})

    def _step(self, progress: Progress) -> None:
        self.theta: np.ndarray = as_theta(*progress.parameters())
        attributes = partial(weight_attributes, self.present.widen(self.theta), self.X)
        if self.iteration and progress.step:
            ended, self.iteration = self.iteration, None
            self.iterations_done += 1
            if self._call(ended, "on_fit_task_end", attributes):
                raise StoppedByCallback
        if not self.iteration:
            self.iteration = self.fit.subcontext(task_name="iteration")
            self._call(self.iteration, "on_fit_task_begin", attributes)

    def _call(self, task: CallbackContext, hook: str, attributes: Any) -> Any:
        return getattr(task, f"call_{hook}")(
            estimator=self.estimator,
            X=self.X,
            y=self.y,
            metadata=self.metadata[hook],
            reconstruction_attributes=attributes,
        )
