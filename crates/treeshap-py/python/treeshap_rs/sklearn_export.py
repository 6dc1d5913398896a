"""Writes a fitted scikit-learn tree model in treeshap's model format.

This file stands alone and needs only numpy, so it can be copied into a training job:

    from sklearn_export import export
    export(model, "model.json")  # or "model.json.gz"

or run on a model that you pickled yourself: `python sklearn_export.py model.pkl model.json`.
"""

from __future__ import annotations

import gzip
import itertools
import json
import math
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np

Json = dict[str, Any]
NUMBERS = (int, float, np.number, np.bool_)
#: A subclass that replaces one of these may predict something other than its trees do.
PREDICTING = {"predict", "predict_proba", "decision_function", "score_samples", "_raw_predict"}


def export(estimator: Any, path: str | os.PathLike[str]) -> None:
    """Write `estimator` to `path`, gzipped if the name ends in `.gz`."""
    data = to_json(estimator)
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


def to_json(estimator: Any) -> bytes:
    """The contents of the model file. Raises ValueError for what is not exactly a sum of trees."""
    convert = next((CONVERTERS[name] for name in _families(estimator) if name in CONVERTERS), None)
    if changed := _changed_methods(estimator):
        raise ValueError(
            f"{type(estimator).__name__} has its own {changed[0]}, so its trees may not be what it"
            " predicts; pass the scikit-learn model that it is made from"
        )
    if convert is None:
        raise ValueError(
            f"{type(estimator).__name__} is not a sum of trees that can be exported: use a decision"
            " tree, a forest, gradient boosting, bagged trees, IsolationForest or"
            " AdaBoostClassifier. For a Pipeline, pass its last step and the transformed data."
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
        model["version"] = 2
    return json.dumps(model, separators=(",", ":"), allow_nan=False).encode()


def _version() -> str:
    return str(sys.modules["sklearn"].__version__)


def _families(estimator: Any) -> list[str]:
    """Its scikit-learn classes. Other packages' subclasses count only if they predict alike."""
    own = [c.__name__ for c in type(estimator).__mro__ if c.__module__.startswith("sklearn.")]
    return [] if _changed_methods(estimator) else own


def _changed_methods(estimator: Any) -> list[str]:
    """The ways to predict that another package's subclass of a tree model has replaced."""
    classes = type(estimator).__mro__
    if not any(c.__name__ in CONVERTERS for c in classes):
        return []
    added = itertools.takewhile(lambda c: not c.__module__.startswith("sklearn."), classes)
    return sorted(PREDICTING & {name for c in added for name in vars(c)})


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
        if all(isinstance(x, NUMBERS) and abs(float(x)) < 2**53 for x in known):
            categories: Json = {"numbers": [float(x) for x in known]}
        else:
            categories = {"labels": {"labels": list(map(_typed_label, known)), "unseen": "missing"}}
        features.setdefault(str(column), {})["categories"] = categories
    return features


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
    members, classes = _members(model), getattr(model, "classes_", None)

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
        nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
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

    members, trees = _members(model), []
    for member, columns in members:
        tree = member.tree_
        lengths = tree.compute_node_depths() - 1 + expected_path(tree.n_node_samples)
        # A tree that was given every column saw them in their own order.
        columns = columns if len(columns) < model.n_features_in_ else None
        trees.append(_tree(model, member, lengths[:, None] / len(members), columns))
    link = {"isolation_score": float(expected_path(np.float64(model.max_samples_)))}
    return {"trees": trees, "offsets": [0.0], "link": link, "unit": "path_length"}


def _adaboost(model: Any) -> Json:
    if getattr(model, "algorithm", None) == "SAMME.R":
        raise ValueError('SAMME.R is not supported; fit with algorithm="SAMME"')
    if tuple(map(int, re.findall(r"\d+", _version())[:3])) < (1, 3, 1):
        raise ValueError("AdaBoost had another formula before scikit-learn 1.3.1; upgrade it")
    classes, trees = model.classes_, []
    weights = model.estimator_weights_ / model.estimator_weights_.sum()
    for (member, _), weight in zip(_members(model), weights, strict=False):
        top = member.classes_[member.tree_.value[:, 0].argmax(axis=1)]
        votes = np.where(top[:, None] == classes, weight, -weight / (len(classes) - 1))
        trees.append(_tree(model, member, np.diff(votes) if len(classes) == 2 else votes))
    if len(classes) == 2:
        return {"trees": trees, "offsets": [0.0], "link": {"sigmoid": 1.0}, "unit": "log_odds"}
    link, names = {"softmax": 1 / (len(classes) - 1)}, list(map(_label, classes))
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

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: python sklearn_export.py YOUR_OWN_MODEL.pkl OUTPUT.json[.gz]")
    import joblib  # Comes with scikit-learn, and reads plain pickles too.

    if Path(sys.argv[1]).resolve() == Path(sys.argv[2]).resolve():
        sys.exit("error: the output is also the input, and would replace it")
    try:
        export(joblib.load(sys.argv[1]), sys.argv[2])
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
