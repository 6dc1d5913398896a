"""What the two explainers share: reading input, running the native code, and pickling."""

from __future__ import annotations

import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._choices import Choices, Codes, Features, code_list, listed, unwrap
from ._encoding import FLOATS, Encoder, Table
from ._explanation import Event, Explanation
from ._sources import Source, source_of

Array = NDArray[np.float64]
#: True to show progress on stderr, or a function of the rows done and the rows in all.
Progress = bool | Callable[[int, int], object]
#: The native code's input for a run of rows, and how to run it.
Chunk = tuple[tuple[Any, Any, Any, Any], tuple[int, Any]]


class Request(NamedTuple):
    """Rows that an explainer has read, with all that goes with them."""

    explainer: Explainer
    table: Table
    references: Table | None
    labels: Array | None

    def chunk(self, rows: slice, attend: Callable[[int], object] | None = None) -> Chunk:
        table, references, labels = self[1:]
        extras = (None if extra is None else extra[rows] for extra in (labels, table.keys))
        batch: Any = (table.dense(rows), references and references.dense(rows), *extras)
        return batch, (self.explainer._threads(), attend)

    def chunks(self, progress: Progress = False) -> Iterator[Chunk]:
        n_rows = self.table.values.shape[0]
        report = _progress_line() if progress is True else progress or None
        for rows in self.table.chunks():
            attend = None if report is None else partial(_report, report, rows.start, n_rows)
            yield self.chunk(rows, attend)

    def shaped(self, parts: Sequence[Array]) -> Array:
        """Joins runs of rows, and drops the axis of a single output and that of a 1-D row."""
        array = joined(parts)
        array = array[..., 0] if array.shape[-1] == 1 else array
        return array[0] if self.table.is_row else array

    def feature_names(self) -> list[str]:
        # A frame's own spelling comes before the model's, which LightGBM rewrites.
        known = self.explainer._given_names or self.table.names or self.explainer.feature_names
        return known or [f"f{feature}" for feature in range(self.table.values.shape[1])]

    def players(self) -> list[tuple[str, int | None]]:
        """The name of each thing that gets a value, and its feature unless it has several."""
        return self.explainer._engine().players or [
            (name, at) for at, name in enumerate(self.feature_names())
        ]

    def warn_of_order(self) -> None:
        if self.table.is_rearranged:
            warnings.warn(
                "the frame's columns are not the model's features in order; the values follow"
                " explainer.feature_names, not the frame",
                stacklevel=4,
            )

    def mean_absolute_interactions(self, progress: Progress = False) -> Array:
        """Players by players by outputs."""
        mean = self.explainer._engine().mean_absolute_interactions
        total = sum(mean(batch, run) * len(batch[0]) for batch, run in self.chunks(progress))
        return np.asarray(total / self.table.values.shape[0])

    def trace(self, rows: slice) -> list[list[Event]]:
        names = self.feature_names()
        return [
            [
                Event(at, names[feature], threshold, jump[0] if len(jump) == 1 else jump)
                for feature, at, threshold, jump in events
            ]
            for events in self.explainer._engine().trace(*self.chunk(rows))
        ]


class Explainer:
    """The part of `TreeExplainer` and `TreeIG` that explains."""

    def __init__(
        self,
        model: Any,
        method: str,
        data: Any,
        *,
        weights: Any,
        paired: bool,
        match: Features,
        scale: str,
        groups: Mapping[str, Features] | None,
        codes: Codes | None,
        never: Features,
        feature_names: Sequence[str] | None,
        n_jobs: int | None,
        switching: Features = (),
    ) -> None:
        #: The threads to use: None for RAYON_NUM_THREADS or every core, -2 for all but one.
        self.n_jobs = n_jobs
        self._given_names = None if feature_names is None else [str(name) for name in feature_names]
        self._load(source_of(model))
        for notice in self._model.notices:
            warnings.warn(notice, stacklevel=3)
        (data, names, weights), self._match = unwrap(data, weights), listed(match)
        if (weights is not None or self._match) and (paired or data is None):
            raise ValueError("weights and match need a background whose rows are not paired")
        table = None if data is None else self._encoder.encode(data, names, self._match)
        self._background = table and table._replace(values=table.dense().copy(), labels=None)
        self._adopt_labels(table)
        self._choices = Choices(
            method,
            self._background and self._background.values,
            None if weights is None else np.asarray(weights, np.float64).ravel().tolist(),
            paired,
            (self._match, table.keys) if table and table.keys else None,
            self.feature_names,
            scale,
            listed(switching),
            [(str(name), listed(members)) for name, members in (groups or {}).items()],
            code_list(codes or {}),
            listed(never),
            self._source.classes,
        )
        given = data is not None or paired or scale != "raw" or method not in ("path", "ig")
        if self.fingerprint and (
            given or feature_names is not None or switching or groups or codes or never
        ):
            raise ValueError(
                "a pinned explainer holds its own background and options, and takes no others"
            )
        self._match, self._classes = self._engine().match_columns, self._engine().classes
        self._is_plain = not (paired or self._match or self._given_names)

    def _load(self, source: Source) -> None:
        self._source, self._model = source, source.load()
        self._encoder = Encoder(source, self._model)
        self._engines: dict[int | None, _native.Engine] = {}

    def _adopt_labels(self, table: Table | None) -> None:
        """Loads the model again, if `table` has shown which features its label lists are for."""
        if table and table.label_columns and self._model.unplaced_labels:
            self._load(self._source._replace(label_columns=table.label_columns))

    def __getstate__(self) -> dict[str, Any]:
        native = ("_model", "_encoder", "_engines")
        return {name: value for name, value in vars(self).items() if name not in native}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Compiling waits for the first call, by when a worker has had its chance to set n_jobs.
        vars(self).update(state)
        self._load(self._source)

    @property
    def feature_names(self) -> list[str] | None:
        """The names given to the constructor, or the model's, or the background's."""
        return (
            self._given_names
            or self._model.feature_names
            or (self._background and self._background.names)
        )

    @property
    def output_names(self) -> list[str] | None:
        """The name of each output, such as the classes, if the model has them."""
        names = self._model.output_names or self._source.classes or self._classes
        return names if names and len(names) == self._engine().n_outputs else None

    @property
    def unit(self) -> str:
        """What the values are measured in, such as "log-odds"."""
        return self._engine().unit

    @property
    def fingerprint(self) -> str | None:
        """The fingerprint of the pinned explainer that this was loaded from, if it was."""
        return self._model.fingerprint

    def explain(
        self, X: Any, y: Any = None, *, references: Any = None, progress: Progress = False
    ) -> Explanation:
        """The values with their base, prediction, names and unit, and the plots of them.

        `y` holds the labels when the loss is explained, and `references` a row for each row of `X`
        when they are paired.
        """
        request = self._read(X, y, references)
        if isinstance(request.table.values, np.ndarray):
            # The result must not change when the caller reuses an array.
            request = request._replace(
                table=request.table._replace(values=request.table.values.copy("K"))
            )
        return self._explain(request, True, progress)

    def _threads(self) -> int:
        if self.n_jobs is None:
            return 0
        if not isinstance(self.n_jobs, (int, np.integer)) or not 0 < abs(self.n_jobs) <= 1024:
            raise ValueError("n_jobs must be None, or a whole number other than 0 up to 1,024")
        return self.n_jobs if self.n_jobs > 0 else max((os.cpu_count() or 1) + 1 + self.n_jobs, 1)

    def _engine(self, rounds: int | None = None) -> _native.Engine:
        engine = self._engines.get(rounds)
        if engine is None:
            if rounds is not None and rounds < -1:
                raise ValueError("tree_limit must be None, -1 or a number of rounds")
            model = self._model if rounds is None else self._source.load(rounds)
            engine = _native.Engine(model, self._choices, (self._threads(), None))
            # A loop over tree limits must not keep a compiled model for each.
            self._engines = {key: kept for key, kept in self._engines.items() if key is None} | {
                rounds: engine
            }
        return engine

    def _read(self, data: Any, y: Any = None, references: Any = None) -> Request:
        table = self._encoder.encode(data, None, self._match)
        others = self._background if references is None else self._encoder.encode(references)
        if (
            table.names
            and others
            and others.names not in (None, table.names)
            and not self._model.feature_names
        ):
            raise ValueError(
                "the model has no feature names, so the rows and the background need the same"
                f" columns in the same order, not {table.names[:8]} and {(others.names or [])[:8]}"
            )
        n_rows, width = table.values.shape
        if self._given_names is not None and len(self._given_names) != width:
            raise ValueError(f"{len(self._given_names)} feature_names for {width} features")
        if (
            table.names
            and self._given_names
            and table.names != self._given_names
            and sorted(table.names) == sorted(self._given_names)
        ):
            raise ValueError(
                "the frame's columns are feature_names in another order; reorder either"
            )
        if y is not None and self._engine().scale != "loss":
            raise ValueError("y plays no part unless a loss is explained; leave it out")
        others = others if self._choices.paired or references is not None else None
        labels = None if y is None else self._labels(np.asarray(y).ravel())
        for what, extra in (("references", others and others.values), ("labels", labels)):
            if extra is not None and extra.shape[0] != n_rows:
                raise ValueError(f"there are {n_rows} rows but {extra.shape[0]} {what}")
        return Request(self, table, others, labels)

    def _labels(self, y: NDArray[Any]) -> Array:
        """A fitted classifier's own labels become their positions among its classes."""
        classes = _native.match_keys([[name] for name in self._classes or ()])
        if not classes:
            return y.astype(np.float64)
        distinct, inverse = np.unique(y, return_inverse=True)
        keys = _native.match_keys([[str(label)] for label in distinct])
        if unknown := [key for key in keys if key not in classes]:
            raise ValueError(f"the label {unknown[0]!r} is not among the classes {classes[:10]}")
        return np.array([classes.index(key) for key in keys], np.float64)[inverse]

    def _values(
        self,
        engine: _native.Engine,
        data: Any,
        y: Any,
        references: Any,
        check: bool,
        progress: Progress,
    ) -> Array:
        is_array = type(data) is np.ndarray and data.ndim == 2 and data.dtype in FLOATS
        if (
            is_array
            and self._is_plain
            and y is references is None
            and not progress
            and data.flags.aligned
        ):
            # A service calls this for each request, so it skips all that an array does not need.
            values = engine.explain((data, None, None, None), check, (self._threads(), None))[0]
            return values[..., 0] if values.shape[2] == 1 else values
        request = self._read(data, y, references)
        request.warn_of_order()
        return request.shaped(
            [engine.explain(batch, check, run)[0] for batch, run in request.chunks(progress)]
        )

    def _explain(self, request: Request, check: bool, progress: Progress) -> Explanation:
        started, explain = time.perf_counter(), self._engine().explain
        return self._explanation(
            request,
            [explain(batch, check, run) for batch, run in request.chunks(progress)],
            started,
        )

    def _explanation(
        self, request: Request, parts: Sequence[Sequence[Array]], started: float
    ) -> Explanation:
        """`parts` are the values, base values and predictions of each run of rows."""
        engine, table, players = self._engine(), request.table, request.players()
        values, *ends = zip(*parts, strict=True)
        responses = [
            self._model.responses(joined(end)) if engine.scale == "raw" else None for end in ends
        ]
        data, labels = table.dense(), self._encoder.labels(table)
        if engine.players:
            gap = np.full(len(data), np.nan)
            data = np.column_stack([gap if at is None else data[:, at] for _, at in players])
        base_response, response = (
            None if end is None else request.shaped([end]) for end in responses
        )
        return Explanation(
            values=request.shaped(values),
            base_values=request.shaped(ends[0]),
            predictions=request.shaped(ends[1]),
            base_responses=base_response,
            responses=response,
            data=data[0] if table.is_row else data,
            categories={
                player: labels[at]
                for player, (_, at) in enumerate(players)
                if at is not None and at in labels
            },
            groups=[player for player, (_, at) in enumerate(players) if at is None],
            feature_names=[name for name, _ in players],
            output_names=self.output_names,
            method=engine.method,
            unit=engine.unit,
            response_unit=self._model.response_unit,
            background=engine.reference,
            fingerprint=self.fingerprint,
            compute_time=time.perf_counter() - started,
            _request=request,
        )


def joined(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Runs of rows as one array, which is not copied if there is only one."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _report(report: Callable[[int, int], object], before: int, total: int, done: int) -> None:
    report(min(before + done, total), total)


def _progress_line() -> Callable[[int, int], None]:
    started = time.monotonic()

    def show(done: int, total: int) -> None:
        seconds = time.monotonic() - started
        left = f", {seconds * (total - done) / done:.0f} s left" if 0 < done < total else ""
        end = "\n" if done == total else ""
        print(f"\r{done:,} of {total:,} rows{left}".ljust(60), end=end, file=sys.stderr, flush=True)

    return show
