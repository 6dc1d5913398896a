"""Objects that hold a model in XGBoost's or LightGBM's own format."""

from __future__ import annotations

import re
import sys
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..sklearn_export import Array, BoosterFile, booster_file
from .adapter import Adapter


class SparkXGBoost(Adapter):
    """A model of `xgboost.spark`, which sends one of XGBoost's estimators to the workers."""

    library = "XGBoost"
    package = "xgboost"
    method = "transform"
    other_methods = ("transform", "_transform")

    def file(self) -> BoosterFile:
        file = booster_file(self.fitted_part("_xgb_sklearn_model"), is_binary=True)
        first, end = self.fitted.getOrDefault("iteration_range") or (0, 0)
        if first != 0:
            raise ValueError(
                f"the iteration_range of this {self.name} leaves out its first rounds; pass"
                f" model.get_booster()[{first}:{end}]"
            )
        return file._replace(rounds=end or file.rounds)

    def predict(self, rows: Array) -> Any:
        # This is the function that `transform` runs on each batch, and it needs no session.
        answer = self.fitted._get_predict_func()(self.fitted._xgb_sklearn_model, rows, None)
        if answer.ndim == 1:
            return answer
        return np.stack(answer["probability" if "probability" in answer else "prediction"])

    def notice(self) -> str | None:
        if not self.fitted.isSet("base_margin_col"):
            return None
        return f"this {self.name} takes a base margin for each row; pass it as offset="


class GPBoost(Adapter):
    """A GPBoost booster or estimator, whose trees are in LightGBM's format."""

    library = "GPBoost"
    package = "gpboost"

    def _booster(self) -> Any:
        is_booster = hasattr(self.fitted, "model_to_string")
        return self.fitted if is_booster else self.fitted_part("_Booster")

    def file(self) -> BoosterFile:
        booster = self._booster()
        # With random effects it would write them too, for which it needs its training rows.
        trees_alone = SimpleNamespace(**vars(booster) | {"has_gp_model": False})
        text = sys.modules["gpboost"].Booster.model_to_string(trees_alone, num_iteration=-1)
        if "\n[use_nesterov_acc: 1]" in text:
            raise ValueError(
                "with use_nesterov_acc, GPBoost gives each tree a weight that its model does not"
                " hold, and such weights are not read; fit without it"
            )
        if booster.has_gp_model or booster.is_mean_scale_regression:
            # The objective that the file names is not the link of such a model.
            text = re.sub(r"\nobjective=.*", "", text, count=1)
        rounds = booster.best_iteration if booster.best_iteration > 0 else None
        return BoosterFile(text.encode(), rounds)

    def predict(self, rows: Array) -> Any:
        booster = self._booster()
        answer = booster.predict(rows, ignore_gp_model=True, pred_latent=booster.has_gp_model)
        if isinstance(answer, dict):
            return np.column_stack([answer["pred_mean"], np.log(answer["pred_var"])])
        return answer

    def notice(self) -> str | None:
        if not self._booster().has_gp_model:
            return None
        return (
            "only the trees of this GPBoost model are explained: the values add up to its fixed"
            " effect on the latent scale, without the random effects"
        )
