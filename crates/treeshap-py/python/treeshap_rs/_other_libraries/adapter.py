"""What the adapters share."""

from __future__ import annotations

import abc
import sys
from typing import Any

from ..sklearn_export import PREDICTING, Array, BoosterFile, Json, _dumps


class Adapter(abc.ABC):
    """One library's fitted object, as a model file and as something to ask for predictions."""

    #: The library's name for people, and the package that holds it.
    library: str
    package: str
    #: The object's own method that `predict` calls.
    method = "predict"
    #: Its ways to predict, beside those that scikit-learn's models have.
    other_methods: tuple[str, ...] = ()

    def __init__(self, fitted: Any) -> None:
        self.fitted = fitted
        self.name = type(fitted).__name__

    @abc.abstractmethod
    def file(self) -> BoosterFile:
        """Raises ValueError for what cannot be explained exactly."""

    def predict(self, rows: Array) -> Any:
        """The object's own response for rows of numbers and category codes."""
        return getattr(self.fitted, self.method)(rows)

    def notice(self) -> str | None:
        """What the trees leave out of the object's predictions, if anything."""
        return None

    def check_unchanged(self) -> None:
        """Only one method is asked, so a subclass may not have replaced any."""
        holders = [self.fitted]
        for cls in type(self.fitted).__mro__:
            if _package(cls) == self.package:
                break
            holders.append(cls)
        for method in sorted({*PREDICTING, *self.other_methods}):
            if any(method in vars(holder) for holder in holders):
                raise ValueError(
                    f"{self.name} has its own {method}, so its trees may not be what it predicts;"
                    " pass the model that it is made from"
                )

    def fitted_part(self, attribute: str) -> Any:
        part = getattr(self.fitted, attribute, None)
        if part is None or (isinstance(part, list) and not part):
            raise ValueError(f"this {self.name} has not been fitted")
        return part

    def model_file(self, width: int, fields: Json) -> BoosterFile:
        """A file in our own format. Unless `fields` say otherwise it is a plain regression."""
        version = str(getattr(sys.modules[self.package], "__version__", ""))
        defaults = {
            "format": "treeshap-model",
            "version": 3,
            "width": {"exactly": int(width)},
            "link": "identity",
            "unit": "target",
        }
        origin = {"library": self.library, "version": version, "objective": self.name}
        return BoosterFile(_dumps(defaults | fields | {"origin": origin}))


def class_names(value: Any) -> set[str]:
    """Each of a value's classes, as "package.Class"."""
    return {f"{_package(cls)}.{cls.__name__}" for cls in type(value).__mro__}


def without_missing(width: int) -> Json:
    """The `features` of a model that refuses missing values."""
    return {str(column): {"missing": "refused"} for column in range(width)}


def _package(cls: type) -> str:
    return cls.__module__.partition(".")[0]
