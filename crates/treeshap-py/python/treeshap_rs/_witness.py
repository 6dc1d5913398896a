"""Asks the fitted object itself whether it predicts what is being explained."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._other_libraries import Adapter, adapter_of
from ._sources import LIBRARIES, Source, is_cross_validated, packages, source_of
from .sklearn_export import KNOWN_MODULES

Array = NDArray[np.float64]
ROWS_ASKED = 32
#: Rounding in a pipeline's steps would only show in the few rows that lie on a threshold.
NARROW_ROWS_ASKED = 2048
#: The first of these that an object has gives its response.
RESPONSES = ("predict_proba", "score_samples", "predict")
#: What makes each library's `predict` give the sum of its trees.
RAW_KEYWORDS: dict[str, dict[str, Any]] = {
    "xgboost": {"output_margin": True},
    "lightgbm": {"raw_score": True},
    "catboost": {"prediction_type": "RawFormulaVal"},
}


class Witness:
    """A fitted object, until it has been asked about the background and the first call.

    One with a `predict` of its own may differ on any row, so it is asked about all of them.
    """

    def __init__(self, fitted: Any, source: Source, model: _native.Model) -> None:
        self._fitted = fitted
        self._source = source
        self._categorical = model.categorical
        self._library = next((name for name in LIBRARIES if name in packages(fitted)), "")
        self._process = os.getpid()
        self._is_folds = is_cross_validated(fitted)
        methods = (name for name in RESPONSES if hasattr(fitted, name))
        self._method = "predict" if self._is_folds else next(methods, "predict")
        self.has_own_predict = _is_overridden(fitted)

    @classmethod
    def of(cls, fitted: Any, source: Source, model: _native.Model) -> Witness | None:
        if adapter := adapter_of(fitted):
            return AdaptedWitness(fitted, source, model, adapter)
        return cls(fitted, source, model) if packages(fitted) & set(LIBRARIES) else None

    def check(
        self, engine: _native.Engine, data: Any, read: Callable[[Any], _native.Cases]
    ) -> bool:
        """Raises ValueError if it disagrees on some of `data`. Says whether to ask it again."""
        # The libraries' threads do not survive a fork.
        if os.getpid() != self._process:
            return False
        try:
            cases, own = self._sample(data, read)
            if cases.n_rows == 0:
                return True
            ours = engine.predict(cases, (1, None))
        except ValueError:
            # The call itself refuses these rows, with their true places.
            return True
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            verdicts = (self._disagreement(rows, ours) for rows in self._forms(cases, own))
            fault = next((verdict for verdict in verdicts if verdict is not None), "")
        if not fault:
            return self.has_own_predict
        if was_refitted(self._fitted, self._source):
            return False
        raise ValueError(self._refusal(fault))

    def _refusal(self, fault: str) -> str:
        way_out = "to explain the trees alone, pass the model's file"
        if self._source.form.dtypes:
            way_out = "its steps may round otherwise on these columns, so make them float64"
        return (
            f"this {type(self._fitted).__name__} does not predict what its trees do: {fault}. Its"
            f" predictions cannot be explained; {way_out}"
        )

    def _sample(self, data: Any, read: Callable[[Any], _native.Cases]) -> tuple[_native.Cases, Any]:
        """Some rows as we read them and, if the library takes their type, as the user gave them."""
        is_pandas = hasattr(data, "iloc") and data.ndim == 2
        is_polars = "polars" in packages(data) and self._library in ("sklearn", "catboost")
        is_matrix = (type(data) is np.ndarray or hasattr(data, "tocsr")) and data.ndim == 2
        if not (is_pandas or is_polars or is_matrix):
            cases = read(data)
            return cases.select(self._picks(cases.n_rows)), None
        picks = self._picks(data.shape[0])
        if is_matrix:
            own = (data.tocsr() if hasattr(data, "tocsr") else data)[picks]
            return read(own), own
        few = data.iloc[picks] if is_pandas else data[picks]
        cases = read(few)
        if is_polars:
            return cases, few[:, cases.feature_columns]
        own = few.iloc[:, cases.feature_columns]
        # To XGBoost a column of plain integers holds codes, where to us it holds labels.
        if self._library == "xgboost" and any(
            own.dtypes.iloc[feature].name != "category" for feature in self._categorical
        ):
            return cases, None
        return cases, own

    def _picks(self, n_rows: int) -> list[int]:
        most = NARROW_ROWS_ASKED if self._source.form.dtypes else ROWS_ASKED
        step = 1 if self.has_own_predict else -(-n_rows // most)
        return list(range(0, n_rows, max(step, 1)))

    def _forms(self, cases: _native.Cases, own: Any) -> Iterator[Any]:
        if own is not None:
            yield own
        if self._library in ("xgboost", "lightgbm") or not self._categorical:
            yield cases.values()

    def _disagreement(self, rows: Any, ours: list[list[Array]]) -> str | None:
        """What differs: empty if nothing does, and None if the object does not take the rows."""
        gaps = []
        for method, keywords in self._questions():
            try:
                answer = getattr(self._fitted, method)(self._wrapped(rows), **keywords)
                answer = np.mean(answer, axis=0) if self._is_folds else answer
                theirs = _as_matrix(answer, *ours[0][0].shape)
            except Exception:  # Each library has its own errors for rows that it does not take.
                continue
            # Some objectives have no response but the raw output.
            found = [_gap(method, theirs, values, slack) for values, slack in ours]
            if not all(found):
                return ""
            if theirs.shape == ours[0][0].shape or self.has_own_predict:
                gaps.append(found[0])
        return gaps[0] if gaps else None

    def _questions(self) -> Iterator[tuple[str, dict[str, Any]]]:
        yield self._method, {}
        if not self.has_own_predict and self._library in RAW_KEYWORDS:
            yield "predict", RAW_KEYWORDS[self._library]

    def _wrapped(self, rows: Any) -> Any:
        if self._library != "xgboost" or hasattr(self._fitted, "get_booster"):
            return rows
        import xgboost

        names = None if hasattr(rows, "iloc") else self._fitted.feature_names
        return xgboost.DMatrix(rows, feature_names=names, enable_categorical=True, nthread=1)


class AdaptedWitness(Witness):
    """An object of one of the other libraries, which is asked through its adapter."""

    def __init__(self, fitted: Any, source: Source, model: _native.Model, adapter: Adapter) -> None:
        super().__init__(fitted, source, model)
        self._adapter = adapter
        self.has_own_predict = False
        self._check_at_once(model)

    def _check_at_once(self, model: _native.Model) -> None:
        """By the first call its Spark session may have ended, or the explainer been sent away."""
        engine = _native.Engine(model, "{}", None, np.zeros((1, model.n_features)))
        # Small whole numbers are also category codes.
        rows = np.random.default_rng(0).integers(2, size=(8, model.n_features)).astype(np.float64)
        numeric = np.setdiff1d(np.arange(model.n_features), self._categorical)
        rows[:, numeric] *= np.array([[1], [-1], [0.3], [-0.3], [5], [50], [1e3], [1e5]])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                answer = self._adapter.predict(rows)
            except Exception as error:
                raise ValueError(
                    f"this {self._adapter.name} cannot be checked against its trees, because its"
                    f" {self._adapter.method} fails: {error}"
                ) from error
        if fault := self._compared(
            answer, engine.predict(engine.read(rows, None, None), (1, None))
        ):
            raise ValueError(self._refusal(fault))

    def _sample(self, data: Any, read: Callable[[Any], _native.Cases]) -> tuple[_native.Cases, Any]:
        return super()._sample(data, read)[0], None

    def _forms(self, cases: _native.Cases, own: Any) -> Iterator[Any]:
        yield cases.values()

    def _disagreement(self, rows: Any, ours: list[list[Array]]) -> str | None:
        try:
            answer = self._adapter.predict(rows)
        except Exception:  # Each library has its own errors for rows that it does not take.
            return None
        return self._compared(answer, ours)

    def _compared(self, answer: Any, ours: list[list[Array]]) -> str:
        responses, slack = ours[0]
        return _gap(self._adapter.method, _as_matrix(answer, *responses.shape), responses, slack)

    def _refusal(self, fault: str) -> str:
        return (
            f"this {self._adapter.name} does not predict what its trees do: {fault}. Its"
            " predictions cannot be explained"
        )


def was_refitted(fitted: Any, source: Source) -> bool:
    try:
        now = source_of(fitted, source.form)
    except (ValueError, TypeError, AttributeError):
        return True
    is_same = now.data == source.data and now.rounds == source.rounds
    return not (is_same and str(now.missing) == str(source.missing))


def _is_overridden(fitted: Any) -> bool:
    added = [cls for cls in type(fitted).__mro__ if not cls.__module__.startswith(KNOWN_MODULES)]
    return any(name in vars(holder) for holder in (fitted, *added) for name in RESPONSES)


def _as_matrix(answer: Any, n_rows: int, n_outputs: int) -> Array:
    """Rows by outputs, without the columns that we leave out."""
    if isinstance(answer, list) and sum(np.shape(own)[1] for own in answer) > n_outputs:
        answer = [own[:, 1:] if own.shape[1] == 2 else own for own in answer]
    theirs = np.hstack(answer) if isinstance(answer, list) else np.asarray(answer)
    theirs = theirs.astype(np.float64).reshape(n_rows, -1)
    if theirs.shape[1] == 2 and n_outputs == 1:
        return theirs[:, 1:]
    if theirs.shape[1] > n_outputs:
        # CatBoost has a column for a class that training never saw.
        return theirs[:, (np.isfinite(theirs) & (theirs != 0)).any(axis=0)]
    return theirs


def _gap(method: str, theirs: Array, ours: Array, slack: Array) -> str:
    if theirs.shape != ours.shape:
        return f"{method} gives {theirs.shape[1]} numbers for a row, and the trees {ours.shape[1]}"
    differs = ~((np.abs(theirs - ours) <= slack) | (theirs == ours))
    if not differs.any():
        return ""
    return (
        f"{method} gives {theirs[differs][0]:.9g} for a row, and the trees {ours[differs][0]:.9g}"
    )
