import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._choices import Choices
from ._explanation import Subject

__version__: str
RECOURSE_CAVEAT: str

_Array: TypeAlias = NDArray[np.float64]
_Input: TypeAlias = tuple[NDArray[Any], NDArray[Any] | None, _Array | None, list[str] | None]
_Run: TypeAlias = tuple[int, Callable[[int], object] | None]
_Arrays: TypeAlias = tuple[_Array, _Array, _Array]
_Top: TypeAlias = tuple[str | None, int]
_Limits: TypeAlias = tuple[int, float | None, float | None, float | None, str]
_Flip: TypeAlias = tuple[int, float, float, float, tuple[float, float] | None, list[float]]

def read(path: str | os.PathLike[str]) -> bytes: ...
def match_keys(rows: Sequence[Sequence[str]]) -> list[str]: ...

class Model:
    library: str
    notices: list[str]
    fingerprint: str | None
    n_features: int
    feature_names: list[str] | None
    output_names: list[str] | None
    response_unit: str
    absent_is_missing: bool
    unplaced_labels: int
    categories: dict[int, Literal["labels", "numbers", "codes"]]
    def __init__(
        self,
        data: bytes,
        rounds: int | None,
        missing: float | None,
        label_columns: list[str] | None,
    ) -> None: ...
    def match_columns(self, header: list[str]) -> list[int]: ...
    def encode(self, feature: int, values: Sequence[str | float]) -> list[tuple[float, bool]]: ...
    def labels(self, feature: int, values: Sequence[float]) -> list[str | None]: ...
    def responses(self, raw: _Array) -> _Array | None: ...

class Engine:
    method: str
    scale: str
    unit: str
    reference: str
    n_outputs: int
    base_values: list[float] | None
    background: _Array | None
    match_columns: list[str]
    classes: list[str] | None
    players: list[tuple[str, int | None]] | None
    def __init__(self, model: Model, choices: Choices, run: _Run) -> None: ...
    def explain(self, input: _Input, check: bool, run: _Run) -> _Arrays: ...
    def interactions(self, input: _Input, run: _Run) -> tuple[_Array, _Arrays]: ...
    def mean_absolute_interactions(self, input: _Input, run: _Run) -> _Array: ...
    def each_baseline(self, input: _Input, run: _Run) -> list[_Arrays]: ...
    def trace(
        self, input: _Input, run: _Run
    ) -> list[list[tuple[int, float | None, float | None, list[float]]]]: ...

class Audit:
    def __init__(self, engine: Engine, output: int) -> None: ...
    def reasons(self, input: _Input, top: _Top, run: _Run) -> tuple[NDArray[np.intp], _Array]: ...
    def codes(self) -> list[tuple[str | None, str | None]]: ...
    def bootstrap(
        self, input: _Input, top: _Top, resamples: int, seed: int, run: _Run
    ) -> list[tuple[float, list[float]]]: ...
    def compare(
        self, other: Engine, inputs: list[_Input], top: _Top, run: _Run
    ) -> tuple[list[float], list[tuple[list[float], float]], float, float]: ...
    def verify(
        self, input: _Input, responses: tuple[list[float], float] | None, run: _Run
    ) -> list[tuple[float, str | None]]: ...
    def coalitions(self, input: _Input, run: _Run) -> list[float]: ...
    def leaf_shares(
        self, input: _Input, known: list[int]
    ) -> list[tuple[int, int, float, float]]: ...
    def recourse(
        self, input: _Input, cutoff: float, limits: Sequence[_Limits], run: _Run
    ) -> list[list[_Flip]]: ...
    def pin(self, note: str | None, run: _Run) -> tuple[bytes, str]: ...

class Plot:
    def svg(self) -> str: ...
    def png(self) -> bytes: ...

def waterfall(arrays: Subject, row: int, count: int) -> Plot: ...
def side_by_side(sides: list[tuple[str, Subject]], row: int, count: int) -> Plot: ...
def overview(arrays: Subject, kind: str, number: int) -> Plot: ...
def heat_map(arrays: Subject, matrix: _Array, count: int) -> Plot: ...
def staircase(
    arrays: Subject, base: float, jumps: list[tuple[str, float | None, float]], count: int
) -> Plot: ...
