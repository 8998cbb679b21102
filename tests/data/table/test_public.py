"""Public tables train with only a path and a target, and score as well as a careful scikit-learn pipeline."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression as Peer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from lr_torch import LogisticRegression, fit
from lr_torch.errors import InputError
from lr_torch.rows.splits import held_out

# The target, the columns that a careful analyst leaves out, and what pandas has to be told.
TABLES = {
    "binary.csv": ("admit", [], {}),
    "Default.csv": ("default", ["rownames"], {}),
    "Default.xlsx": ("default", ["Unnamed: 0"], {"engine": "openpyxl"}),
    "ex2data1.txt": (-1, [], {"names": ["a", "b", "c"]}),
    "Endometrial.dat": ("HG", [], {"sep": r"\s+"}),
    "hsbdemo.csv": ("prog", ["Unnamed: 0", "id"], {}),
    "titanic_train.csv": ("Survived", ["PassengerId", "Name", "Ticket", "Cabin"], {}),
    "bank.csv": ("y", [], {"sep": ";"}),
    "Telco-Customer-Churn.csv": ("Churn", ["customerID"], {"na_values": " "}),
    "wdbc_kaggle.csv": ("diagnosis", ["id", "Unnamed: 32"], {}),
    "penguins.csv": ("species", [], {}),
    "HousePrices.csv": ("aircon", ["rownames"], {}),
}


def auc(y, p):
    return roc_auc_score(y, p) if p.ndim == 1 else roc_auc_score(y, p, multi_class="ovr")


@pytest.mark.parametrize("name", TABLES)
def test_held_out_auc(name, public_data, read):
    target, unused, arguments = TABLES[name]
    path = public_data / "tables" / name
    dataset = read(path, unpenalised=False, target=target)
    model = LogisticRegression(dataset.train.x.shape[1], len(dataset.classes))
    assert fit(model, dataset.train.x, dataset.train.y).converged
    ours = auc(dataset.test.y, model(dataset.test.x).detach().numpy())

    frame = (pd.read_excel if name.endswith("xlsx") else pd.read_csv)(path, **arguments).drop(columns=unused)
    y = np.unique(frame.pop(frame.columns[target] if target == -1 else target), return_inverse=True)[1]
    test = held_out(dataset.train.y.new_tensor(y), 0.2, seed=0).numpy()
    assert dataset.test.y.tolist() == y[test].tolist()
    assert {term.column for term in dataset.preparation.terms}.isdisjoint(unused)
    numbers = frame.select_dtypes("number").columns
    features = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), frame.columns.drop(numbers)),
    )
    peer = make_pipeline(features, Peer(solver="newton-cholesky")).fit(frame[~test], y[~test])
    p = peer.predict_proba(frame[test])
    assert ours >= auc(y[test], p[:, 1] if p.shape[1] == 2 else p) - 0.01


def test_a_price_is_refused_as_the_target(public_data, read):
    with pytest.raises(InputError, match="'price' is not a class"):
        read(public_data / "tables" / "HousePrices.csv", target="price")


def test_a_cell_that_is_missing_only_in_the_new_file(public_data, read):
    dataset = read(public_data / "tables" / "titanic_train.csv", target="Survived")
    examples = dataset.preparation.read(public_data / "tables" / "titanic_test.csv")
    assert examples.x.isfinite().all()
    assert examples.ids["PassengerId"].to_list() == [str(number) for number in range(892, 1310)]
    assert "'Age', 'Fare'" in examples.notes[0]
