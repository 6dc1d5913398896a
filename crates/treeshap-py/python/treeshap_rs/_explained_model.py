"""What shap's users know as `explainer.model`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ._base import Array

if TYPE_CHECKING:
    from ._tree_explainer import TreeExplainer

OUTPUTS = ("raw", "probability", "predict_proba", "log_loss")


class ExplainedModel:
    """The model as an explainer has read it."""

    def __init__(self, explainer: TreeExplainer) -> None:
        self._explainer = explainer

    def predict(
        self, X: Any, y: Any = None, output: str | None = None, tree_limit: int | None = None
    ) -> Array:
        """A number for each row, and for each output if there are several.

        Args:
            X: Rows, in any form that `shap_values` takes.
            y: The labels, if the output is a loss.
            output: "raw", "probability", "predict_proba", or "log_loss" if that is what the
                explainer explains. By default it is whatever the explainer's values add up to.
            tree_limit: The most boosting rounds to use; -1 is all, even past the best iteration.
        """
        explainer = self._explainer
        legend = explainer._legend
        if output is not None and output not in OUTPUTS:
            raise ValueError(f"output must be one of {list(OUTPUTS)}, not {output!r}")
        if output == "log_loss" and not legend.is_loss:
            raise ValueError('output="log_loss" needs an explainer with model_output="log_loss"')
        if output in ("probability", "predict_proba") and legend.response_unit != "probability":
            raise ValueError(f"this model's response is in {legend.response_unit}, not probability")

        is_loss = legend.is_loss and output in (None, "log_loss")
        request = explainer._read(X, y if is_loss else None)
        engine = request.explainer._engine_for(tree_limit)
        if is_loss:
            _, (_, _, losses, _) = engine.explain(request.cases, explainer._run())
            return request.shaped(losses)
        (responses, _), (raw, _) = engine.predict(request.cases, explainer._run())
        # A legend gives responses only for values of a raw output that has a link.
        if output == "raw" or (output is None and legend.responses(raw) is not None):
            return request.shaped(raw)
        result = request.shaped(responses)
        is_both = (output or explainer.model_output) == "predict_proba" and legend.n_outputs == 1
        return np.stack([1 - result, result], -1) if is_both else result
