"""The methods that make an explanation defensible. They work alike for every explainer."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from . import _native
from ._base import Explainer, Request, joined
from ._choices import Features
from ._explanation import Output, output_number, position, write_whole
from ._findings import Action, Comparison, Flip, LeafShare, Reasons, Recourse, Verification

Adverse = Literal["high", "low"]


class Auditable(Explainer):
    """In every method `y` and `references` are as in `explain`, and `output` picks one of several."""

    def reasons(
        self,
        X: Any,
        y: Any = None,
        *,
        adverse: Adverse,
        top: int = 4,
        output: Output = None,
        references: Any = None,
        bootstrap: int = 0,
        seed: int = 0,
    ) -> Reasons:
        """Each row's `top` adverse features or groups. Ties go in the model's feature order.

        Args:
            adverse: Whether a "high" or a "low" prediction is bad for the row.
            bootstrap: Resample the background this many times, to see how often the reasons stay.
            seed: The seed of those resamples.
        """
        request, audit, ranks = (
            self._read(X, y, references),
            self._audit(output),
            _top(str(adverse), top),
        )
        players, values = zip(
            *(audit.reasons(batch, ranks, run) for batch, run in request.chunks()), strict=True
        )
        chunks = request.chunks() if bootstrap else ()
        stability = [
            row
            for batch, run in chunks
            for row in audit.bootstrap(batch, ranks, bootstrap, seed, run)
        ]
        return Reasons(
            joined(players),
            joined(values),
            [name for name, _ in request.players()],
            self.unit,
            self.fingerprint,
            [share for share, _ in stability] if bootstrap else None,
            [cited for _, cited in stability] if bootstrap else None,
            audit.codes(),
        )

    def verify(
        self,
        X: Any,
        y: Any = None,
        *,
        references: Any = None,
        predictions: Any = None,
        tolerance: float = 1e-5,
    ) -> Verification:
        """Checks every value against brute force.

        Args:
            predictions: A production system's own responses, rows by outputs, to check as well.
            tolerance: How far those may be from ours, as a share of their size or of 1 if more.
        """
        request, audit, width = (
            self._read(X, y, references),
            self._whole(),
            self._engine().n_outputs,
        )
        n_rows, checks = request.table.values.shape[0], []
        if predictions is not None and request.table.is_row:
            predictions = np.reshape(predictions, (1, -1))
        if predictions is not None and len(predictions := np.atleast_1d(predictions)) != n_rows:
            raise ValueError(f"there are {n_rows} rows but {len(predictions)} predictions")
        for rows in request.table.chunks():
            batch, run = request.chunk(rows)
            theirs = (
                None if predictions is None else (predictions[rows].ravel().tolist(), tolerance)
            )
            checks += audit.verify(batch, theirs, run)
        output = ", output {}" if width > 1 else ""
        faults = [
            f"row {at // width}{output.format(at % width)}: {fault}"
            for at, (_, fault) in enumerate(checks)
            if fault
        ]
        return Verification(n_rows, float(np.max([gap for gap, _ in checks], initial=0)), faults)

    def coalitions(
        self, row: Any, y: Any = None, *, references: Any = None, output: Output = None
    ) -> dict[tuple[str, ...], float]:
        """For one row, the prediction for every subset of known features, of at most 20."""
        request = self._one_row(row, y, references)
        names, values = (
            [name for name, _ in request.players()],
            self._audit(output).coalitions(*request.chunk(slice(1))),
        )
        return {
            tuple(name for at, name in enumerate(names) if known >> at & 1): value
            for known, value in enumerate(values)
        }

    def leaf_shares(
        self, row: Any, known: Features, *, references: Any = None, output: Output = None
    ) -> list[LeafShare]:
        """For one row and subset, the leaves whose values, by their shares, add to the raw output."""
        request = self._one_row(row, None, references)
        names = [name for name, _ in request.players()]
        players = [
            position("feature", name, names, len(names))
            for name in ([known] if isinstance(known, (str, int)) else known)
        ]
        return [
            LeafShare(*leaf)
            for leaf in self._audit(output).leaf_shares(request.chunk(slice(1))[0], players)
        ]

    def compare(
        self,
        other: Explainer,
        X: Any,
        y: Any = None,
        *,
        adverse: Adverse | None = None,
        top: int = 4,
        output: Output = None,
    ) -> Comparison:
        """What shifts when another explainer, with another background or method, explains the rows.

        Without `adverse`, each row's `top` features are its largest of either sign.
        """
        requests = [self._read(X, y), other._read(X, y)]
        names = [name for name, _ in requests[0].players()]
        if requests[0].players() != requests[1].players():
            raise ValueError(
                "the two explainers must have the same features and groups, in the same order"
            )
        if requests[0].table.values.shape[0] == 0:
            raise ValueError("there are no rows to compare")
        (ours, run), (theirs, _) = (request.chunk(slice(None)) for request in requests)
        (first, second), players, changed, replaced = self._audit(output).compare(
            other._engine(), [ours, theirs], _top(adverse, top), run
        )
        means = {
            name: (means[0], means[1]) for name, (means, _) in zip(names, players, strict=True)
        }
        changes = {name: change for name, (_, change) in zip(names, players, strict=True)}
        return Comparison((first, second), means, changes, changed, replaced, self.unit)

    def recourse(
        self,
        X: Any,
        cutoff: float,
        features: Iterable[str | int | Action],
        *,
        output: Output = None,
    ) -> Recourse:
        """The nearest change in each of `features` that flips the decision `response >= cutoff`.

        These are facts about the model, not causes or promises.
        """
        request = Request(self, self._encoder.encode(X, None, self._match), None, None)
        if request.table.label_columns and self._model.unplaced_labels:
            labelled = copy.copy(self)
            labelled._adopt_labels(request.table)
            return labelled.recourse(X, cutoff, features, output=output)
        names, audit = request.feature_names(), self._audit(output)
        labels = self._encoder.labels(request.table)
        wanted: Iterable[Any] = [features] if isinstance(features, (str, Action)) else features
        actions = [it if isinstance(it, Action) else Action(it) for it in wanted]
        limits = [
            (
                position("feature", it.feature, names, len(names)),
                it.min,
                it.max,
                it.step,
                it.direction,
            )
            for it in actions
        ]

        def flip(
            feature: int,
            current: float,
            to: float,
            response: float,
            range: Any,
            categories: list[float],
        ) -> Flip:
            values = [current, to, *categories]
            shown: list[Any] = [
                value if label is None else label
                for value, label in zip(values, self._model.labels(feature, values), strict=True)
            ]
            if isinstance(shown[1], str):
                shown[0] = labels[feature].get(current, current)
            return Flip(names[feature], shown[0], shown[1], response, range, shown[2:])

        found = (
            flips
            for batch, run in request.chunks()
            for flips in audit.recourse(batch, cutoff, limits, run)
        )
        return Recourse([flip(*fields) for fields in flips] for flips in found)

    def pin(self, path: str | os.PathLike[str], note: str | None = None) -> str:
        """Writes the model and every choice to one file, and returns its fingerprint.

        The file's path then serves as the model, here and on the command line. A report shows
        `note`, which may say who is in the background.
        """
        content, fingerprint = self._whole().pin(note, (self._threads(), None))
        write_whole(path, content)
        return fingerprint

    def _audit(self, output: Output) -> _native.Audit:
        return _native.Audit(
            self._engine(), output_number(output, self.output_names, self._engine().n_outputs)
        )

    def _whole(self) -> _native.Audit:
        """For what covers every output."""
        return _native.Audit(self._engine(), 0)

    def _one_row(self, row: Any, y: Any, references: Any) -> Request:
        request = self._read(row, y, references)
        if request.table.values.shape[0] != 1:
            raise ValueError(f"expected one row, not {request.table.values.shape[0]}")
        return request


def _top(adverse: str | None, count: int) -> tuple[str | None, int]:
    if count < 1:
        raise ValueError("top must be at least 1")
    return adverse, count
