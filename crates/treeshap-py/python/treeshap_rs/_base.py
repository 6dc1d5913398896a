"""What the two explainers share: reading rows, running the native code, and pickling."""

from __future__ import annotations

import copy
import json
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _choices, _native
from ._choices import Codes, Features, Responses
from ._drawable import without_single_output
from ._explanation import AxisName, Explanation, Output
from ._notices import warn
from ._sources import Source, source_of
from ._tables import FLOATS, Reader, check_order, column_of, index_of, offsets_of
from ._witness import Witness, was_refitted
from .sklearn_export import Form

Array = NDArray[np.float64]
#: True to show progress on stderr, or a function of the rows done and the rows in all.
Progress = bool | Callable[[int, int], object]
#: The threads to use, and what to tell the rows done.
Run = tuple[int, Callable[[int], object] | None]


class Request(NamedTuple):
    """Rows that an explainer has read."""

    explainer: Explainer
    cases: _native.Cases
    #: Whether they were one row without a row axis.
    is_row: bool
    #: A label for each row: the caller's pandas index, or else the range of their positions.
    labels: Any

    def ask(
        self,
        output: Output = None,
        progress: Progress = False,
        tree_limit: int | None = None,
    ) -> _native.Question:
        run = self.explainer._run(progress, self.cases.n_rows)
        name = _choices.optional_name(output)
        return _native.Question(self.explainer._engine_for(tree_limit), self.cases, name, run)

    def shaped(self, array: Array) -> Array:
        """Drops the axis of a single output, and that of a 1-D row."""
        array = without_single_output(array)
        return array[0] if self.is_row else array

    def _axes(self, values: Array) -> tuple[AxisName, ...]:
        """The axes that `shaped` leaves."""
        rows: tuple[AxisName, ...] = () if self.is_row else ("row",)
        return (*rows, "feature") if values.shape[-1] == 1 else (*rows, "feature", "output")

    def warn_of_order(self) -> None:
        if self.cases.is_rearranged:
            warn(
                "the columns are not the model's features in order; the values follow"
                " explainer.feature_names, not the columns",
            )

    def explanation(
        self, legend: _native.Legend, arrays: Sequence[Any], started: float
    ) -> Explanation:
        """`arrays` are the values, the base values, the predictions and any members' responses."""
        values, base_values, predictions, responses = arrays
        base_responses = None
        if responses is None:
            base_responses = legend.responses(base_values)
            responses = legend.responses(predictions)
        offsets = self.cases.offsets
        data, labels = self.cases.by_player(legend)
        return Explanation(
            values=self.shaped(values),
            base_values=self.shaped(base_values),
            predictions=self.shaped(predictions),
            base_responses=None if base_responses is None else self.shaped(base_responses),
            responses=None if responses is None else self.shaped(responses),
            offsets=None if offsets is None else self.shaped(offsets),
            data=data[0] if self.is_row else data,
            categories={player: dict(pairs) for player, pairs in labels.items()},
            groups=legend.groups,
            feature_names=legend.players,
            output_names=self.explainer.output_names,
            explained=legend.explained,
            method=legend.method,
            unit=legend.unit,
            response_unit=legend.response_unit,
            background=legend.reference,
            fingerprint=self.explainer.fingerprint,
            compute_time=time.perf_counter() - started,
            _legend=legend,
            _request=self,
            _index=self.labels,
            _axes=self._axes(values),
        )


class Explainer:
    """The part of `TreeExplainer` and `TreeIG` that explains."""

    def __init__(
        self,
        model: Any,
        data: Any,
        *,
        method: str | None,
        choices: dict[str, Any],
        weights: Any,
        paired: bool,
        match: Features,
        where_response: Responses | None,
        scale: str,
        groups: Mapping[str, Features] | None,
        codes: Codes | None,
        never: Features,
        feature_names: Sequence[str] | None,
        ignore: Features,
        label_columns: Features | None,
        table_bytes: int | None,
        n_jobs: int | None,
    ) -> None:
        #: The threads to use: None for RAYON_NUM_THREADS or every core, -2 for all but one.
        self.n_jobs = n_jobs
        if scale not in ("raw", "response", "probability", "loss"):
            raise ValueError(f"the scale {scale!r} is not raw, response, probability or loss")
        data, names, weights = _choices.unwrap(data, weights)
        source = source_of(model, Form.of(data))
        if label_columns is not None:
            source = source._replace(label_columns=_choices.listed(label_columns))
        self._load(source)
        #: A pipeline that must be described again for rows of another form, and its explainers.
        self._pipeline = model if any(source.what_matters) else None
        self._twins: dict[Form, Explainer] = {}
        self._has_met_own_form = data is not None
        choices = choices | {
            "scale": None if scale == "raw" else scale,
            "paired": bool(paired),
            "match": _choices.columns(match),
            "where_response": _choices.response_range(where_response),
            "weights": weights if isinstance(weights, str) else None,
            "groups": {str(it): _choices.listed(members) for it, members in (groups or {}).items()},
            "codes": _choices.wording(codes or {}),
            "never": _choices.listed(never),
            "feature_names": None if feature_names is None else list(map(str, feature_names)),
        }
        choices = self._fitting_choices(choices, has_background=data is not None or paired)
        if self.fingerprint and (data is not None or weights is not None or any(choices.values())):
            raise ValueError(
                "a pinned explainer holds its own background and options, and takes no others"
            )
        spec = choices | {
            "method": None if self.fingerprint else method,
            "keeps_spaces": True,
            "columns": {"ignore": _choices.columns(ignore)},
            "table_bytes": None if table_bytes is None else int(table_bytes),
        }

        rows, is_row = (None, False) if data is None else self._reader.rows(data, names)
        index = None if is_row else index_of(data)
        check_order("weights", index, index_of(weights))
        is_listed = weights is not None and not isinstance(weights, str)
        numbers = np.array(weights, np.float64).ravel() if is_listed else None
        self._adopt(_native.Engine(self._model, json.dumps(spec), numbers, rows))
        self._reference_index = index if paired else None
        for notice in self._engine.notices:
            warn(notice)
        if source.notice:
            warn(source.notice)
        self._engine.compile(self._run())

        self._witness = Witness.of(model, source, self._model)
        if self._witness and data is not None:
            self._witness.check(self._engine, data, lambda some: self._read_bare(some, names))
        elif self._witness and self._witness.has_own_predict:
            # It may be pinned or sent to another process before it sees any rows.
            probe = np.repeat([[0.0], [1.0]], self._model.n_features, axis=1)
            self._witness.check(self._engine, probe, self._read_bare)

    def _fitting_choices(self, choices: dict[str, Any], has_background: bool) -> dict[str, Any]:
        """The choices, now that the model is known."""
        return choices

    def _load(self, source: Source) -> None:
        self._source = source
        self._model = _native.Model(source)
        self._reader = Reader(source, self._model)

    def _adopt(self, engine: _native.Engine) -> None:
        self._engine = engine
        self._legend = engine.legend
        self._takes_bare_rows = engine.takes_bare_rows
        #: The latest tree limit and its engine. A loop over limits must not keep one for each.
        self._limited: tuple[int, _native.Engine] | None = None

    def __getstate__(self) -> dict[str, Any]:
        native = ("_model", "_reader", "_legend", "_limited")
        state = {name: value for name, value in vars(self).items() if name not in native}
        return state | {
            "_engine": self._engine.snapshot(),
            "_witness": None,
            "_pipeline": None,
            "_twins": {},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Compiling waits for the first call, by when a worker has had its chance to set n_jobs.
        vars(self).update(state)
        self._load(self._source)
        self._adopt(_native.Engine.restore(self._model, state["_engine"]))

    @property
    def feature_names(self) -> list[str] | None:
        """The names given to the constructor, or the model's, or the background's."""
        return self._engine.feature_names

    @property
    def output_names(self) -> list[str] | None:
        """The name of each of several outputs, such as the classes, if the model has them."""
        names = self._legend.output_names or self._source.classes
        return names if names and len(names) == self._legend.n_outputs > 1 else None

    @property
    def unit(self) -> str:
        """What the values are measured in, such as "log-odds"."""
        return self._legend.unit

    @property
    def fingerprint(self) -> str | None:
        """The fingerprint of the pinned explainer that this was loaded from, if it was."""
        return self._model.fingerprint

    def explain(
        self,
        X: Any,
        y: Any = None,
        *,
        references: Any = None,
        offset: Any = None,
        progress: Progress = False,
    ) -> Explanation:
        """The values with their base, prediction, names and unit, and the plots of them.

        `y` holds the labels when the loss is explained, and `references` a row for each row of `X`
        when they are paired. `offset` is each row's `base_margin`, `init_score` or `baseline`,
        which goes into its base value.
        """
        started = time.perf_counter()
        request = self._read(X, y, references, offset)
        run = self._run(progress, request.cases.n_rows)
        return request.explanation(*request.explainer._engine.explain(request.cases, run), started)

    def _run(self, progress: Progress = False, n_rows: int = 0) -> Run:
        if not progress:
            return self._threads(), None
        report = _progress_line() if progress is True else progress
        return self._threads(), lambda done: report(min(done, n_rows), n_rows)

    def _threads(self) -> int:
        if self.n_jobs is None:
            return 0
        if not isinstance(self.n_jobs, (int, np.integer)) or not 0 < abs(self.n_jobs) <= 1024:
            raise ValueError("n_jobs must be None, or a whole number other than 0 up to 1,024")
        return self.n_jobs if self.n_jobs > 0 else max((os.cpu_count() or 1) + 1 + self.n_jobs, 1)

    def _engine_for(self, rounds: int | None) -> _native.Engine:
        if rounds is None:
            return self._engine
        if rounds < -1:
            raise ValueError("tree_limit must be None, -1 or a number of rounds")
        limited = self._limited
        if limited is None or limited[0] != rounds:
            model = _native.Model(self._source._replace(rounds=rounds))
            limited = self._limited = rounds, self._engine.with_model(model)
        return limited[1]

    def _for_form_of(self, data: Any) -> Explainer:
        """Itself or, if its pipeline computes otherwise on rows of this form, its twin for them."""
        source = self._source
        if not any(source.what_matters) or (form := source.form_of(data)) == source.form:
            self._has_met_own_form = True
            return self
        if form not in self._twins:
            if self._pipeline is None or was_refitted(self._pipeline, source):
                raise ValueError(
                    "the pipeline computes otherwise on float32, small integers or sparse rows, and"
                    " this explainer was made for rows of another form; make it with data= in the"
                    " form of these"
                )
            twin = copy.copy(self)
            twin._load(source_of(self._pipeline, form))
            twin._adopt(self._engine.with_model(twin._model))
            twin._witness = Witness.of(self._pipeline, twin._source, twin._model)
            self._twins[form] = twin
        self._twins[form].n_jobs = self.n_jobs
        return self._twins[form]

    def _for_rows_so_far(self) -> Explainer:
        """The one to store: that for the form of the rows that it has been given."""
        used = [self] * self._has_met_own_form + list(self._twins.values())
        if len(used) > 1:
            warn(
                "the pipeline has been given rows of several types, on which it computes otherwise;"
                " a pin holds one form, that of the background or else of the plainest rows"
            )
        return used[0] if used else self

    def _read(
        self, data: Any, y: Any = None, references: Any = None, offset: Any = None
    ) -> Request:
        if (explainer := self._for_form_of(data)) is not self:
            return explainer._read(data, y, references, offset)
        rows, is_row = self._reader.rows(data)
        if offset is not None and not is_row:
            check_order("offsets", index_of(data), index_of(offset))
        if not self._takes_bare_rows and not is_row:
            index = index_of(data)
            check_order("labels", index, index_of(y))
            paired = self._reference_index if references is None else index_of(references)
            check_order("references", index, paired)
        cases = self._engine.read(
            rows,
            None if y is None else column_of(y),
            None if references is None else self._reader.rows(references)[0],
        )
        if (offsets := offsets_of(data, offset, cases.n_rows)) is not None:
            cases = cases.with_offsets(offsets)
        for notice in cases.notices:
            warn(notice)
        if self._witness:
            self._ask_witness(self._witness, data)
        labels = None if is_row else index_of(data)
        return Request(self, cases, is_row, range(cases.n_rows) if labels is None else labels)

    def _read_bare(self, data: Any, names: list[str] | None = None) -> _native.Cases:
        return self._engine.read(self._reader.rows(data, names)[0], None, None)

    def _ask_witness(self, witness: Witness, data: Any) -> None:
        if not witness.check(self._engine, data, self._read_bare):
            self._witness = None

    def _values(
        self,
        data: Any,
        y: Any,
        references: Any,
        offset: Any,
        progress: Progress,
        tree_limit: int | None = None,
    ) -> Array:
        explainer = self._for_form_of(data)
        engine = explainer._engine_for(tree_limit)
        is_array = type(data) is np.ndarray and data.ndim == 2 and data.dtype in FLOATS
        is_bare = self._takes_bare_rows and y is references is offset is None
        if is_array and is_bare and data.flags.aligned:
            if explainer._witness:
                explainer._ask_witness(explainer._witness, data)
            values = engine.values_of_numbers(data, self._run(progress, len(data)))
            return without_single_output(values)
        request = explainer._read(data, y, references, offset)
        request.warn_of_order()
        if offset is None and request.cases.offsets is not None:
            warn(
                "these rows have offsets, which expected_value lacks; explain() has them in its base"
            )
        _, arrays = engine.explain(request.cases, self._run(progress, request.cases.n_rows))
        return request.shaped(arrays[0])


def _progress_line() -> Callable[[int, int], None]:
    started = time.monotonic()

    def show(done: int, total: int) -> None:
        seconds = time.monotonic() - started
        left = f", {seconds * (total - done) / done:.0f} s left" if 0 < done < total else ""
        end = "\n" if done == total else ""
        print(f"\r{done:,} of {total:,} rows{left}".ljust(60), end=end, file=sys.stderr, flush=True)

    return show
