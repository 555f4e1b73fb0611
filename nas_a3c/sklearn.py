"""The search as scikit-learn estimators."""

import tempfile
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nas_a3c.api.searching import search
from nas_a3c.errors import InputError
from nas_a3c.export.runtimes import open_model
from nas_a3c.inference.labelling import Labelling, label_array
from nas_a3c.inference.model import Model
from nas_a3c.settings import Settings
from nas_a3c.store import RunFolder

_FROM_THE_DATA = ("dataset", "group", "task")
_KEYWORDS = [n for n in (*Settings.model_fields, "config", "quiet") if n not in _FROM_THE_DATA]


class _Search(BaseEstimator):
    def __init__(self, **settings: Any) -> None:
        if unknown := sorted(settings.keys() - _KEYWORDS):
            raise TypeError(f"{type(self).__name__} has no setting {unknown[0]!r}.")
        for name in _KEYWORDS:
            setattr(self, name, settings.get(name))

    # scikit-learn reads an estimator's parameters from this signature.
    __init__.__signature__ = Signature(  # type: ignore[attr-defined]
        [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)]
        + [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in _KEYWORDS]
    )

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_model": None}

    def _search(self, x: np.ndarray, y: np.ndarray, **fixed: Any) -> Self:
        settings = self.get_params(deep=False) | fixed
        with tempfile.TemporaryDirectory() as scratch:
            settings["out"] = settings["out"] or Path(scratch, "run")
            settings["quiet"] = settings["quiet"] is not False
            run = search((x, y), **settings)
            self.summary_ = run.summary()
            self._file = RunFolder(run.folder).model.read_bytes()
        self._model: Model | None = None
        return self

    def _label(self, x: Any) -> Labelling:
        check_is_fitted(self, "summary_")
        x = validate_data(self, x, reset=False, allow_nd=True)
        if self._model is None:
            with tempfile.TemporaryDirectory() as scratch:
                (path := Path(scratch, "model.keras")).write_bytes(self._file)
                model = open_model(path)
                _ = model.classifier  # Load it while the file is there.
            self._model = model
        return label_array(self._model, x, force=bool(self.force))


class NasClassifier(ClassifierMixin, _Search):
    """A classifier whose `fit` runs a search. Its keywords are those of `nas_a3c.search`.

    It holds its model in memory, and keeps a run folder only if `out` names one.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:  # noqa: N803
        """Search and train. Inputs with the same id in `groups` stay in one of the run's splits."""
        x, y = validate_data(self, X, y, allow_nd=True)
        check_classification_targets(y)
        # The run sees each class as its index, so that labels of any type come back unchanged.
        self.classes_, indices = np.unique(y, return_inverse=True)
        positive = self.positive
        if positive is not None:
            if positive not in (classes := self.classes_.tolist()):
                raise InputError(f"positive={positive!r} is not among the classes {classes}.")
            positive = str(classes.index(positive))
        return self._search(x, indices, group=groups, task="classification", positive=positive)

    def predict(self, X: Any) -> np.ndarray:  # noqa: N803
        indices = list(map(int, self._label(X).labels))
        return self.classes_[indices]

    def predict_proba(self, X: Any) -> np.ndarray:  # noqa: N803
        return self._label(X).probabilities


class NasRegressor(RegressorMixin, _Search):
    """A regressor whose `fit` runs a search. Its keywords are those of `nas_a3c.search`.

    It holds its model in memory, and keeps a run folder only if `out` names one.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:  # noqa: N803
        """Search and train. Inputs with the same id in `groups` stay in one of the run's splits."""
        x, y = validate_data(self, X, y, allow_nd=True, y_numeric=True)
        return self._search(x, y, group=groups, task="regression")

    def predict(self, X: Any) -> np.ndarray:  # noqa: N803
        return self._label(X).values
