"""One of aeon's estimators, with its defaults, on the arrays of an `.npz` file. See `suite.py`.

It needs aeon and torch, and nothing of this project. It learns from the training and validation
inputs, and takes as long as it takes. Uneven classes are weighted, as a search weights them.
"""

import argparse
import json

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier, MultiRocketHydraClassifier
from aeon.classification.interval_based import QUANTClassifier
from aeon.regression.convolution_based import MiniRocketRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

CLASSIFIERS = {
    "minirocket": MiniRocketClassifier,
    "multirocket-hydra": MultiRocketHydraClassifier,
    "quant": QUANTClassifier,
}
UNEVEN = 2


def regressor(name: str, seed: int):
    """Partial least squares is a chemist's usual tool. Its components are cross-validated."""
    if name == "minirocket":
        return MiniRocketRegressor(random_state=seed)
    grid = {"n_components": range(2, 41, 2)}
    folds = KFold(10, shuffle=True, random_state=seed)
    search = GridSearchCV(PLSRegression(), grid, scoring="neg_mean_squared_error", cv=folds)
    return make_pipeline(FunctionTransformer(lambda x: x.reshape(len(x), -1)), search)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--classifier", choices=[*CLASSIFIERS, "pls"], required=True)
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_known_args()[0]
    arrays = np.load(options.dataset)

    def read(*splits: str) -> tuple[np.ndarray, np.ndarray]:
        x, y = (
            np.concatenate([arrays[key] for each in splits if (key := f"{part}_{each}") in arrays])
            for part in "xy"
        )
        return np.atleast_3d(x).transpose(0, 2, 1).astype(np.float32), y

    (x, y), test = read("train", "val"), read("test")
    if (y % 1).any():
        answers = regressor(options.classifier, options.seed).fit(x, y).predict(test[0])
        best = {"test_rmse": float(np.sqrt(np.mean(np.square(answers.ravel() - test[1]))))}
        print(json.dumps({"metric": "r2", "images": {"test": len(answers)}, "best": best}))
        return
    sizes = np.unique(y, return_counts=True)[1]
    is_uneven = sizes.max() >= UNEVEN * sizes.min()
    metric, weight = ("balanced_accuracy", "balanced") if is_uneven else ("accuracy", None)
    model = CLASSIFIERS[options.classifier](random_state=options.seed, class_weight=weight)
    score = balanced_accuracy_score if is_uneven else accuracy_score
    best = {f"test_{metric}": score(test[1], model.fit(x, y).predict(test[0]))}
    print(json.dumps({"metric": metric, "images": {"test": len(test[1])}, "best": best}))


if __name__ == "__main__":
    main()
