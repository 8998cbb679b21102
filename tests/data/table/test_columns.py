"""The features that each column gives, and what a penalty makes of them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression as Peer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from lr_torch.data.table import loading
from lr_torch.errors import InputError
from lr_torch.rows.sparse import SparseRows


def names(dataset):
    return [term.name for term in dataset.preparation.terms if term.column != "other"]


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    columns = {
        "id": np.arange(200),
        "size": np.where(random.random(200) < 0.1, np.nan, random.normal(50, 9, 200)),
        "done": random.choice(["Yes", "No", "Partially"], 200),
        "y": random.integers(0, 2, 200),
    }
    return pd.DataFrame(columns)


def test_features_are_scikit_learns_fitted_on_the_training_rows_alone(read, frame):
    dataset = read(frame.to_csv(index=False), test_fraction=0.25)
    train, test = (frame.iloc[one.ids["id"].cast(int).to_numpy()] for one in (dataset.train, dataset.test))
    peer = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["size"]),
        (MissingIndicator(), ["size"]),
        (OneHotEncoder(sparse_output=False), ["done"]),
    ).fit(train)
    assert (len(train), len(test)) == (150, 50)
    np.testing.assert_allclose(dataset.train.x, peer.transform(train), atol=1e-12)
    np.testing.assert_allclose(dataset.test.x, peer.transform(test), atol=1e-12)
    assert dataset.test.y.tolist() == test["y"].tolist()


def test_a_penalised_fit_holds_rows_out_and_an_unpenalised_one_does_not(read, frame):
    penalised, unpenalised = (read(frame.to_csv(index=False), flag) for flag in (False, True))
    assert (len(penalised.train.x), len(penalised.test.x), penalised.train.x.dtype.itemsize) == (160, 40, 4)
    assert (len(unpenalised.train.x), unpenalised.test, unpenalised.train.x.dtype.itemsize) == (200, None, 8)


@pytest.mark.parametrize("x", [(2020, 1), (0, 1e6), (1.7e9, 1), (0, 1e-30)])
def test_numbers_are_standardised_in_float64(read_column, x):
    first, step = x
    dataset = read_column([first, first + step, first + 2 * step] * 4, unpenalised=False, test_fraction=0)
    assert dataset.train.x[:, 0].tolist() == pytest.approx([-(1.5**0.5), 0, 1.5**0.5] * 4)


def test_a_constant_with_gaps_gives_its_flag_and_no_noise(read_column):
    assert read_column([0.1, 0.1, "", 0.1]).train.x[:, :2].tolist() == [[0, 0], [0, 0], [0, 1], [0, 0]]


def test_options_overrule_each_reading(read_column):
    assert names(read_column([10, 2, " 2", 1], categorical=["X"])) == ["x=1", "x=2", "x=10"]
    assert names(read_column(["1", "2", "3+"], categorical=["x"])) == ["x=1", "x=2", "x=3+"]
    assert names(read_column([5, 3, 8, 1], "id", numeric=["id"])) == ["id"]
    assert names(read_column([5, 3, 8, 1], "id", features=["id"])) == ["id"]
    assert names(read_column([5, 3, "word", 1], drop=[0])) == []
    assert read_column(["05", "03"], ids=["x"]).train.ids["x"].to_list() == ["05", "03"]


def test_the_reference_level(read_column):
    def reference(**options):
        terms = read_column(["low", "", "High", "mid", "low"], **options).preparation.terms
        return [term.name for term in terms if term.is_reference and term.column == "x"]

    assert (reference(), reference(reference={"X": "LOW"})) == (["x=High"], ["x=low"])
    with pytest.raises(InputError, match=r"data\.reference\.x: 'lo'.*Did you mean 'low'"):
        reference(reference={"x": "lo"})
    with pytest.raises(InputError, match=r"data\.categorical"):
        read_column([1, 2], reference={"x": 1})


def test_a_weight_counts_as_repeated_rows_and_zero_deletes_one(read):
    weighted = read("x,c,w,y\n1,a,3,0\n2,b,1,1\n,a,2,1\n900,z,0,0\n", weight="w")
    repeated = read("x,c,y\n1,a,0\n1,a,0\n1,a,0\n2,b,1\n,a,1\n,a,1\n")
    np.testing.assert_allclose(weighted.train.x, repeated.train.x[[0, 3, 4]])
    assert weighted.train.weight.tolist() == [3, 1, 2]
    assert weighted.preparation.columns[1].shares == pytest.approx((5 / 6, 1 / 6))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ((1, -1), "row 3, column 'w'"),
        (("", 1), "row 2, column 'w'"),
        ((0, 0), "every weight"),
        ((1, 0), "only one class, '0'"),
    ],
)
def test_bad_weights(read, weights, message):
    with pytest.raises(InputError, match=message):
        read("x,w,y\n1,{},0\n2,{},1\n".format(*weights), weight="w")


def test_complete_cases(read, in_units):
    content = "x,c,unused,y\n1,a,,0\n,b,1,1\n3,,1,0\n4,b,1,1\n5,a,1,\n"
    dataset = read(content, complete_cases=True, drop=["unused"])
    assert {name: values.tolist() for name, values in in_units(dataset).items()} == {
        "x": [1, 4],
        "c=a": [1, 0],
        "c=b": [0, 1],
    }
    assert dataset.preparation.filled_cells == 0
    assert dataset.train.notes[1:] == (
        "Left out 1 row with no label.",
        "Left out 2 rows with a missing cell.",
    )


def test_many_levels_give_sparse_features_that_equal_the_dense_ones(read_column):
    cells = [f"shop {row * 7 % 500}" for row in range(9_000)]
    sparse, dense = read_column(cells, unpenalised=False, test_fraction=0), read_column(cells)
    assert isinstance(sparse.train.x, SparseRows)
    assert sparse.train.x.to_dense().equal(dense.train.x.float())


def test_limits(read_column, monkeypatch):
    cells = [f"shop {row % 30}" for row in range(90)]
    monkeypatch.setattr(loading, "MAX_COEFFICIENTS", 20)
    with pytest.raises(InputError, match="32 terms, 30 of them from 'x'"):
        read_column(cells)
    monkeypatch.setattr(loading, "MAX_LEVELS", 20)
    with pytest.raises(InputError, match="'x' has 30 categories, and the limit is 20"):
        read_column(cells, unpenalised=False)


def test_no_column_to_learn_from(read):
    with pytest.raises(InputError, match="No column is left"):
        read("id,x,y\n1,5,0\n2,5,1\n")


EXPOSURE = "exposed,y,n\n{yes},1,3\n{yes},0,1\n{no},1,20\n{no},0,176\n"


@pytest.mark.parametrize("fit", [{}, {"l1": 0.002}])
@pytest.mark.parametrize("gaps", ["", ",1,4\n,0,5\n"])
@pytest.mark.parametrize(("no", "yes"), [(0, 1), (2, 1), (-5, 1000), ("", 1)])
def test_a_two_valued_column_gives_one_answer_in_any_spelling(fitted, fit, gaps, no, yes):
    def scores(no, yes):
        predictor, coefficients = fitted(EXPOSURE.format(no=no, yes=yes) + gaps, fit, weight="n")
        return predictor.read({"exposed": [str(no), str(yes), ""]}).x, predictor, coefficients

    (x, numbers, slopes), (their_x, words, effects) = scores(no, yes), scores(no if no == "" else "no", "yes")
    np.testing.assert_allclose(numbers.logits(x), words.logits(their_x), atol=1e-4)
    if no != "":  # in the user's units
        assert slopes["exposed"] * (yes - no) == pytest.approx(effects["exposed=yes"], abs=1e-4)
        assert slopes["intercept"] + slopes["exposed"] * no == pytest.approx(effects["intercept"], abs=1e-4)


def test_two_values_are_penalised_as_one_hot_levels(fitted):
    peer = Peer(tol=1e-10).fit([[0, 1], [0, 1], [1, 0], [1, 0]], [1, 0, 1, 0], sample_weight=[3, 1, 20, 176])
    _, coefficients = fitted(EXPOSURE.format(no=0, yes=1), weight="n")
    assert coefficients["exposed"] == pytest.approx(np.diff(peer.coef_[0])[0], abs=1e-4)


@pytest.mark.parametrize("huge", [999, 99999999, 1e15, 1e100])
def test_a_huge_cell_does_not_set_the_scale(fitted, huge):
    a, y = np.arange(1, 9), [0, 0, 0, 1, 0, 1, 1, 1]
    _, coefficients = fitted([["a", "y"], *zip(a, y, strict=True), [huge, 1]])
    peer = Peer(tol=1e-10).fit((a[:, None] - a.mean()) / a.std(), y)  # the huge row costs nothing
    assert coefficients["a"] == pytest.approx(peer.coef_[0, 0] / a.std(), abs=1e-3)


@pytest.mark.parametrize("shape", ["normal", "long tail", "mostly zero", "counts"])
def test_an_ordinary_column_is_scaled_by_its_standard_deviation(read_column, shape):
    random = np.random.default_rng(0)
    x = {
        "normal": random.normal(size=500),
        "long tail": random.lognormal(0, 1.5, 500),
        "mostly zero": random.lognormal(6, 1, 500) * (random.random(500) < 0.05),
        "counts": random.poisson(0.3, 500),
    }[shape]
    dataset = read_column(x, unpenalised=False, test_fraction=0)
    term = dataset.preparation.terms[0]
    assert (term.centre, term.scale) == pytest.approx((x.mean(), x.std()))
    assert len(dataset.train.notes) == 1


@pytest.mark.parametrize("scale", [1, 0.005, 1500])
def test_the_scale_of_sampling_weights_does_not_matter(fitted, case, scale):
    frame = pd.read_csv(case("loans"))

    def coefficients(weight, **options):
        content = frame.assign(w=weight).to_csv(index=False)
        return fitted(content, sampling=True, target="default", weight="w", **options)[1]

    assert np.exp(coefficients(scale)["used"]) == pytest.approx(2.94, abs=0.005)
    varied = 1 + np.arange(200) % 3
    assert coefficients(scale * varied) == pytest.approx(coefficients(varied / 2), abs=1e-5)
