"""Writes a fitted scikit-learn model or pipeline in treeshap's model format, boosters included.

This file stands alone and needs only numpy, so it can be copied into a training job:

    from sklearn_export import export
    export(model, "model.json")  # or "model.json.gz"

or run on what you pickled yourself: `python sklearn_export.py model.pkl model.json [rows.pkl]`.
"""

from __future__ import annotations

import copy
import dataclasses
import enum
import functools
import gzip
import itertools
import json
import math
import operator
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]
Array = NDArray[Any]
NUMBERS = (int, float, np.number, np.bool_)
OBJECT = np.dtype(object)
BOOSTERS = ("xgboost", "lightgbm", "catboost")
#: The modules whose classes are known to do what their names say.
KNOWN_MODULES = (
    "sklearn.",
    "imblearn.pipeline",
    "skopt.learning.forest",
    "category_encoders.",
    *(f"{b}." for b in BOOSTERS),
)
#: A subclass that replaces one of these may predict something other than its trees do.
PREDICTING = {"predict", "predict_proba", "decision_function", "score_samples", "_raw_predict"}
SCALERS = {"StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"}


def export(estimator: Any, path: str | os.PathLike[str], rows: Any = None) -> None:
    """Write `estimator` to `path`, gzipped if the name ends in `.gz`.

    Give a pipeline some `rows` if production hands it narrow columns (float32, int16) or a sparse
    matrix, on which its steps compute otherwise. Only their types are read.
    """
    data = to_json(estimator, rows)
    if str(path).endswith(".gz"):
        data = gzip.compress(data, mtime=0)
    target = Path(path).resolve()
    if str(path).startswith(("/dev/stdout", "/dev/fd/")) or target.is_char_device():
        with open(path, "ab") as stream:
            stream.write(data)
        return
    # The file appears whole or not at all, and is never open to more people than it was.
    draft = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        draft.write_bytes(data)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def to_json(estimator: Any, rows: Any = None) -> bytes:
    """The contents of the model file. Raises ValueError for what cannot be explained exactly."""
    if is_tree_model(estimator):
        return _dumps(_tree_model(estimator))
    return Description(estimator, Form.of(rows)).to_json()


def _dumps(document: Json) -> bytes:
    """A function in the document stands for what it returns."""
    text = json.dumps(document, separators=(",", ":"), allow_nan=False, default=lambda make: make())
    return text.encode()


# scikit-learn's tree models ---------------------------------------------------------------------


def is_tree_model(estimator: Any) -> bool:
    """Whether it is one of scikit-learn's trees or ensembles of them, and no wrapper."""
    kinds = set(_families(estimator))
    if kinds & {"BaggingClassifier", "BaggingRegressor"}:
        members = getattr(estimator, "estimators_", [])
        return all("BaseDecisionTree" in _families(member) for member in members)
    return bool(kinds & set(CONVERTERS))


def _tree_model(estimator: Any) -> Json:
    convert = next((CONVERTERS[name] for name in _families(estimator) if name in CONVERTERS), None)
    if convert is None:
        raise ValueError(
            f"a {type(estimator).__name__} cannot be read. What can: decision trees, forests,"
            " gradient boosting, IsolationForest, AdaBoostClassifier and the three boosters, alone"
            " or in a pipeline, search, calibration, vote, bag or model for each target. If it"
            " holds such models, pass one of them"
        )
    if not any(hasattr(estimator, name) for name in ("tree_", "estimators_", "_predictors")):
        raise ValueError(f"this {type(estimator).__name__} has not been fitted")
    names = getattr(estimator, "feature_names_in_", None)
    objective = type(estimator).__name__
    model: Json = {
        "format": "treeshap-model",
        "version": 1,
        "origin": {"library": "scikit-learn", "version": _version(), "objective": objective},
        "width": {"exactly": int(estimator.n_features_in_)},
        "feature_names": None if names is None else list(map(str, names)),
        "input": {"precision": "f32"},
        "features": _features(estimator),
        "link": "identity",
        "unit": "target",
    }
    model |= convert(estimator)
    if classes := _binary_classes(estimator, len(model["offsets"])):
        model["classes"] = classes
    if classes or any(map(_has_typed_labels, model["features"].values())):
        model["version"] = max(model["version"], 2)
    return model


def _version() -> str:
    return str(sys.modules["sklearn"].__version__)


def _release() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", _version())[:3]))


def _is_known(cls: type) -> bool:
    return cls.__module__.startswith(KNOWN_MODULES)


def _families(estimator: Any) -> list[str]:
    """Its libraries' classes. Other packages' subclasses count only if they compute alike."""
    own = [cls.__name__ for cls in type(estimator).__mro__ if _is_known(cls)]
    return [] if _changed_methods(estimator) else own


def _changed_methods(estimator: Any) -> list[str]:
    """The ways to predict or transform that another package's class has put in place."""
    added = itertools.takewhile(lambda cls: not _is_known(cls), type(estimator).__mro__)
    return sorted((PREDICTING | {"transform"}) & {name for cls in added for name in vars(cls)})


def _check_unchanged(estimator: Any) -> None:
    if changed := _changed_methods(estimator):
        raise ValueError(
            f"{type(estimator).__name__} has its own {changed[0]}, so its trees may not be what it"
            " predicts; pass the model that it is made from"
        )


def _label(value: Any) -> str:
    if isinstance(value, (float, np.floating)):
        return np.format_float_positional(float(value) + 0.0, trim="-")
    return value.decode() if isinstance(value, bytes) else str(value)


def _typed_label(value: Any) -> Any:
    """A category as the file holds it. One that could be a number or text says which it is."""
    if value is None:
        return None
    spelling = _label(value)
    if isinstance(value, NUMBERS):
        return {"number": spelling}
    try:
        is_ambiguous = _label(float(spelling)) == spelling != "nan"
    except ValueError:
        is_ambiguous = spelling in ("True", "False")
    return {"text": spelling} if is_ambiguous else spelling


def _has_typed_labels(feature: Json) -> bool:
    labels = feature.get("categories", {}).get("labels", {}).get("labels", [])
    return not all(isinstance(label, str) for label in labels)


def _binary_classes(estimator: Any, n_outputs: int) -> list[str] | None:
    """The two classes of a classifier with one output, unless they are 0 and 1."""
    classes = [_label(label) for label in getattr(estimator, "classes_", ())]
    return classes if n_outputs == 1 and len(classes) == 2 and classes != ["0", "1"] else None


def _categories(estimator: Any) -> dict[int, list[Any]]:
    """The known categories of each categorical column, in the order of their codes."""
    if getattr(estimator, "is_categorical_", None) is None:
        return {}
    if getattr(estimator, "_preprocessor", None) is None:
        raise ValueError("this model does not hold its categories; fit it in scikit-learn 1.4+")
    lists = estimator._preprocessor.transformers_[0][1].categories_
    columns = np.flatnonzero(estimator.is_categorical_).tolist()
    # Only NaN differs from itself.
    return {c: [x for x in xs if x == x] for c, xs in zip(columns, lists, strict=True)}


def _features(estimator: Any) -> Json:
    if hasattr(estimator, "__sklearn_tags__"):
        takes_nan = estimator.__sklearn_tags__().input_tags.allow_nan
    else:
        takes_nan = estimator._get_tags()["allow_nan"] or hasattr(estimator, "_predictors")
    columns = range(0 if takes_nan else estimator.n_features_in_)
    features: Json = {str(column): {"missing": "refused"} for column in columns}
    for column, known in _categories(estimator).items():
        features.setdefault(str(column), {})["categories"] = _category_list(known)
    return features


def _category_list(known: list[Any]) -> Json:
    if all(map(_is_number, known)):
        return {"numbers": [float(x) for x in known]}
    return {"labels": {"labels": list(map(_typed_label, known)), "unseen": "missing"}}


def _numbers(values: Any) -> list[Any]:
    """An array as JSON holds it. Whole numbers are much quicker to write as integers."""
    largest = np.abs(values).max()
    if not math.isfinite(largest):
        return [x if math.isfinite(x) else str(x) for x in values.tolist()]
    is_whole = largest < 2**53 and (values == np.rint(values)).all()
    return list((values.astype(np.int64) if is_whole else values).tolist())


def _nodes(leaf: Any, left: Any, right: Any, feature: Any, threshold: Any, missing: Any) -> Json:
    return {
        "left": np.where(leaf, -1, left.astype(np.int64)).tolist(),
        "right": np.where(leaf, -1, right.astype(np.int64)).tolist(),
        "feature": np.where(leaf, -1, feature).tolist(),
        "threshold": _numbers(np.where(leaf, 0, threshold)),
        "missing_left": np.where(leaf, 0, missing).tolist(),
    }


def _bits(words: Any) -> list[int]:
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view("u1"), bitorder="little")).tolist()


def _hashed_codes(seed: Any, n_codes: int) -> list[int]:
    """The codes that a random categorical split sends left: those whose lowbias32 hash is odd."""
    mixed = np.arange(n_codes, dtype=np.uint32) ^ seed
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        mixed = (mixed ^ (mixed >> shift)) * np.uint32(factor)
    return np.flatnonzero(mixed & 1).tolist()


def _category_sets(owner: Any, tree: Any, feature: Any, kinds: Any) -> Json:
    """The codes that go left at each categorical split, by its node."""
    if kinds.max() > 2 or getattr(owner, "is_categorical_", None) is None:
        raise ValueError(f"the categorical splits in this {type(owner).__name__} cannot be read")
    bitsets = tree.__getstate__()["nodes"]["left_cat_bitset"]
    sets = {}
    for node in np.flatnonzero(kinds):
        words = bitsets[node]
        n_codes = owner._categorical_counts[feature[node]]
        sets[str(node)] = _bits(words) if kinds[node] == 1 else _hashed_codes(words[0], n_codes)
    return sets


def _tree(owner: Any, member: Any, values: Any, columns: Any = None) -> Json:
    """One decision tree of `owner`, with `values` (nodes by outputs) and its own `columns`."""
    tree = member.tree_
    leaf = tree.children_left == -1
    feature = tree.feature
    if columns is not None:
        feature = np.asarray(columns)[np.where(leaf, 0, feature)]
    missing = getattr(tree, "missing_go_to_left", 0)
    threshold = tree.threshold
    sets = {}
    kinds = np.where(leaf, 0, getattr(tree, "split_kind", 0))
    if np.count_nonzero(kinds):
        sets = _category_sets(owner, tree, feature, kinds)
        threshold = np.where(kinds == 0, threshold, 0)
    return _nodes(leaf, tree.children_left, tree.children_right, feature, threshold, missing) | {
        "categories": sets,
        "cover": _numbers(tree.weighted_n_node_samples),
        "leaves": values[leaf].ravel().tolist(),
    }


def _members(model: Any) -> list[tuple[Any, Any]]:
    """Each tree with the columns that it was given, or None for all of them."""
    members = list(getattr(model, "estimators_", [model]))
    if not all("BaseDecisionTree" in _families(member) for member in members):
        raise ValueError(f"this {type(model).__name__} is made of other things than decision trees")
    if any(m is not model and getattr(m, "_preprocessor", None) is not None for m in members):
        raise ValueError(f"each tree of this {type(model).__name__} encodes categories its own way")
    columns = getattr(model, "estimators_features_", [None] * len(members))
    return list(zip(members, columns, strict=True))


def _averaged(model: Any) -> Json:
    members = _members(model)
    classes = getattr(model, "classes_", None)

    def values(member: Any) -> Any:
        value = member.tree_.value
        if classes is None:
            return value[:, :, 0]
        shares = value / np.maximum(value.sum(axis=2, keepdims=True), np.finfo(float).tiny)
        if isinstance(classes, list):
            return np.hstack([shares[:, k, : len(labels)] for k, labels in enumerate(classes)])
        # A bagged tree may have seen only some of the classes.
        spread = np.zeros((len(value), len(classes)))
        spread[:, slice(None) if member is model else member.classes_.astype(int)] = shares[:, 0]
        return spread

    trees = [_tree(model, m, values(m) / len(members), columns) for m, columns in members]
    result = {"trees": trees, "offsets": [0.0] * values(members[0][0]).shape[1]}
    if classes is None:
        return result
    if isinstance(classes, list):
        classes = [f"{k}:{_label(label)}" for k, labels in enumerate(classes) for label in labels]
    return result | {"unit": "probability", "output_names": list(map(_label, classes))}


def _boosted(model: Any, trees: list[Json], offsets: Any, factor: float = 1.0) -> Json:
    """Trees that come in rounds of one for each output."""
    width = len(offsets)
    trees = [tree | {"output": at % width} for at, tree in enumerate(trees)]
    result = {"trees": trees, "offsets": offsets.tolist(), "trees_per_round": width}
    if not hasattr(model, "classes_"):
        logged = model.loss in ("poisson", "gamma")
        return result | ({"link": "exp", "unit": "log_target"} if logged else {})
    if width == 1:
        return result | {
            "link": {"sigmoid": factor},
            "unit": "margin" if factor > 1 else "log_odds",
        }
    names = list(map(_label, model.classes_))
    return result | {"link": {"softmax": 1.0}, "unit": "margin", "output_names": names}


def _gradient_boosting(model: Any) -> Json:
    constant = {"DummyRegressor", "DummyClassifier"} & set(_families(model.init_))
    random = getattr(model.init_, "strategy", None) == "stratified"
    if model.init_ != "zero" and (not constant or random):
        raise ValueError("the init estimator is not a constant, so the model is not a sum of trees")
    offsets = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]
    rate = model.learning_rate
    trees = [_tree(model, m, rate * m.tree_.value[:, :, 0]) for m in model.estimators_.ravel()]
    return _boosted(model, trees, offsets, 2.0 if model.loss == "exponential" else 1.0)


def _histogram_boosting(model: Any) -> Json:
    if not isinstance(model.loss, str):
        raise ValueError("the link of a custom loss object is unknown; name the loss by a string")
    # The trees count columns with the categorical ones moved to the front.
    known = _categories(model)
    columns = np.array(sorted(range(model.n_features_in_), key=lambda column: column not in known))

    def tree(predictor: Any) -> Json:
        nodes = predictor.nodes
        bitsets = predictor.raw_left_cat_bitsets
        leaf = nodes["is_leaf"].astype(bool)
        splits = np.flatnonzero(nodes["is_categorical"].astype(bool) & ~leaf)
        tests = columns[nodes["feature_idx"]], nodes["num_threshold"], nodes["missing_go_to_left"]
        return _nodes(leaf, nodes["left"], nodes["right"], *tests) | {
            "categories": {str(n): _bits(bitsets[nodes["bitset_idx"][n]]) for n in splits},
            "cover": nodes["count"].tolist(),
            "leaves": nodes["value"][leaf].tolist(),
        }

    trees = [tree(predictor) for predictors in model._predictors for predictor in predictors]
    offsets = np.ravel(model._baseline_prediction)
    return _boosted(model, trees, offsets) | {"input": {"precision": "f64"}}


def _isolation_forest(model: Any) -> Json:
    def expected_path(n: Any) -> Any:
        long = 2 * (np.log(np.maximum(n - 1, 1)) + np.euler_gamma) - 2 * (n - 1) / np.maximum(n, 1)
        return np.where(n <= 2, n == 2, long)

    members = _members(model)
    trees = []
    for member, columns in members:
        tree = member.tree_
        lengths = tree.compute_node_depths() - 1 + expected_path(tree.n_node_samples)
        # A tree that was given every column saw them in their own order.
        columns = columns if len(columns) < model.n_features_in_ else None
        trees.append(_tree(model, member, lengths[:, None] / len(members), columns))
    link = {"isolation_score": float(expected_path(np.float64(model.max_samples_)))}
    # `predict` calls a row an outlier if its score is below this.
    decision = {"cutoffs": [float(model.offset_)], "version": 3}
    return {"trees": trees, "offsets": [0.0], "link": link, "unit": "path_length"} | decision


def _adaboost(model: Any) -> Json:
    if getattr(model, "algorithm", None) == "SAMME.R":
        raise ValueError('SAMME.R is not supported; fit with algorithm="SAMME"')
    if _release() < (1, 3, 1):
        raise ValueError("AdaBoost had another formula before scikit-learn 1.3.1; upgrade it")
    classes = model.classes_
    trees = []
    weights = model.estimator_weights_ / model.estimator_weights_.sum()
    for (member, _), weight in zip(_members(model), weights, strict=False):
        top = member.classes_[member.tree_.value[:, 0].argmax(axis=1)]
        votes = np.where(top[:, None] == classes, weight, -weight / (len(classes) - 1))
        trees.append(_tree(model, member, np.diff(votes) if len(classes) == 2 else votes))
    if len(classes) == 2:
        return {"trees": trees, "offsets": [0.0], "link": {"sigmoid": 1.0}, "unit": "log_odds"}
    link = {"softmax": 1 / (len(classes) - 1)}
    names = list(map(_label, classes))
    offsets = [0.0] * len(classes)
    return {
        "trees": trees,
        "offsets": offsets,
        "link": link,
        "unit": "margin",
        "output_names": names,
    }


def _weighted_median(_: Any) -> Json:
    raise ValueError("AdaBoostRegressor predicts a weighted median, which is not a sum of trees")


CONVERTERS = {
    "BaseDecisionTree": _averaged,
    "ForestClassifier": _averaged,
    "ForestRegressor": _averaged,
    "BaggingClassifier": _averaged,
    "BaggingRegressor": _averaged,
    "BaseGradientBoosting": _gradient_boosting,
    "BaseHistGradientBoosting": _histogram_boosting,
    "IsolationForest": _isolation_forest,
    "AdaBoostClassifier": _adaboost,
    "AdaBoostRegressor": _weighted_median,
}


# Boosters ---------------------------------------------------------------------------------------


class BoosterFile(NamedTuple):
    """A booster's own file, and what that leaves out."""

    data: bytes
    #: The rounds that its object predicts with, unless that is all of them.
    rounds: int | None = None
    missing: float | None = None


def booster_library(model: Any) -> str | None:
    packages = {cls.__module__.partition(".")[0] for cls in type(model).__mro__}
    return next((name for name in BOOSTERS if name in packages), None)


def booster_file(model: Any, is_binary: bool = False) -> BoosterFile:
    """The binary forms are quicker to write and to read, but a pipeline's file holds text."""
    library = booster_library(model)
    if library == "xgboost":
        return _xgboost_file(model, "ubj" if is_binary else "json")
    if library == "catboost":
        return _catboost_file(model, "cbm" if is_binary else "json")
    return _lightgbm_file(model)


def _xgboost_file(model: Any, form: str) -> BoosterFile:
    if not hasattr(model, "get_booster"):
        return BoosterFile(bytes(model.save_raw(form)), None, math.nan)
    booster = model.get_booster()
    best = booster.attr("best_iteration")
    missing = math.nan if model.missing is None else float(model.missing)
    rounds = None if best is None else int(best) + 1
    return BoosterFile(bytes(booster.save_raw(form)), rounds, missing)


def _lightgbm_file(model: Any) -> BoosterFile:
    is_wrapper = not hasattr(model, "model_to_string")
    if is_wrapper and hasattr(model, "classes_") and model.get_params().get("pred_early_stop"):
        raise ValueError(
            "with pred_early_stop, predict uses other trees for each row, which cannot be"
            " explained exactly; turn it off with set_params"
        )
    booster = model.booster_ if is_wrapper else model
    rounds = booster.best_iteration if booster.best_iteration > 0 else None
    return BoosterFile(booster.model_to_string(num_iteration=-1).encode(), rounds)


def _catboost_file(model: Any, form: str) -> BoosterFile:
    if not model.is_fitted():
        raise ValueError(f"this {type(model).__name__} has not been fitted")
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise ValueError("CatBoost's text and embedding features cannot be explained exactly")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        model.save_model(str(path), format=form)
        return BoosterFile(path.read_bytes())


# What a model can tell apart --------------------------------------------------------------------


class Splits(NamedTuple):
    """Where a model's splits divide its columns, in double precision."""

    #: For each split on a number its column, and the greatest number on its lower side.
    columns: Array
    levels: Array
    #: Such numbers in every column, around those that count as zero or as missing.
    everywhere: list[float]
    categorical: set[int]

    def by_column(self, width: int) -> list[Array]:
        order = np.argsort(self.columns, kind="stable")
        starts = np.searchsorted(self.columns[order], np.arange(1, width))
        runs = np.split(self.levels[order], starts)
        return [_increasing([run, self.everywhere]) for run in runs]


def _increasing(runs: list[Any]) -> Array:
    numbers = np.concatenate([[], *runs])
    return np.unique(numbers[np.isfinite(numbers)])


def _around(number: float) -> list[float]:
    """The two cuts that give a number a stretch of its own."""
    return [math.nextafter(number, -math.inf), float(number)]


def _at_most(numbers: Any, dtype: Any) -> Array:
    """The greatest numbers of a type that are at most these."""
    exact = np.asarray(numbers, np.float64)
    rounded = exact.astype(dtype)
    return np.where(rounded > exact, np.nextafter(rounded, dtype(-np.inf)), rounded)


def _before_rounding(levels: Any, dtype: Any = np.float32) -> Array:
    """The greatest doubles that are at most `levels` once they are rounded to `dtype`."""
    below = _at_most(levels, dtype)
    if dtype == np.float64:
        return below
    halfway = (below.astype(np.float64) + np.nextafter(below, dtype(np.inf))) / 2
    rounds_up = halfway.astype(dtype) > below
    greatest: Array = np.where(rounds_up, np.nextafter(halfway, -np.inf), halfway)
    return greatest


def _joined(trees: list[Json], field: str) -> Array:
    return np.array([value for tree in trees for value in tree[field]], np.float64)


def _sklearn_splits(model: Json) -> Splits:
    columns = _joined(model["trees"], "feature")
    levels = _joined(model["trees"], "threshold")[columns >= 0]
    if model["input"]["precision"] == "f32":
        levels = _before_rounding(levels)
    categorical = {int(at) for at, feature in model["features"].items() if "categories" in feature}
    return Splits(columns[columns >= 0], levels, [], categorical)


def _xgboost_splits(file: BoosterFile, is_sparse: bool) -> Splits:
    learner = json.loads(file.data)["learner"]
    booster = learner["gradient_booster"]
    trees = booster.get("gbtree", booster)["model"].get("trees", [])
    is_split = _joined(trees, "left_children") >= 0
    # It goes left below its threshold, not at it.
    thresholds = _joined(trees, "split_conditions")[is_split].astype(np.float32)
    levels = _before_rounding(np.nextafter(thresholds, np.float32(-np.inf)))
    missing = _before_rounding(_around(float(np.float32(file.missing or 0.0)))).tolist()
    kinds = learner.get("feature_types", [])
    categorical = {at for at, kind in enumerate(kinds) if kind == "c"}
    everywhere = missing + (_around(0.0) if is_sparse else [])
    return Splits(_joined(trees, "split_indices")[is_split], levels, everywhere, categorical)


def _lightgbm_splits(file: BoosterFile) -> Splits:
    def field(name: bytes) -> Array:
        lines = re.findall(rb"\n" + name + rb"=(.*)", file.data)
        return np.array(b" ".join(lines).split(), np.float64)

    columns = field(b"split_feature")
    declared = b"".join(re.findall(rb"\n\[categorical_feature: ([\d,]+)\]", file.data))
    tested = columns[field(b"decision_type") % 2 == 1].tolist()
    categorical = set(map(int, [*tested, *re.findall(rb"\d+", declared)]))
    zero = float(np.float32(1e-35))
    return Splits(columns, field(b"threshold"), [_around(-zero)[0], zero], categorical)


def _catboost_splits(file: BoosterFile) -> Splits:
    features = json.loads(file.data)["features_info"]
    columns: list[int] = []
    borders: list[float] = []
    for feature in features.get("float_features", []):
        borders += feature["borders"] or []
        columns += [feature["flat_feature_index"]] * len(feature["borders"] or [])
    categorical = {it["flat_feature_index"] for it in features.get("categorical_features", [])}
    return Splits(
        np.array(columns), _before_rounding(np.array(borders, np.float32)), [], categorical
    )


# Preprocessing steps ----------------------------------------------------------------------------
#
# No step's formula is copied. Each column is followed from its raw input to the model. The model's
# thresholds are then carried back through the real steps, which cuts the input into stretches that
# the model cannot tell apart, and one number of each stretch, or each label, is sent forward again.


class Shape(enum.Enum):
    """How an output of a step depends on its one input."""

    #: It is the input, unless that is missing.
    KEPT = enum.auto()
    #: It is the input, unless that is the step's marker for a missing value.
    MARKED = enum.auto()
    #: It only rises or only falls between two of the step's knots.
    MONOTONE = enum.auto()
    #: It is constant between them.
    BINNED = enum.auto()
    #: It has a value for each of the step's labels, and one for all others.
    ENCODED = enum.auto()
    #: It only says whether the input is missing.
    FLAG = enum.auto()


#: The cells of a raw input that the steps are asked about. Its labels or stretches come last.
MISSING, NONE, UNSEEN, FIRST = range(4)
#: Stands for a zero that a sparse matrix holds. Every library rounds it to 0, and not to missing.
HELD_ZERO = 5e-324


@dataclasses.dataclass(eq=False)
class Column:
    """One column on the way from a raw input to a model."""

    input: int
    parent: Column | None = None
    shape: Shape = Shape.KEPT
    #: Whether a model is given it, or anything that is made from it.
    is_used: bool = False
    #: The numbers just above which something further on can change.
    levels: list[Any] = dataclasses.field(default_factory=list)
    #: What it holds for the input's cells: the first value for all, but the others at `places`.
    values: Any = None
    places: Any = None
    #: For a raw column: which of its cells a step refuses, and where its stretches end.
    refused: Any = None
    cuts: Any = None
    #: For a raw column: the number that an imputer reads as a missing value.
    marker: float | None = None

    def lineage(self) -> list[Column]:
        """Itself and all that it is made from, with the raw column last."""
        return [self, *(self.parent.lineage() if self.parent else [])]

    def has_shapes(self, *shapes: Shape) -> bool:
        return all(column.shape in shapes for column in self.lineage())

    def spread(self, values: Array) -> Array:
        """For each cell of the input, the one of `values` that is in the place of its own."""
        cells = np.full(len(self.lineage()[-1].refused), values[0], values.dtype)
        cells[self.places] = values[1:]
        return cells

    def hold(self, cells: Array) -> None:
        """One-hot columns are nearly all zeros, and together would take the labels' square."""
        self.places = np.arange(len(cells)) if cells.dtype == object else np.flatnonzero(cells)
        is_whole = len(self.places) == len(cells)
        self.values = np.concatenate([cells[:1] if is_whole else [0.0], cells[self.places]])


class Table(NamedTuple):
    """What one step hands to the next."""

    columns: list[Column]
    #: Each column's type, as its library names it.
    dtypes: list[str]
    is_sparse: bool
    #: The library, if it is a frame.
    frame: str | None = None

    def pick(self, places: Any) -> Table:
        columns = [self.columns[at] for at in places]
        return self._replace(columns=columns, dtypes=[self.dtypes[at] for at in places])

    def row(self, cells: list[Any], names: Any) -> Any:
        """One row in this very form, to see in what types a step answers."""
        kinds = [_numpy_type(dtype) for dtype in self.dtypes]
        # A number's place may hold a label of the step's that is none.
        kinds = [it if _is_number(cell) else OBJECT for it, cell in zip(kinds, cells, strict=True)]
        if self.frame is None:
            row = np.array([cells], np.result_type(*set(kinds)))
            return sys.modules["scipy.sparse"].csr_matrix(row) if self.is_sparse else row
        library = sys.modules[self.frame]
        columns = {}
        for name, cell, kind, dtype in zip(names, cells, kinds, self.dtypes, strict=True):
            column = [cell] if kind == OBJECT else np.array([cell], kind)
            is_typed = self.frame == "pandas" and kind != OBJECT
            columns[name] = library.Series(column, dtype=dtype) if is_typed else column
        return library.DataFrame(columns)


def _is_number(value: Any) -> bool:
    return isinstance(value, NUMBERS) and abs(float(value)) < 2**53


def _cells(values: Any) -> Array:
    """Doubles if they are all numbers, and otherwise objects."""
    if getattr(values, "dtype", OBJECT).kind in "fiub":
        return np.asarray(values, np.float64)
    cells = np.fromiter(values, object, len(values))
    are_numbers = all(isinstance(cell, (float, np.floating)) or _is_number(cell) for cell in cells)
    return cells.astype(np.float64) if are_numbers else cells


class Step:
    """A fitted step, each of whose outputs depends on one of its inputs."""

    def __init__(
        self,
        transform: Callable[[Any], Any],
        given: Table,
        outputs: list[tuple[int, Shape]],
        knots: dict[int, Any] | None = None,
        labels: dict[int, list[Any]] | None = None,
    ) -> None:
        """`outputs` has each one's input and shape. `labels` are an encoder's, or a marker."""
        self.transform = transform
        self.inputs = given.columns
        self.takes_sparse = given.is_sparse
        self.labels = labels or {}
        self.knots = {at: [(knots or {}).get(at, [])] for at in range(len(self.inputs))}
        for at, known in self.labels.items():
            self.knots[at] += [_around(label) for label in known if _is_number(label)]
        for own in self.knots.values():
            own.append(_around(0.0) if self.takes_sparse else [])
        #: The type in which it is asked.
        self.dtype: Any = np.float64
        #: A value that it takes in each column, for when another column is asked about.
        self.filler: list[Any] = [1.0] * len(self.inputs)
        if any(shape is Shape.ENCODED for _, shape in outputs):
            for at, known in self.labels.items():
                self.filler[at] = known[0] if known else math.nan

        try:
            sample = self._sample(given)
        except Exception as error:  # Each library has its own errors.
            raise UnknownStepError(f"it fails on a row of plain values: {error}") from None
        if sample.shape[1] != len(outputs):
            raise UnknownStepError(f"it gives {sample.shape[1]} columns, not {len(outputs)}")
        self.sources = [source for source, _ in outputs]
        columns = [Column(self.inputs[at].input, self.inputs[at], shape) for at, shape in outputs]
        self.table = Table(columns, _type_names(sample), hasattr(sample, "tocsr"), _frame(sample))

    def _sample(self, given: Table) -> Any:
        if not any(map(_is_narrow, set(given.dtypes))):
            return self._call({})
        step = getattr(self.transform, "__self__", None)
        names = getattr(step, "feature_names_in_", None)
        if names is None:
            places = range(len(self.inputs))
            names = map(str, places) if given.frame == "polars" else places
        return self.transform(given.row(self.filler, names))

    def in_each_type(self) -> tuple[list[Step], Table]:
        """A copy for each type that it computes in, and its outputs, each from its own copy.

        A step computes in the type in which it answers. On a frame, that may differ by column.
        """
        shapes = [column.shape for column in self.table.columns]
        types = [_float_type(dtype) for dtype in self.table.dtypes]
        if Shape.ENCODED in shapes or set(shapes) == {Shape.FLAG}:
            types = [np.float64] * len(types)
        copies = {}
        for dtype in dict.fromkeys(types):
            copies[dtype] = own = copy.copy(self)
            own.dtype = dtype
            columns = [Column(it.input, it.parent, it.shape) for it in self.table.columns]
            own.table = self.table._replace(columns=columns)
        columns = [copies[dtype].table.columns[at] for at, dtype in enumerate(types)]
        return list(copies.values()), self.table._replace(columns=columns)

    def _call(self, cells: dict[int, Array]) -> Any:
        n_rows = max(map(len, cells.values()), default=1)
        if self.takes_sparse:
            return self.transform(self._sparse_rows(cells, n_rows))
        filler = _cells(self.filler)
        has_objects = any(values.dtype == object for values in (filler, *cells.values()))
        rows = np.empty((n_rows, len(filler)), object if has_objects else self.dtype, order="F")
        rows[:] = filler
        for at, values in cells.items():
            rows[: len(values), at] = values
        return self.transform(rows)

    def _sparse_rows(self, cells: dict[int, Array], n_rows: int) -> Any:
        held = {at: np.flatnonzero(values) for at, values in cells.items()}
        entries = np.concatenate([[], *(cells[at][rows] for at, rows in held.items())])
        rows = np.concatenate([[], *held.values()]).astype(int)
        columns = np.repeat(list(held), list(map(len, held.values()))).astype(int)
        shape = n_rows, len(self.inputs)
        return sys.modules["scipy.sparse"].csr_matrix((entries, (rows, columns)), shape, self.dtype)

    def ask(self, cells: dict[int, Array]) -> Callable[[int], Array]:
        """Sends some inputs' cells through the real step. Gives what fetches an output's."""
        result = self._call(cells)
        if hasattr(result, "tocsc"):
            result = result.tocsc().astype(np.float64)
        elif not hasattr(result, "iloc"):
            result = np.asarray(result)

        def fetch(output: int) -> Array:
            if hasattr(result, "indptr"):
                held = slice(*result.indptr[output : output + 2])
                column = np.zeros(result.shape[0])
                entries = result.data[held]
                column[result.indices[held]] = np.where(entries == 0, HELD_ZERO, entries)
            elif hasattr(result, "iloc"):
                column = result.iloc[:, output].to_numpy()
            else:
                column = result[:, output]
            return _cells(column[: len(cells[self.sources[output]])])

        return fetch

    def _takes(self, cells: dict[int, Array]) -> bool:
        try:
            self._call(cells)
        except Exception:  # Each library has its own errors for values that it does not take.
            return False
        return True

    def refusals(self, cells: dict[int, Array]) -> dict[int, Array]:
        """For each of some inputs, the cells that make the step raise an error. It halves them."""
        if self._takes(cells):
            return {at: np.zeros(len(values), bool) for at, values in cells.items()}
        items = list(cells.items())
        if len(items) > 1:
            middle = len(items) // 2
            return self.refusals(dict(items[:middle])) | self.refusals(dict(items[middle:]))
        [(at, values)] = items
        if len(values) == 1:
            return {at: np.ones(1, bool)}
        halves = np.array_split(values, 2)
        return {at: np.concatenate([self.refusals({at: half})[at] for half in halves])}

    def used_outputs(self) -> list[tuple[int, Column]]:
        return [(at, column) for at, column in enumerate(self.table.columns) if column.is_used]

    def carry_back(self, numbers: set[int]) -> None:
        """Turns its outputs' levels into its inputs', for the raw inputs that are `numbers`."""
        to_search = {}
        outputs = [(at, it) for at, it in self.used_outputs() if it.input in numbers]
        for output, column in outputs:
            source = self.inputs[self.sources[output]]
            if column.shape is Shape.MONOTONE:
                to_search[output] = _increasing(column.levels)
            elif column.shape in (Shape.KEPT, Shape.MARKED):
                source.levels += column.levels
        for at in {self.sources[output] for output, _ in outputs}:
            self._note_levels(at, _increasing(self.knots[at]))
        if to_search:
            # A monotone step has the same knots in every column.
            knots = _at_most(_increasing(self.knots[0]), self.dtype)
            lows = [-np.inf, *np.nextafter(knots, self.dtype(np.inf))]
            for low, high in zip(lows, [*knots, np.inf], strict=True):
                if low < high:
                    self._search(to_search, low, high)

    def _note_levels(self, at: int, levels: Array) -> None:
        """An input may be more precise than the step, as int16 is than the float32 it becomes."""
        self.inputs[at].levels.append(_before_rounding(levels, self.dtype))

    def _reach(self, inputs: list[int], low: float, high: float) -> dict[int, Array]:
        """For each input the widest part of a piece that it takes. A power may overflow."""
        reach: dict[int, Array] = {}
        for exponent in (0.95, 0.5, 0.25, 0.125, 0.06, 0.03):
            largest = float(np.finfo(self.dtype).max) ** exponent
            ends = np.clip([low, high], -largest, largest)
            if exponent < 0.95:
                ends = np.where(np.abs(ends) < 1 / largest, np.sign(ends) / largest, ends)
            asked = {at: ends for at in inputs if at not in reach}
            if not asked or self._takes(asked):
                return reach | asked
            # Finding which inputs overflow takes a call for each, so it waits until it matters.
            if largest < 1e30 or self.dtype != np.float64:
                reach |= {at: ends for at, it in self.refusals(asked).items() if not it.any()}
        return reach

    def _search(self, levels: dict[int, Array], low: float, high: float) -> None:
        """Halves its way through the floats to where each output passes each of its levels."""
        reach = self._reach([self.sources[output] for output in levels], low, high)
        if not reach:
            return
        at_ends = self.ask(reach)
        searches = {}
        for output, own in levels.items():
            if (at := self.sources[output]) in reach:
                first, last = at_ends(output)
                passed = own[(first <= own) != (last <= own)] if not np.isnan(first + last) else []
                if len(passed):
                    lows, highs = (np.full(len(passed), it) for it in _ranks(reach[at], self.dtype))
                    searches[output] = passed, first <= passed, lows, highs
        for _ in range(8 * np.dtype(self.dtype).itemsize if searches else 0):
            middles = {
                self.sources[output]: (lows >> 1) + (highs >> 1) + (lows & highs & 1)
                for output, (_, _, lows, highs) in searches.items()
            }
            fetch = self.ask({at: _floats(ranks, self.dtype) for at, ranks in middles.items()})
            for output, (passed, starts_below, lows, highs) in searches.items():
                is_before = (fetch(output) <= passed) == starts_below
                np.copyto(lows, middles[self.sources[output]], where=is_before)
                np.copyto(highs, middles[self.sources[output]], where=~is_before)
        for output, (_, _, lows, _) in searches.items():
            self._note_levels(self.sources[output], _floats(lows, self.dtype))

    def carry_forward(self) -> None:
        """Finds what its outputs hold for each cell of their raw inputs."""
        used = self.used_outputs()
        if not used:
            return
        cells = {at: self.inputs[at].values for at in {self.sources[output] for output, _ in used}}
        for at, is_refused in self.refusals(cells).items():
            if is_refused.any():
                self.inputs[at].lineage()[-1].refused |= self.inputs[at].spread(is_refused)
                taken = cells[at].astype(object)
                taken[is_refused] = self.filler[at]
                cells[at] = _cells(taken)
        fetch = self.ask(cells)
        for output, column in used:
            column.hold(self.inputs[self.sources[output]].spread(fetch(output)))


def _ranks(numbers: Array, dtype: Any) -> Array:
    """Integers that count the floats of a type in order."""
    magnitudes: Array = np.abs(numbers).astype(dtype).view(f"i{np.dtype(dtype).itemsize}")
    return np.where(numbers < 0, -magnitudes, magnitudes)


def _floats(ranks: Array, dtype: Any) -> Array:
    magnitudes: Array = np.abs(ranks).view(dtype).astype(np.float64)
    return np.where(ranks < 0, -magnitudes, magnitudes)


def _type_names(rows: Any) -> list[str]:
    if _frame(rows):
        return list(map(str, rows.dtypes))
    return [str(rows.dtype)] * rows.shape[-1]


def _frame(rows: Any) -> str | None:
    if not (hasattr(rows, "columns") and hasattr(rows, "dtypes")):
        return None
    return "pandas" if hasattr(rows, "iloc") else "polars"


@functools.lru_cache(maxsize=256)
def _numpy_type(name: str) -> Any:
    """A column's type among numpy's numbers, or else that of objects."""
    plain = name.lower().removesuffix("[pyarrow]")
    others = {"boolean": "bool", "halffloat": "float16", "float": "float32", "double": "float64"}
    plain = others.get(plain, plain)
    return np.dtype(plain) if re.fullmatch(r"bool|(float|u?int)(8|16|32|64)", plain) else OBJECT


def _float_type(name: str) -> Any:
    dtype = _numpy_type(name)
    return dtype.type if dtype.kind == "f" else np.float64


def _is_narrow(name: str) -> bool:
    """Whether a step may compute on such a column in less than double precision."""
    dtype = _numpy_type(name)
    return bool(dtype.itemsize < (8 if dtype.kind == "f" else 4))


class UnknownStepError(ValueError):
    """A step that does not fold into the splits."""


#: The functions whose shape is known, each with the number on whose two sides it is monotone.
MONOTONE_FUNCTIONS: dict[Any, float | None] = {
    np.log1p: -1.0,
    **dict.fromkeys([np.log, np.log2, np.log10, np.sqrt, np.abs, np.square, np.reciprocal], 0.0),
    **dict.fromkeys([np.exp, np.expm1, np.exp2, np.cbrt, np.arcsinh, np.arctan, np.tanh]),
    **dict.fromkeys([np.clip, np.negative, np.floor, np.ceil, np.rint, np.round, np.nan_to_num]),
}


def _monotone(transform: Callable[[Any], Any], given: Table, turn: float | None = None) -> Step:
    inputs = range(len(given.columns))
    knots = {} if turn is None else {at: _around(turn) for at in inputs}
    return Step(transform, given, [(at, Shape.MONOTONE) for at in inputs], knots)


def _scaler(step: Any, given: Table) -> Step:
    is_box_cox = getattr(step, "method", None) == "box-cox"
    return _monotone(step.transform, given, 0.0 if is_box_cox else None)


def _function(step: Any, given: Table) -> Step:
    function = step.func
    if isinstance(function, functools.partial) and not function.args:
        function = function.func
    if not any(function is known for known in MONOTONE_FUNCTIONS):
        name = getattr(function, "__name__", type(function).__name__)
        raise UnknownStepError(f"the shape of its function {name} cannot be known")

    def by_name(rows: Any) -> Any:
        return step.transform(sys.modules["pandas"].DataFrame(rows).set_axis(names, axis=1))

    # Its arguments may go by the names of a frame's columns, as bounds for each do.
    names = getattr(step, "feature_names_in_", None)
    has_names = names is not None and any(
        hasattr(it, "iloc") for it in (step.kw_args or {}).values()
    )
    found = _monotone(by_name if has_names else step.transform, given, MONOTONE_FUNCTIONS[function])
    has_integers = any(_numpy_type(it).kind in "iu" for it in found.table.dtypes)
    if has_integers and function in (np.square, np.reciprocal):
        raise UnknownStepError(f"{function.__name__} overflows on small integers; make them floats")
    return found


def _imputer(step: Any, given: Table) -> Step:
    marker = step.missing_values
    is_nan = not _known([marker])
    outputs = []
    if hasattr(step, "statistics_"):
        # A column that was empty in training has no statistic, and is left out.
        keeps_empty = getattr(step, "keep_empty_features", False)
        kept = [at for at, fill in enumerate(step.statistics_) if keeps_empty or fill == fill]
        outputs = [(at, Shape.KEPT if is_nan else Shape.MARKED) for at in kept]
    indicator = getattr(step, "indicator_", step)
    outputs += [(at, Shape.FLAG) for at in getattr(indicator, "features_", [])]
    if isinstance(marker, NUMBERS) and math.isfinite(marker):
        for column in given.columns:
            if column.has_shapes(Shape.KEPT, Shape.MARKED):
                column.lineage()[-1].marker = float(marker)
    markers = {} if is_nan else {at: [marker] for at in range(len(given.columns))}
    return Step(step.transform, given, outputs, labels=markers)


def _binarizer(step: Any, given: Table) -> Step:
    inputs = range(len(given.columns))
    knots = {at: [step.threshold, float(np.float32(step.threshold))] for at in inputs}
    return Step(step.transform, given, [(at, Shape.BINNED) for at in inputs], knots)


def _bins(step: Any, given: Table) -> Step:
    widths = [1] * len(step.n_bins_) if step.encode == "ordinal" else step.n_bins_
    outputs = [(at, Shape.BINNED) for at, width in enumerate(widths) for _ in range(width)]
    # A bin starts at its edge.
    knots = [np.nextafter(it[1:-1].astype(np.float64), -np.inf) for it in step.bin_edges_]
    if step.dtype == np.float32:
        knots = [_before_rounding(own) for own in knots]
    return Step(step.transform, given, outputs, dict(enumerate(knots)))


def _known(labels: Any) -> list[Any]:
    # Only NaN differs from itself, and pandas' NA will not say.
    return [it for it in labels if type(it).__name__ != "NAType" and it == it]


def _encoder(step: Any, given: Table) -> Step:
    labels = [_known(own) for own in step.categories_]
    widths = getattr(step, "_n_features_outs", None)
    if widths is None:
        is_multiclass = getattr(step, "target_type_", None) == "multiclass"
        widths = [len(step.classes_) if is_multiclass else 1] * len(labels)
    outputs = [(at, Shape.ENCODED) for at, width in enumerate(widths) for _ in range(width)]
    return Step(step.transform, given, outputs, labels=dict(enumerate(labels)))


def _category_encoder(step: Any, given: Table) -> Step:
    """One of the package category_encoders, which goes by the names of a frame's columns."""
    if getattr(step, "composite_members_", None):
        raise UnknownStepError("its composite columns mix several")
    mapping: Any = getattr(getattr(step, "ordinal_encoder", None) or step, "mapping", None)
    is_listed = mapping is not None and type(step).__name__ != "MultiHotEncoder"
    if not is_listed or callable(step.handle_unknown):
        raise UnknownStepError("it gives values to labels that it does not list")
    if isinstance(mapping, list):
        mapping = {entry["col"]: entry["mapping"] for entry in mapping}
    names = list(step.feature_names_in_)
    labels = {}
    for name in step.cols:
        own = mapping[name]
        merged = getattr(step, "min_group_lumping_", {}).get(name, {})
        labels[names.index(name)] = _known(
            [*(own if isinstance(own, dict) else own.index), *merged]
        )

    def transform(rows: Any) -> Any:
        if hasattr(rows, "iloc"):
            return step.transform(rows.set_axis(names, axis=1))
        pandas = sys.modules["pandas"]
        rows = np.asarray(rows)
        columns = map(_cells, rows.T) if rows.dtype == object else rows.T
        series = [pandas.Series(column, dtype=column.dtype) for column in columns]
        return step.transform(pandas.DataFrame(dict(zip(names, series, strict=True))))

    def varies_with(at: int, output: int) -> bool:
        row = [labels[other][0] if other in labels else 1.0 for other in range(len(names))]
        rows = np.array([row] * len(labels[at]), object)
        rows[:, at] = labels[at]
        return len(set(np.asarray(transform(rows))[:, output])) > 1

    def source_of(output: int, name: Any) -> tuple[int, Shape]:
        if name in names and name not in step.cols:
            return names.index(name), Shape.KEPT
        # An output is named after its input, but one name may start with another.
        alike = [at for at in labels if f"{name}_".startswith(f"{names[at]}_")] or list(labels)
        alike.sort(key=lambda at: -len(str(names[at])))
        varying = (at for at in alike if len(alike) == 1 or varies_with(at, output))
        return next(varying, alike[0]), Shape.ENCODED

    outputs = [source_of(*output) for output in enumerate(step.get_feature_names_out())]
    return Step(transform, given, outputs, labels=labels)


STEPS: dict[str, Callable[[Any, Table], Step]] = {
    **dict.fromkeys(SCALERS | {"PowerTransformer", "QuantileTransformer"}, _scaler),
    "FunctionTransformer": _function,
    "SimpleImputer": _imputer,
    "MissingIndicator": _imputer,
    "Binarizer": _binarizer,
    "KBinsDiscretizer": _bins,
    "_BaseEncoder": _encoder,
    "BaseEncoder": _category_encoder,
}


class Sensitivity(NamedTuple):
    """What, in the form of its rows, can change what a pipeline predicts."""

    narrow_floats: bool = False
    narrow_integers: bool = False
    sparsity: bool = False


class Form(NamedTuple):
    """How rows are given. Steps compute less precisely on narrow columns, and keep sparsity."""

    #: If any is narrow, the type of each column by its name or position.
    dtypes: tuple[tuple[Any, str], ...] = ()
    is_sparse: bool = False
    #: If any is narrow, the library of the frame.
    frame: str | None = None

    @classmethod
    def of(cls, rows: Any) -> Form:
        frame = _frame(rows)
        names = _type_names(rows) if frame or hasattr(rows, "dtype") else []
        if not any(map(_is_narrow, set(names))):
            return cls((), hasattr(rows, "tocsr"))
        keys = rows.columns if frame else range(len(names))
        names = [name if _numpy_type(name) != OBJECT else "object" for name in names]
        return cls(tuple(zip(keys, names, strict=True)), hasattr(rows, "tocsr"), frame)

    def as_far_as(self, matters: Sensitivity) -> Form:
        """Itself, without what changes nothing."""
        narrow = {_numpy_type(name).kind for _, name in self.dtypes if _is_narrow(name)}
        types_matter = matters.narrow_floats if "f" in narrow else matters.narrow_integers
        return (self if types_matter else Form())._replace(
            is_sparse=self.is_sparse and matters.sparsity
        )

    def dtypes_of(self, names: list[str] | None, width: int) -> list[str]:
        by_key = dict(self.dtypes)
        if names and any(name in by_key for name in names):
            return [by_key.get(name, "object") for name in names]
        in_order = [dtype for _, dtype in self.dtypes]
        return in_order if len(in_order) == width else ["float64"] * width


class Preprocessing:
    """All the steps between the raw inputs and the models of one fitted object."""

    def __init__(self, form: Form) -> None:
        self.form = form
        self.width = 0
        self.names: list[str] | None = None
        self.steps: list[Step] = []
        self.has_functions = False
        self._raw: list[Column] = []
        #: The labels of the raw inputs that are categories.
        self._labels: dict[int, list[Any]] = {}
        #: The columns that models are given, each with whether it is taken as a category.
        self._taken: list[tuple[Column, bool]] = []
        #: What gives the splits of each model that takes the raw inputs as they are.
        self._bare_models: list[Callable[[], Splits]] = []

    def raw_table(self, reader: Any) -> Table:
        """The raw inputs, as the first step to read them knows them."""
        if not hasattr(reader, "n_features_in_"):
            raise ValueError(f"this {type(reader).__name__} has not been fitted")
        names = list(getattr(reader, "feature_names_in_", []))
        if self.names is None and names and all(isinstance(name, str) for name in names):
            self.names = names
        self.width = int(reader.n_features_in_)
        dtypes = self.form.dtypes_of(self.names, self.width)
        columns = [Column(at) for at in range(self.width)]
        self._raw += columns
        return Table(columns, dtypes, self.form.is_sparse, self.form.frame)

    def follow(self, step: Any, given: Table | None) -> Table | None:
        """What a step hands on. None is the raw inputs as they are."""
        step = _unwrapped(step)[0]
        if isinstance(step, str) or step is None or hasattr(step, "fit_resample"):
            return given
        kinds = _families(step)
        if "FunctionTransformer" in kinds and step.func is None:
            return given
        if "Pipeline" in kinds:
            for _, inner in step.steps:
                given = self.follow(inner, given)
            return given
        if "FeatureUnion" in kinds:
            given = given or self.raw_table(step)
            parts = [(name, inner, given) for name, inner in step.transformer_list]
            return self._side_by_side(step, parts)
        if "ColumnTransformer" in kinds:
            given = given or self.raw_table(step)
            places = step._transformer_to_input_indices
            parts = [(name, it, given.pick(places[name])) for name, it, _ in step.transformers_]
            return self._side_by_side(step, parts)
        if "SelectorMixin" in kinds:
            picked = (given or self.raw_table(step)).pick(step.get_support(indices=True))
            return self._stacked(step, [picked], picked.is_sparse)
        read = next((STEPS[kind] for kind in kinds if kind in STEPS), None)
        self.has_functions |= read is _function
        try:
            if read is None:
                raise UnknownStepError("it mixes columns, or its shape cannot be known")
            return self._add(read(step, given or self.raw_table(step)))
        except UnknownStepError as error:
            raise UnknownStepError(f"{type(step).__name__}: {error}") from None

    def _add(self, step: Step) -> Table:
        copies, table = step.in_each_type()
        self.steps += copies
        return table

    def _side_by_side(self, owner: Any, parts: list[tuple[str, Any, Table]]) -> Table:
        tables = []
        for name, step, given in parts:
            if given.columns and not (isinstance(step, str) and step == "drop"):
                try:
                    table = self.follow(step, given) or given
                except UnknownStepError as error:
                    raise UnknownStepError(f"{name!r}, {error}") from None
                if (weight := (owner.transformer_weights or {}).get(name)) is not None:
                    table = self._add(_monotone(functools.partial(operator.mul, weight), table))
                tables.append(table)
        is_sparse = getattr(owner, "sparse_output_", any(table.is_sparse for table in tables))
        return self._stacked(owner, tables, is_sparse)

    def _stacked(self, owner: Any, tables: list[Table], is_sparse: bool) -> Table:
        """The columns of one array all take the widest of their types. Those of a frame do not."""
        columns = [column for table in tables for column in table.columns]
        default = sys.modules["sklearn"].get_config()["transform_output"]
        container = getattr(owner, "_sklearn_output_config", {}).get("transform", default)
        dtypes = [dtype for table in tables for dtype in table.dtypes]
        if container != "default":
            return Table(columns, dtypes, is_sparse, container)
        widest = np.result_type(bool, *map(_numpy_type, set(dtypes)))
        return Table(columns, [str(widest)] * len(dtypes), is_sparse)

    def hand_over(self, given: Table | None, width: int, splits: Callable[[], Splits]) -> Any:
        """Notes that a model takes a table. Gives what makes its "columns" once `finish` has run."""
        if given is None:
            self.width = self.width or width
            self._bare_models.append(splits)
            return None
        found = splits()
        levels = found.by_column(len(given.columns))
        for at, column in enumerate(given.columns):
            is_category = at in found.categorical
            shapes = [it.shape for it in column.lineage()]
            has_few_values = {Shape.BINNED, Shape.ENCODED, Shape.FLAG} & set(shapes)
            if is_category and Shape.MONOTONE in shapes and not has_few_values:
                raise UnknownStepError(f"the model takes column {at} as a category, after scaling")
            self._taken.append((column, is_category))
            column.levels.append([] if is_category else levels[at])
            for each in column.lineage():
                each.is_used = True
        return lambda: [
            self._describe(column, None if at in found.categorical else levels[at])
            for at, column in enumerate(given.columns)
        ]

    def finish(self) -> None:
        """Asks the steps about every label and stretch."""
        self._find_labels()
        numbers = set(range(self.width)) - set(self._labels)
        for step in reversed(self.steps):
            step.carry_back(numbers)
        dtypes = self.form.dtypes_of(self.names, self.width)
        for column in self._raw:
            if column.is_used:
                is_single = _float_type(dtypes[column.input]) == np.float32
                self._list_cells(column, np.float32 if is_single else np.float64)
        for step in self.steps:
            step.carry_forward()

    def _find_labels(self) -> None:
        """An input is a category if an encoder reads it, unless it is also read as a number."""
        unchanged = Shape.KEPT, Shape.MARKED
        encoded: dict[int, list[Any]] = {}
        markers: dict[int, list[Any]] = {}
        numbers: set[int] = set()
        for step in self.steps:
            uses = {(step.sources[at], it.shape): None for at, it in step.used_outputs()}
            for at, shape in uses:
                source = step.inputs[at]
                if source.has_shapes(*unchanged):
                    listed = encoded if shape is Shape.ENCODED else markers
                    listed.setdefault(source.input, []).extend(step.labels.get(at, []))
                    if shape in (Shape.MONOTONE, Shape.BINNED):
                        numbers.add(source.input)
        for column, is_category in self._taken:
            if not column.has_shapes(*unchanged):
                continue
            if not is_category:
                numbers.add(column.input)
            elif markers.get(column.input):
                encoded.setdefault(column.input, [])
        for splits in self._bare_models if encoded else ():
            numbers |= set(encoded) - splits().categorical
        for at, labels in encoded.items():
            if at not in numbers or not all(map(_is_number, labels)):
                known = list(dict.fromkeys(labels + markers.get(at, [])))
                self._labels[at] = sorted(known) if all(map(_is_number, known)) else known

    def _list_cells(self, raw: Column, dtype: Any) -> None:
        if (labels := self._labels.get(raw.input)) is None:
            cuts = _increasing([_at_most(_increasing(raw.levels), dtype)]).astype(dtype)
            lows = np.concatenate([[-np.inf], np.nextafter(cuts, dtype(np.inf))])
            # The number nearest to 1 stands for a stretch, since extreme ones may overflow.
            inside = np.clip(1.0, lows, np.concatenate([cuts, [np.inf]]))
            cells = np.concatenate([[np.nan] * FIRST, inside])
            raw.cuts = cuts.astype(np.float64)
        elif all(map(_is_number, labels)):
            cells = _cells([np.nan, np.nan, 2 * max(map(abs, labels), default=0) + 1, *labels])
        else:
            cells = _cells([np.nan, None, "an unseen label", *labels])
        raw.refused = np.zeros(len(cells), bool)
        raw.hold(cells)

    def _describe(self, column: Column, levels: Array | None) -> Json:
        """The table of a column that a model splits at `levels`, or takes as a category."""
        raw = column.lineage()[-1]
        cells = column.spread(column.values)

        def output(cell: Any) -> Any:
            return "refused" if raw.refused[cell] else _output(cells[cell])

        source = {"input": column.input, "missing": output(MISSING)}
        if column.input in self._labels:
            if column.has_shapes(Shape.KEPT, Shape.MARKED):
                codes = np.flatnonzero((cells != raw.spread(raw.values))[FIRST:])
            else:
                differs = np.ones(len(cells), bool) if cells.dtype == object else cells != 0
                codes = np.flatnonzero((differs | raw.refused)[FIRST:])
                source |= {"rest": 0, "unseen": output(UNSEEN)}
            return source | {
                "codes": codes.tolist(),
                "values": [output(FIRST + it) for it in codes],
            }
        if column.has_shapes(Shape.KEPT):
            return source
        stretches = cells[FIRST:]
        is_refused = raw.refused[FIRST:]
        if levels is not None:
            stretches = np.where(np.isnan(stretches), -1, np.searchsorted(levels, stretches))
        differs = (stretches[1:] != stretches[:-1]) | (is_refused[1:] != is_refused[:-1])
        starts = FIRST + np.flatnonzero(np.concatenate([[True], differs]))
        return source | {"cuts": raw.cuts[differs].tolist(), "values": list(map(output, starts))}

    def features(self) -> Json:
        """What the steps say of the raw inputs. The models' own categories are added on loading."""
        features: dict[int, Json] = {at: {} for at in range(self.width)}
        for at, dtype in enumerate(self.form.dtypes_of(self.names, self.width)):
            if _float_type(dtype) == np.float32:
                features[at]["precision"] = "f32"
        for at, labels in self._labels.items():
            features[at]["categories"] = _category_list(labels)
        for column, _ in self._taken:
            marker = column.lineage()[-1].marker
            if marker is not None and column.input not in self._labels:
                features[column.input]["missing_marker"] = marker
            if column.input in self._labels and None not in self._labels[column.input]:
                refused = column.lineage()[-1].refused
                cells = column.spread(column.values)
                missing, none = ((refused[it], _output(cells[it])) for it in (MISSING, NONE))
                if missing != none and not (refused[MISSING] and refused[NONE]):
                    features[column.input]["none_is_unseen"] = True
        if not self._bare_models:
            for at in set(features) - {column.input for column, _ in self._taken}:
                features[at] = {"dropped": True}
        return {str(at): feature for at, feature in features.items() if feature}


def _output(value: Any) -> Any:
    """What a step gives, as the file holds it."""
    if value is None or type(value).__name__ == "NAType":
        return "nan"
    if not isinstance(value, NUMBERS):
        return {"text": _label(value)}
    return float(value) if math.isfinite(value) else str(float(value))


# Wrappers ---------------------------------------------------------------------------------------

#: The wrappers that predict what one of their attributes does.
TRANSPARENT = {
    "BaseSearchCV": "best_estimator_",
    "FrozenEstimator": "estimator",
    "RANSACRegressor": "estimator_",
    "SelfTrainingClassifier": "estimator_",
}
#: For each function of the target its inverse, and that as links.
TARGET_FUNCTIONS: list[tuple[Any, Any, list[Any]]] = [
    (np.log, np.exp, ["exp"]),
    (np.log1p, np.expm1, ["exp_minus_one"]),
    (np.sqrt, np.square, ["square"]),
    (np.log2, np.exp2, [{"affine": [math.log(2), 0.0]}, "exp"]),
    (np.log10, functools.partial(np.power, 10.0), [{"affine": [math.log(10), 0.0]}, "exp"]),
]


def _unwrapped(estimator: Any, path: str = "") -> tuple[Any, str]:
    for kind in _families(estimator):
        if kind in TRANSPARENT:
            attribute = TRANSPARENT[kind]
            return _unwrapped(_fitted(estimator, attribute), f"{path}.{attribute}")
    return estimator, path


def _fitted(estimator: Any, attribute: str) -> Any:
    if not hasattr(estimator, attribute):
        refit = ", with refit=True" if hasattr(estimator, "refit") else ""
        raise ValueError(f"this {type(estimator).__name__} has not been fitted{refit}")
    return getattr(estimator, attribute)


class Place(NamedTuple):
    """Where an estimator stands in the whole."""

    #: What it is given; None is the raw inputs as they are.
    given: Table | None = None
    #: How the user gets at it.
    path: str = "model"
    #: Whether its decision_function is wanted, and not its probabilities.
    is_raw: bool = False

    def inside(self, path: str) -> Place:
        return self._replace(path=self.path + path)


class Description:
    """A fitted object as the parts of a model file."""

    def __init__(self, estimator: Any, form: Form) -> None:
        self._steps = Preprocessing(form)
        #: The library of each tree model so far.
        self._libraries: list[str] = []
        #: The classes that were met, from the outside in.
        self._classes: dict[str, None] = {}
        # Steps warn of the very values that they are asked about.
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            self._root = self._part(estimator, Place())
            self._steps.finish()

    def to_json(self) -> bytes:
        root = dict(self._root)
        library = "scikit-learn" if "sklearn" in sys.modules else ""
        origin = {"library": library, "objective": ", ".join(self._classes)}
        document = {
            "format": "treeshap-model",
            "version": 3,
            "origin": origin | {"version": _version() if library else ""},
            "width": {"exactly": self._steps.width},
            "feature_names": self._steps.names,
            "features": self._steps.features(),
            "threshold": root.pop("threshold", None),
            "pipeline": root,
        }
        return _dumps(document)

    def what_matters(self) -> Sensitivity:
        steps = self._steps.steps
        computes = any(
            it.shape is Shape.MONOTONE for step in steps for _, it in step.used_outputs()
        )
        # Scalers widen integers to doubles, unless they stand beside narrow floats.
        has_singles = any(step.table.dtypes[:1] == ["float32"] for step in steps)
        keeps_narrow = self._steps.has_functions or has_singles
        return Sensitivity(computes, computes and keeps_narrow, "xgboost" in self._libraries)

    def _part(self, estimator: Any, place: Place) -> Json:
        self._classes[type(estimator).__name__] = None
        estimator, path = _unwrapped(estimator, place.path)
        place = place._replace(path=path)
        self._classes[type(estimator).__name__] = None
        _check_unchanged(estimator)
        wrappers = {
            "Pipeline": self._pipeline,
            "RFE": self._elimination,
            "BaseThresholdClassifier": self._threshold,
            "CalibratedClassifierCV": self._calibration,
            "TransformedTargetRegressor": self._target,
            "_BaseVoting": self._vote,
            "_MultiOutputEstimator": self._multi_output,
            "OneVsRestClassifier": self._one_against_rest,
            "CVBooster": self._folds,
        }
        if not is_tree_model(estimator):
            wrappers["BaseBagging"] = self._bagging
        kinds = _families(estimator)
        return next((wrappers[it] for it in kinds if it in wrappers), self._model)(estimator, place)

    def _model(self, model: Any, place: Place) -> Json:
        library = booster_library(model)
        is_sparse = place.given.is_sparse if place.given else self._steps.form.is_sparse
        splits: Callable[[], Splits]
        part: Json
        if library is None:
            document = _tree_model(model)
            part = {"model": document}
            width = document["width"]["exactly"]
            if is_sparse:
                # scikit-learn's trees take missing values only in dense rows.
                document["features"] = {str(at): {"missing": "refused"} for at in range(width)}
            splits = functools.partial(_sklearn_splits, document)
        else:
            file = booster_file(model)
            missing = None if file.missing is None else _output(file.missing)
            part = {"file": file.data.decode(), "rounds": file.rounds, "missing": missing}
            width = _booster_width(model, library)
            splits = {
                "xgboost": functools.partial(_xgboost_splits, file, is_sparse),
                "lightgbm": functools.partial(_lightgbm_splits, file),
                "catboost": functools.partial(_catboost_splits, file),
            }[library]
        self._libraries.append(library or "sklearn")
        columns = self._steps.hand_over(place.given, width, splits)
        part |= {"columns": columns, "sparse": is_sparse, "raw": place.is_raw}
        # A classifier of several labels at once lists only 0 and 1.
        has_names = library and _class_names(model) not in ([], ["0", "1"])
        return part | _named_classes(model) if has_names else part

    def _member(self, estimator: Any, place: Place, is_binary: bool = False) -> Json:
        """A part whose own decision no longer counts, and of whose two classes only the second."""
        part = self._part(estimator, place)
        part.pop("threshold", None)
        return _followed(part, [], second_class=True) if is_binary else part

    def _pipeline(self, pipeline: Any, place: Place) -> Json:
        given = place.given
        for at, (name, step) in enumerate(pipeline.steps[:-1]):
            try:
                given = self._steps.follow(step, given)
            except UnknownStepError as error:
                raise ValueError(_way_round(pipeline, place.path, at, name, error)) from None
        return self._part(pipeline.steps[-1][1], place.inside("[-1]")._replace(given=given))

    def _elimination(self, selector: Any, place: Place) -> Json:
        inner = _fitted(selector, "estimator_")
        given = self._steps.follow(selector, place.given)
        return self._part(inner, place.inside(".estimator_")._replace(given=given))

    def _threshold(self, wrapper: Any, place: Place) -> Json:
        attribute = "estimator_" if hasattr(wrapper, "estimator_") else "estimator"
        inner = getattr(wrapper, attribute)
        part = self._part(inner, place.inside(f".{attribute}"))
        method = wrapper.response_method
        is_raw = method == "decision_function" or not hasattr(inner, "predict_proba")
        if hasattr(wrapper, "threshold"):
            positive = wrapper.pos_label
            value = (0.0 if is_raw else 0.5) if wrapper.threshold == "auto" else wrapper.threshold
        else:
            value = wrapper.best_threshold_
            positive = wrapper._curve_scorer._get_pos_label()
        is_first = positive is not None and positive == inner.classes_[0]
        threshold = {"value": float(value), "first_class": bool(is_first), "raw": is_raw}
        return part | {"threshold": threshold}

    def _calibration(self, wrapper: Any, place: Place) -> Json:
        members = []
        for at, fold in enumerate(_fitted(wrapper, "calibrated_classifiers_")):
            inner = fold.estimator
            _check_classes(wrapper, inner)
            # Before 1.10 a calibrator took the decision function wherever there was one.
            has_both = hasattr(inner, "decision_function") and _release() < (1, 10)
            is_raw = has_both or not hasattr(inner, "predict_proba")
            own = place.inside(f".calibrated_classifiers_[{at}].estimator")._replace(is_raw=is_raw)
            first = len(self._libraries)
            member = self._member(inner, own, _is_binary(wrapper))
            is_single = set(self._libraries[first:]) == {"xgboost"}
            members.append(_followed(member, _calibrator_links(fold, is_raw, is_single)))
        return _mean(members) | {"classes": _class_names(wrapper)}

    def _target(self, wrapper: Any, place: Place) -> Json:
        part = self._member(_fitted(wrapper, "regressor_"), place.inside(".regressor_"))
        return _followed(part, _inverse_links(wrapper.transformer_, place.path))

    def _vote(self, vote: Any, place: Place) -> Json:
        if getattr(vote, "voting", None) == "hard":
            raise ValueError(
                "a VotingClassifier with hard voting has no score to explain, only its members'"
                ' winning classes; use voting="soft", or explain each of its estimators_'
            )
        members = [
            self._member(inner, place.inside(f".estimators_[{at}]"), _is_binary(vote))
            for at, inner in enumerate(_fitted(vote, "estimators_"))
        ]
        return _mean(members, vote._weights_not_none) | _named_classes(vote)

    def _bagging(self, bag: Any, place: Place) -> Json:
        members = []
        for at, inner in enumerate(_fitted(bag, "estimators_")):
            _check_classes(bag, inner)
            given = (place.given or self._steps.raw_table(bag)).pick(bag.estimators_features_[at])
            own = place.inside(f".estimators_[{at}]")._replace(given=given)
            members.append(self._member(inner, own, _is_binary(bag)))
        return _mean(members) | _named_classes(bag)

    def _multi_output(self, wrapper: Any, place: Place) -> Json:
        members = [
            self._member(inner, place.inside(f".estimators_[{at}]")) | _named_classes(inner)
            for at, inner in enumerate(_fitted(wrapper, "estimators_"))
        ]
        return {"members": members}

    def _one_against_rest(self, wrapper: Any, place: Place) -> Json:
        members = [
            self._member(inner, place.inside(f".estimators_[{at}]"), is_binary=True)
            for at, inner in enumerate(_fitted(wrapper, "estimators_"))
        ]
        is_shared = len(members) > 1 and not wrapper.multilabel_ and not place.is_raw
        then = ["normalized"] if is_shared else []
        return {"members": members, "then": then, "classes": _class_names(wrapper)}

    def _folds(self, folds: Any, place: Place) -> Json:
        members = [
            self._member(booster, place.inside(f".boosters[{at}]"))
            for at, booster in enumerate(folds.boosters)
        ]
        return _mean(members)


def _way_round(pipeline: Any, path: str, at: int, name: str, error: Exception) -> str:
    """Why a step is refused, and how to explain what comes after the last such step."""
    end = at + 1
    for later in range(at + 1, len(pipeline.steps) - 1):
        try:
            Preprocessing(Form()).follow(pipeline.steps[later][1], None)
        except UnknownStepError:
            end = later + 1
    return (
        f"the raw columns cannot be explained exactly through the step {name!r} ({error})."
        " To explain the rest of its pipeline on that step's output:\n"
        f"    rows = {path}[:{end}].transform(X)\n"
        f"    TreeExplainer({path}[{end}:], rows).explain(rows)"
    )


def _booster_width(model: Any, library: str) -> int:
    if library == "catboost":
        return len(model.feature_names_)
    if library == "xgboost":
        return int((model.get_booster() if hasattr(model, "get_booster") else model).num_features())
    return int(getattr(model, "booster_", model).num_feature())


def _is_binary(estimator: Any) -> bool:
    return len(_class_names(estimator)) == 2


def _class_names(estimator: Any) -> list[str]:
    classes = getattr(estimator, "classes_", None)
    return list(map(_label, classes)) if isinstance(classes, np.ndarray) else []


def _named_classes(estimator: Any) -> Json:
    names = _class_names(estimator)
    return {"classes": names} if names else {}


def _check_classes(wrapper: Any, inner: Any) -> None:
    if len(_class_names(inner)) != len(_class_names(wrapper)):
        raise ValueError(
            f"a member of this {type(wrapper).__name__} saw only some of the classes; fit it on"
            " samples that have them all"
        )


def _followed(part: Json, links: list[Any], second_class: bool = False) -> Json:
    """The part, and after its own links these."""
    return {"members": [part], "second_class": second_class, "then": links}


def _mean(members: list[Json], weights: Any = None) -> Json:
    if len(members) == 1:
        return members[0]
    shares = np.ones(len(members)) if weights is None else np.array(weights, np.float64)
    return {"members": members, "then": [{"mean": (shares / shares.sum()).tolist()}]}


def _for_each_output(links: list[Any]) -> Any:
    return links[0] if len(links) == 1 else {"parts": [[1, link] for link in links]}


def _calibrator_links(fold: Any, is_raw: bool, is_single: bool) -> list[Any]:
    """From what a fold's estimator gives to its calibrated probabilities."""
    is_binary = len(fold.classes) == 2
    method = getattr(fold, "method", "sigmoid")
    is_recent = _release() >= (1, 10)
    links: list[Any] = []
    if not is_raw and (method == "temperature" or (method == "sigmoid" and is_recent)):
        least = float(np.finfo(np.float32 if is_single else np.float64).eps) if is_recent else 1e-12
        is_odds = is_binary or method == "sigmoid"
        links += [{"clamped": [least, 1 - least]}, "log_odds" if is_odds else "log"]
    if method == "temperature":
        factor = float(fold.calibrators[0].beta_)
        # One decision value d stands for the two classes' -d and d.
        binary = {"sigmoid": 2 * factor if is_raw else factor}
        return [*links, binary if is_binary else {"softmax": factor}]
    if method == "sigmoid":
        lines = [{"affine": [-float(it.a_), -float(it.b_)]} for it in fold.calibrators]
        links += [_for_each_output(lines), {"sigmoid": 1.0}]
    elif method == "isotonic":
        points = [np.column_stack([it.X_thresholds_, it.y_thresholds_]) for it in fold.calibrators]
        links.append(_for_each_output([{"isotonic": own.tolist()} for own in points]))
    else:
        raise ValueError(f"the calibration method {method!r} is not known")
    return links if is_binary else [*links, "normalized"]


def _inverse_links(step: Any, path: str) -> list[Any]:
    """From a regressor's outputs back through a transformer of its target."""
    kinds = set(_families(step))
    if "Pipeline" in kinds:
        return [link for _, inner in step.steps[::-1] for link in _inverse_links(inner, path)]
    if kinds & SCALERS:
        far = 2.0**60
        at_zero, at_far = step.inverse_transform(np.outer([0, far], np.ones(step.n_features_in_)))
        lines = np.column_stack([(at_far - at_zero) / far, at_zero]).tolist()
        return [_for_each_output([{"affine": line} for line in lines])]
    if "FunctionTransformer" in kinds:
        if step.inverse_func is None:
            return []
        probe = np.outer(np.linspace(-20, 20, 81), np.ones(getattr(step, "n_features_in_", 1)))
        for function, inverse, links in TARGET_FUNCTIONS:
            is_named = step.func is function or step.inverse_func is inverse
            if is_named and np.allclose(
                step.inverse_transform(probe), inverse(probe), 1e-12, 1e-14
            ):
                return links
    raise ValueError(
        f"the inverse of this {type(step).__name__} on the target is not a known link, as that of a"
        f" logarithm, a square root or a scaler is; explain {path}.regressor_, which predicts the"
        " transformed target"
    )


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit("usage: python sklearn_export.py YOUR_OWN_MODEL.pkl OUTPUT.json[.gz] [ROWS.pkl]")
    import joblib  # Comes with scikit-learn, and reads plain pickles too.

    if Path(sys.argv[2]).resolve() in [Path(it).resolve() for it in sys.argv[1::2]]:
        sys.exit("error: the output is also the input, and would replace it")
    try:
        export(joblib.load(sys.argv[1]), sys.argv[2], *map(joblib.load, sys.argv[3:]))
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
