import numpy as np
import pytest
from sklearn import config_context
from sklearn.callback import FitCallback
from sklearn.exceptions import NotFittedError

from lr_torch.estimator import LogisticClassifier, LogisticClassifierCV
from tests.reference import objective, sample


class Recorder(FitCallback):
    """Keeps each iteration's model, and stops the fit once it has `limit` of them."""

    def __init__(self, limit=None):
        self.limit, self.models, self.open, self.notes = limit, [], [], []

    def _accept_sample_weight(self, hook_name):
        return hook_name == "on_fit_task_begin"

    def setup(self, estimator, context):
        self.open.append("callback")

    def teardown(self, estimator, context):
        self.open.remove("callback")

    def on_fit_task_begin(self, estimator, context, *, sample_weight=None, note=None):
        self.open.append(context)
        self.notes.append((sample_weight, note))

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.open.remove(context)
        if fitted_estimator is not None and context.parent is not None:
            self.models.append(fitted_estimator)
        return len(self.models) == self.limit


def test_a_callback_sees_each_iterations_model():
    x, y = sample(classes=3)
    recorder = Recorder()
    estimator = LogisticClassifier().set_callbacks(recorder).fit(x, y)
    assert not recorder.open
    assert len(recorder.models) == estimator.n_iter_[0] > 1
    values = [objective(x, y, model.coef_, model.intercept_) for model in recorder.models]
    assert values == pytest.approx(estimator.result_.history[1:])


@pytest.mark.filterwarnings("error")
def test_a_callback_can_stop_the_fit():
    recorder = Recorder(limit=2)
    estimator = LogisticClassifier().set_callbacks(recorder).fit(*sample())
    assert not recorder.open and estimator.n_iter_ == 2 and estimator.result_ is None
    assert np.array_equal(estimator.coef_, recorder.models[1].coef_)


def test_weights_and_routed_metadata_reach_a_callback():
    x, y = sample()
    plain, routed = Recorder(), Recorder()
    LogisticClassifier().set_callbacks(plain).fit(x, y, y + 1)
    assert np.array_equal(plain.notes[-1][0], y + 1)
    with config_context(enable_metadata_routing=True):
        LogisticClassifier().set_callbacks(routed.set_on_fit_task_begin_request(note=True)).fit(
            x, y, note="hi"
        )
    assert set(routed.notes) == {(None, "hi")}


def test_a_callback_that_raises_is_torn_down_and_nothing_is_fitted():
    class Interrupter(Recorder):
        def on_fit_task_end(self, estimator, context):
            raise KeyboardInterrupt

    x, y = sample()
    interrupter = Interrupter()
    estimator = LogisticClassifier().set_callbacks(interrupter)
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(x, y)
    assert "callback" not in interrupter.open
    with pytest.raises(NotFittedError):
        estimator.predict(x)


def test_cross_validation_shows_its_last_fit():
    recorder = Recorder()
    estimator = LogisticClassifierCV(alphas=[1], cv=2, scoring=None).set_callbacks(recorder).fit(*sample())
    assert not recorder.open
    np.testing.assert_allclose(recorder.models[-1].coef_, estimator.coef_, atol=1e-4)
