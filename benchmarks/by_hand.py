"""What a user would write in place of each command: pandas, Pillow or NumPy, and scikit-learn's defaults.

    python -m benchmarks.by_hand COMMAND SOURCE INPUT MODEL OUTPUT

It draws no figures, logs nothing, and stops where those defaults do, which may be short of the optimum.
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


def read(source: str, path: Path, training: bool) -> tuple[Any, Any]:
    if source == "table":
        table = pd.read_csv(path)
        return table.drop(columns=["customer_id", "churn"]), table["churn"]
    if source == "libsvm":
        from sklearn.datasets import load_svmlight_file

        return load_svmlight_file(path)
    if source == "images":
        from PIL import Image

        files = sorted(path.glob("*/*.jpg"))
        pixels = [np.asarray(Image.open(file).convert("RGB").resize((64, 64))).ravel() for file in files]
        return np.stack(pixels) / np.float32(255), np.array([file.parent.name for file in files])
    if source == "mnist":
        from torchvision.datasets import MNIST

        digits = MNIST(path, train=training)
        return digits.data.flatten(1).numpy() / np.float32(255), digits.targets.numpy()
    return np.load(path / "x.npy"), np.load(path / "y.npy")


def encoder(source: str, x: Any) -> Any:
    if source != "table":
        from sklearn.preprocessing import FunctionTransformer

        return FunctionTransformer()
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    return make_column_transformer(
        (numbers, list(x.select_dtypes("number"))), remainder=OneHotEncoder(handle_unknown="ignore")
    )


def score(model: Any, x: Any, y: Any) -> None:
    p = model.predict_proba(x)
    print(metrics.classification_report(y, model.classes_[p.argmax(1)]), metrics.log_loss(y, p))
    print(metrics.roc_auc_score(y, p[:, 1] if p.shape[1] == 2 else p, multi_class="ovr"))


def main(command: str, source: str, path: str, saved: str, output: str) -> None:
    x, y = read(source, Path(path), command == "train")
    if command == "train":
        x, test_x, y, test_y = train_test_split(x, y, test_size=0.2, stratify=y, random_state=0)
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
