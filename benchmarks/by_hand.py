"""What a user would write in place of each command: pandas, Pillow or NumPy, and scikit-learn.

    python -m benchmarks.by_hand COMMAND SOURCE INPUT MODEL OUTPUT

Equal: the input, the kind of features, the penalty and the share of rows held out. Where we run the exact
solver, `SETTINGS` takes the peer to within 1e-6 of the optimum of its rows, and `everything.py` checks that.

Not equal: which rows are held out. A setting is fixed for its source, so another may be faster at some size.
On `points` and `mnist` we run ten epochs of SGD and the peer runs scikit-learn's defaults, and neither need
reach the optimum. The peer draws no figures, logs nothing, writes simpler explanations, and leaves Python's
garbage collector as it is.
"""

import sys
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

# The solver, precision and tolerance.
SETTINGS = {
    "table": ("newton-cholesky", "float32", 1e-4),
    "images": ("newton-cg", "float32", 1e-6),
    "arrays": ("newton-cholesky", "float64", 1e-4),
    "libsvm": ("newton-cg", "float32", 1e-5),
}


def picture(file: Path) -> np.ndarray:
    from PIL import Image

    with Image.open(file) as opened:
        opened.draft(None, (128, 128))  # decodes a JPEG at a fraction of its size, as we do
        return np.asarray(opened.convert("RGB").resize((64, 64), Image.Resampling.BILINEAR)).ravel()


def read(source: str, path: Path, training: bool) -> tuple[Any, Any]:
    if source == "table":
        table = pd.read_csv(path)
        return table.drop(columns=["customer_id", "churn"]), table["churn"]
    if source == "libsvm":
        from sklearn.datasets import load_svmlight_file

        return load_svmlight_file(path)
    if source == "images":
        files = sorted(path.glob("*/*.jpg"))
        pixels = [picture(file) for file in files]
        return np.stack(pixels) / np.float32(255), np.array([file.parent.name for file in files])
    if source == "mnist":
        from torchvision.datasets import MNIST

        digits = MNIST(path, train=training)
        return digits.data.flatten(1).numpy() / np.float32(255), digits.targets.numpy()
    return np.load(path / "x.npy"), np.load(path / "y.npy")


def training_split(x: Any, y: Any) -> list[Any]:
    return train_test_split(x, y, test_size=0.2, stratify=y, random_state=0)


def encoder(source: str, x: Any) -> Any:
    if source != "table":
        return FunctionTransformer()
    from sklearn.compose import make_column_transformer
    from sklearn.impute import MissingIndicator, SimpleImputer

    numbers = list(x.select_dtypes("number"))
    return make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (MissingIndicator(), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )


def train(source: str, x: Any, y: Any, solver: str, dtype: str, tol: float) -> Any:
    features, model = (
        encoder(source, x),
        LogisticRegression(alpha=1.0, solver=solver, tol=tol, max_iter=100_000),
    )
    x = features.fit_transform(x)
    model.fit(x.astype(dtype, copy=False), y)
    # Otherwise each prediction would copy float32 features to float64.
    model.coef_, model.intercept_ = model.coef_.astype(x.dtype), model.intercept_.astype(x.dtype)
    return make_pipeline(features, model)


def score(model: Any, x: Any, y: Any) -> None:
    p = model.predict_proba(x)
    print(metrics.classification_report(y, model.classes_[p.argmax(1)]), metrics.log_loss(y, p))
    print(metrics.roc_auc_score(y, p[:, 1] if p.shape[1] == 2 else p, multi_class="ovr"))


def main(command: str, source: str, path: str, saved: str, output: str) -> None:
    x, y = read(source, Path(path), command == "train")
    if command == "train":
        x, test_x, y, test_y = training_split(x, y)
        if source in SETTINGS:
            model = train(source, x, y, *SETTINGS[source])
        else:
            model = make_pipeline(encoder(source, x), LogisticRegression()).fit(x, y)
        joblib.dump(model, saved)
        score(model, test_x, test_y)
        return
    model = joblib.load(saved)
    if command == "evaluate":
        score(model, x, y)
    elif command == "predict":
        p = model.predict_proba(x)
        pd.DataFrame(p).assign(prediction=model.classes_[p.argmax(1)]).to_csv(output, index=False)
    elif source == "libsvm":
        entries = x.multiply(model[1].coef_).tocoo()
        table = {"row": entries.row, "term": entries.col, "contribution": entries.data}
        pd.DataFrame(table).to_csv(output, index=False)
    else:  # each feature's contribution, or where they are too many to write, the logits
        features = model[0].transform(x)
        narrow = isinstance(features, np.ndarray) and features.shape[1] < 200
        parts = features * model[1].coef_[0] if narrow else model.decision_function(x)
        pd.DataFrame(parts).to_csv(output, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
