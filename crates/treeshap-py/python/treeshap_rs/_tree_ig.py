"""TreeIG."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from ._audit import Auditable
from ._base import Array, Progress
from ._choices import Codes, Features, Responses, listed
from ._explanation import Explanation
from ._findings import Event, Traces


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
        match, where_response, codes, never, feature_names, ignore, label_columns, n_jobs: As for
            `TreeExplainer`.
    """

    def __init__(
        self,
        model: Any,
        baseline: Any = None,
        *,
        weights: Any = None,
        paired: bool = False,
        match: Features = (),
        where_response: Responses | None = None,
        scale: Literal["raw", "response", "probability", "loss"] = "raw",
        switching: Features = (),
        groups: Mapping[str, Features] | None = None,
        codes: Codes | None = None,
        never: Features = (),
        feature_names: Sequence[str] | None = None,
        ignore: Features = (),
        label_columns: Features | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            model,
            baseline,
            method="ig",
            choices={"switching": listed(switching)},
            weights=weights,
            paired=paired,
            match=match,
            where_response=where_response,
            scale=scale,
            groups=groups,
            codes=codes,
            never=never,
            feature_names=feature_names,
            ignore=ignore,
            label_columns=label_columns,
            table_bytes=None,
            n_jobs=n_jobs,
        )
        if self._legend.method != "ig":
            raise ValueError(
                "this pinned explainer's method is SHAP; open it with TreeExplainer(path)"
            )

    def attribute(
        self,
        X: Any,
        y: Any = None,
        *,
        references: Any = None,
        offset: Any = None,
        progress: Progress = False,
    ) -> Array:
        """The values, in the shape of `TreeExplainer.shap_values`."""
        return self._values(X, y, references, offset, progress)

    def explain_each_baseline(
        self, X: Any, y: Any = None, *, offset: Any = None
    ) -> list[Explanation]:
        """One explanation for each baseline, in order, instead of their mean."""
        started = time.perf_counter()
        request = self._read(X, y, offset=offset)
        return [request.explanation(*found, started) for found in request.ask().each_baseline()]

    def trace(self, X: Any, y: Any = None, *, references: Any = None, offset: Any = None) -> Traces:
        """For each row, its jumps: features that switch first, then the others in order of time.

        It needs one baseline, or paired ones.
        """
        request = self._read(X, y, references, offset)
        rows = (
            [
                Event(at, feature, threshold, jump[0] if len(jump) == 1 else jump)
                for at, feature, threshold, jump in events
            ]
            for events in request.ask().trace()
        )
        return Traces(rows, request.labels)
