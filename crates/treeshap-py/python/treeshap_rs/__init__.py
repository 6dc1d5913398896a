"""Exact, fast SHAP values and TreeIG for XGBoost, LightGBM, CatBoost and scikit-learn models.

explainer = treeshap_rs.TreeExplainer(model)
values = explainer.shap_values(X)
"""

from ._effects import Ice, PartialDependence, PartialDependences
from ._explanation import Explanation
from ._findings import (
    Action,
    Coalitions,
    Comparison,
    Counterfactual,
    Counterfactuals,
    Event,
    Flip,
    LeafShare,
    LeafShares,
    Reason,
    Reasons,
    Recourse,
    Traces,
    Verification,
)
from ._interactions import Interactions, RowInteractions, StrongestInteractions
from ._means import Drift, Importance, Movement
from ._native import __version__
from ._plots import Plot
from ._tree_explainer import TreeExplainer
from ._tree_ig import TreeIG

__all__ = [
    "Action",
    "Coalitions",
    "Comparison",
    "Counterfactual",
    "Counterfactuals",
    "Drift",
    "Event",
    "Explanation",
    "Flip",
    "Ice",
    "Importance",
    "Interactions",
    "LeafShare",
    "LeafShares",
    "Movement",
    "PartialDependence",
    "PartialDependences",
    "Plot",
    "Reason",
    "Reasons",
    "Recourse",
    "RowInteractions",
    "StrongestInteractions",
    "Traces",
    "TreeExplainer",
    "TreeIG",
    "Verification",
    "__version__",
]
