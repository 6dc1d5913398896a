"""Fitted objects that hold trees, but are neither scikit-learn's nor one of the three boosters.

Each has an adapter, which writes its model file and asks it to predict. No library is imported to
recognise an object. Those that are scikit-learn's models under another name, as imbalanced-learn's
and scikit-optimize's forests are, need no adapter.
"""

from __future__ import annotations

import inspect
from typing import Any

from .adapter import Adapter, class_names
from .boosters import GPBoost, SparkXGBoost
from .forests import GeneralizedForest, NGBoost, Parameter, PyODForest
from .spark_ml import SparkML

__all__ = ["Adapter", "Parameter", "adapter_of"]

#: By a package and a class of it. The first that fits is taken.
ADAPTERS: dict[str, type[Adapter]] = {
    "xgboost._SparkXGBModel": SparkXGBoost,
    "xgboost._SparkXGBEstimator": SparkML,
    "pyspark.Params": SparkML,
    "gpboost.Booster": GPBoost,
    "gpboost.GPBoostModel": GPBoost,
    "ngboost.NGBoost": NGBoost,
    "pyod.IForest": PyODForest,
    "econml.BaseGRF": GeneralizedForest,
    "econml.GRFTree": GeneralizedForest,
    "econml.MultiOutputGRF": GeneralizedForest,
}


def adapter_of(model: Any) -> Adapter | None:
    if isinstance(model, Parameter):
        return NGBoost(model.fitted, model.position)
    if inspect.ismethod(model) and model.__name__ == "predict_tree_average":
        is_forest = "econml.BaseGRF" in class_names(model.__self__)
        return GeneralizedForest(model.__self__, is_average=True) if is_forest else None
    names = class_names(model)
    return next((adapter(model) for name, adapter in ADAPTERS.items() if name in names), None)
