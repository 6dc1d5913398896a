"""TreeIG."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from ._audit import Auditable
from ._base import Array, Progress
from ._choices import Codes, Features
from ._explanation import Event, Explanation


class TreeIG(Auditable):
    """Exact integrated gradients: which feature made each jump on the way from a baseline.

    Args:
        model: As for `TreeExplainer`.
        baseline: One row, which may be 1-D, or several, whose results are averaged.
        weights: A weight for each baseline.
        paired: Start each row from the same row of `baseline`, or of each call's `references`.
        scale: What to attribute: the "raw" output, the "response" after the model's link (such as
            a probability), or the "loss" given labels `y`.
        switching: Names or positions of features that switch instead of moving, such as flags.
        groups: Features whose values are reported as one sum, by the name of their group.
        match, codes, never, feature_names, n_jobs: As for `TreeExplainer`.
    """

    def __init__(
        self,
        model: Any,
        baseline: Any = None,
        *,
        weights: Any = None,
        paired: bool = False,
        match: Features = (),
        scale: Literal["raw", "response", "probability", "loss"] = "raw",
        switching: Features = (),
        groups: Mapping[str, Features] | None = None,
        codes: Codes | None = None,
        never: Features = (),
        feature_names: Sequence[str] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            model,
            "ig",
            baseline,
            weights=weights,
            paired=paired,
            match=match,
            scale=scale,
            groups=groups,
            codes=codes,
            never=never,
            feature_names=feature_names,
            n_jobs=n_jobs,
            switching=switching,
        )
        if self._engine().method != "ig":
            raise ValueError(
                "this pinned explainer's method is SHAP; open it with TreeExplainer(path)"
            )

    def attribute(
        self, X: Any, y: Any = None, *, references: Any = None, progress: Progress = False
    ) -> Array:
        """The values, in the shape of `TreeExplainer.shap_values`."""
        return self._values(self._engine(), X, y, references, True, progress)

    def explain_each_baseline(self, X: Any, y: Any = None) -> list[Explanation]:
        """One explanation for each baseline, in order, instead of their mean."""
        started, request = time.perf_counter(), self._read(X, y)
        chunks = [self._engine().each_baseline(*chunk) for chunk in request.chunks()]
        return [self._explanation(request, parts, started) for parts in zip(*chunks, strict=True)]

    def trace(self, X: Any, y: Any = None, *, references: Any = None) -> list[list[Event]]:
        """For each row, its jumps: features that switch first, then the others in order of time.

        It needs one baseline, or paired ones.
        """
        request = self._read(X, y, references)
        return [events for rows in request.table.chunks() for events in request.trace(rows)]
