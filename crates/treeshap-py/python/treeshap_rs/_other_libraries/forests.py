"""Objects whose trees are scikit-learn's, or are laid out as those are."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from ..sklearn_export import (
    Array,
    BoosterFile,
    Json,
    _binary_classes,
    _class_names,
    _families,
    _features,
    _tree,
    _tree_model,
)
from .adapter import Adapter, class_names, without_missing


@dataclasses.dataclass(frozen=True)
class Parameter:
    """One parameter of the distribution that an NGBoost model predicts."""

    fitted: Any
    position: int

    @classmethod
    def of(cls, fitted: Any, position: int) -> Parameter:
        if "ngboost.NGBoost" not in class_names(fitted):
            raise ValueError(
                f"model_output={position} picks a parameter of an NGBoost model, and this is a"
                f" {type(fitted).__name__}"
            )
        return cls(fitted, position)


class NGBoost(Adapter):
    """Each parameter of its distribution, as `pred_param` gives it, is a sum of trees."""

    library = "NGBoost"
    package = "ngboost"
    other_methods = ("pred_param", "pred_dist")

    def __init__(self, fitted: Any, position: int | None = None) -> None:
        super().__init__(fitted)
        self._position = position
        self._gives_classes = position is None and hasattr(fitted, "predict_proba")
        self.method = "predict_proba" if self._gives_classes else "pred_param"

    def file(self) -> BoosterFile:
        model = self.fitted
        rounds = self.fitted_part("base_models")
        positions = self._positions(len(rounds[0]))
        # The first of three or more classes has no parameter, and its score is always 0.
        first_output = 1 if self._gives_classes and len(positions) > 1 else 0
        trees = []
        refuses_missing = False
        for learners, scaling, columns in zip(rounds, model.scalings, model.col_idxs, strict=True):
            for output, position in enumerate(positions, first_output):
                learner = self._checked(learners[position])
                values = -model.learning_rate * scaling * learner.tree_.value[:, :, 0]
                trees.append(_tree(model, learner, values, columns) | {"output": output})
                refuses_missing |= bool(_features(learner))
        starts = np.ravel(model.init_params)[positions].tolist()
        fields = {
            "input": {"precision": "f32"},
            "features": without_missing(model.n_features) if refuses_missing else {},
            "trees": trees,
            "trees_per_round": len(positions),
            "offsets": [0.0] * first_output + starts,
        }
        return self.model_file(model.n_features, fields | self._outputs(positions))

    def _positions(self, n_parameters: int) -> list[int]:
        if self._position is None:
            return list(range(n_parameters))
        if not 0 <= self._position < n_parameters:
            raise ValueError(
                f"model_output={self._position} is not a parameter of this {self.name}, whose last"
                f" is {n_parameters - 1}"
            )
        return [self._position]

    def _checked(self, learner: Any) -> Any:
        is_tree = "BaseDecisionTree" in _families(learner)
        if not is_tree or getattr(learner, "_preprocessor", None) is not None:
            raise ValueError(
                f"a base learner of this {self.name} is a {type(learner).__name__}; only"
                " scikit-learn's single trees, without categories, are read there"
            )
        return learner

    def _outputs(self, positions: list[int]) -> Json:
        if not self._gives_classes:
            names = [f"parameter {position}" for position in positions]
            return {"unit": "margin", "output_names": names if len(names) > 1 else None}
        if len(positions) == 1:
            classes = _binary_classes(self.fitted, 1)
            return {"link": {"sigmoid": 1.0}, "unit": "log_odds", "classes": classes}
        names = _class_names(self.fitted)
        return {"link": {"softmax": 1.0}, "unit": "margin", "output_names": names or None}

    def predict(self, rows: Array) -> Any:
        answer = super().predict(rows)
        return answer if self._position is None else answer[:, self._position]


class PyODForest(Adapter):
    """PyOD's IForest, whose score is that of the IsolationForest inside, negated and shifted."""

    library = "PyOD"
    package = "pyod"
    method = "decision_function"

    def file(self) -> BoosterFile:
        detector = self.fitted_part("detector_")
        width = detector.n_features_in_
        forest = _tree_model(detector)
        link = {"chain": [forest["link"], {"affine": [-1.0, float(detector.offset_)]}]}
        # Its outliers are the rows above its threshold, and not those that are at it but for rounding.
        cutoff = float(self.fitted_part("threshold_")) + 1e-13
        changes = {"link": link, "cutoffs": [cutoff], "features": without_missing(width)}
        return self.model_file(width, forest | changes)


class GeneralizedForest(Adapter):
    """A forest or a tree of `econml.grf`.

    A forest predicts the solution of `jac @ x = alpha`, where both are means over its trees. That
    is the mean of the trees' own solutions only if `jac` is the same in every leaf.
    """

    library = "EconML"
    package = "econml"
    other_methods = ("predict_full", "predict_tree_average")

    def __init__(self, fitted: Any, is_average: bool = False) -> None:
        super().__init__(fitted)
        self.method = "predict_tree_average" if is_average else "predict"

    def file(self) -> BoosterFile:
        kinds = class_names(self.fitted)
        if "econml.MultiOutputGRF" in kinds:
            raise ValueError(
                f"a {self.name} holds a forest for each outcome; pass one of its estimators_"
            )
        if "econml.GRFTree" in kinds:
            self.fitted_part("tree_")
            members = [self.fitted]
        else:
            members = self.fitted_part("estimators_")
            if self.method == "predict":
                self._check_is_mean(members)
        n_outputs = self.fitted.n_relevant_outputs_
        width = members[0].tree_.n_features
        trees = [
            _tree(self.fitted, member, member.tree_.value[:, :n_outputs, 0] / len(members))
            for member in members
        ]
        fields = {"features": without_missing(width), "trees": trees, "offsets": [0.0] * n_outputs}
        return self.model_file(width, fields)

    def _check_is_mean(self, members: list[Any]) -> None:
        leaves = np.vstack([it.tree_.jac[it.tree_.children_left == -1] for it in members])
        if len(members) > 1 and not np.allclose(leaves, leaves[0], rtol=1e-12, atol=0):
            raise ValueError(
                f"this {self.name} predicts by solving an equation whose two sides are means over"
                " its trees, which is not a sum of trees. To explain the mean of the trees' own"
                " estimates, which differs from that, pass model.predict_tree_average"
            )
