"""Spark ML's decision trees, random forests and gradient-boosted trees, which live in a JVM."""

from __future__ import annotations

import json
import sys
from typing import Any

import numpy as np

from ..sklearn_export import Array, BoosterFile, Json, _nodes, _numbers
from .adapter import Adapter, class_names

BOOSTED = {"pyspark.GBTClassificationModel", "pyspark.GBTRegressionModel"}
FORESTS = {"pyspark.RandomForestClassificationModel", "pyspark.RandomForestRegressionModel"}
TREES = {"pyspark.DecisionTreeClassificationModel", "pyspark.DecisionTreeRegressionModel"}


class SparkML(Adapter):
    """Any stage of `pyspark.ml`. It reads the tree models, and tells the others what to pass."""

    library = "Spark ML"
    package = "pyspark"
    other_methods = ("predictRaw", "predictProbability", "transform", "_transform")

    def __init__(self, fitted: Any) -> None:
        super().__init__(fitted)
        self._kinds = class_names(fitted)
        self._is_classifier = hasattr(fitted, "predictProbability")
        self.method = "predictProbability" if self._is_classifier else "predict"

    def check_unchanged(self) -> None:
        self._check_kind()
        super().check_unchanged()

    def _check_kind(self) -> None:
        if "pyspark.PipelineModel" in self._kinds:
            raise ValueError(
                "the stages of a Spark PipelineModel are not folded into its trees; pass the stage"
                " that holds them, such as model.stages[-1], and explain the vectors that it is"
                " given: PipelineModel(model.stages[:-1]).transform(frame)"
            )
        if hasattr(self.fitted, "bestModel"):
            raise ValueError(f"this {self.name} holds the model that it chose; pass its bestModel")
        if "pyspark.Estimator" in self._kinds:
            raise ValueError(f"a {self.name} holds no trees; pass the model that its fit returns")
        if not self._kinds & (BOOSTED | FORESTS | TREES):
            raise ValueError(
                f"a {self.name} cannot be read. Of Spark ML's models, decision trees, random"
                " forests and gradient-boosted trees can; if it holds such models, pass one of them"
            )
        if "py4j.JavaObject" not in class_names(self.fitted._java_obj):
            raise ValueError(
                f"Spark Connect does not hand over the nodes of a {self.name}; save the model, and"
                " load it in a classic session, which may be a local one"
            )

    def file(self) -> BoosterFile:
        model = self.fitted
        members = [model._java_obj] if self._kinds & TREES else list(model._java_obj.trees())
        is_boosted = bool(self._kinds & BOOSTED)
        weights = model.treeWeights if is_boosted else [1 / len(members)] * len(members)
        gives_shares = self._is_classifier and not is_boosted

        features: Json = {}
        trees = []
        for nodes, weight in zip(_nodes_of(members), weights, strict=True):
            # A classifier's statistics are its classes' weights. A regressor's start with theirs.
            statistics = np.array([node["impurityStats"] for node in nodes], np.float64)
            cover = statistics.sum(axis=1) if gives_shares else statistics[:, 0]
            is_leaf = np.array([node["leftChild"] < 0 for node in nodes])
            if gives_shares:
                leaves = self._shares(statistics[is_leaf])
            else:
                leaves = np.array([node["prediction"] for node in nodes], np.float64)[is_leaf]
            numbers = {"cover": _numbers(cover), "leaves": _numbers(weight * leaves.ravel())}
            trees.append(_splits(nodes, is_leaf, features) | numbers)

        fields: Json = {"features": features, "trees": trees, "offsets": [0.0]}
        if is_boosted:
            fields["trees_per_round"] = 1
        if gives_shares:
            names = [str(label) for label in range(model.numClasses)]
            fields |= {"unit": "probability", "output_names": names, "offsets": [0.0] * len(names)}
        elif self._is_classifier:
            fields |= {"unit": "margin", "link": {"sigmoid": 2.0}}
        return self.model_file(model.numFeatures, fields)

    def _shares(self, weights: Array) -> Array:
        totals = weights.sum(axis=1, keepdims=True)
        if not totals.all():
            raise ValueError(
                f"a leaf of this {self.name} has no training weight, so Spark leaves its tree out"
                " of the mean, which is not read; fit it on more rows, or without zero weights"
            )
        shares: Array = weights / totals
        return shares

    def predict(self, rows: Array) -> Any:
        dense = sys.modules["pyspark.ml.linalg"].Vectors.dense
        answers = [getattr(self.fitted, self.method)(dense(row)) for row in rows]
        return np.array([it.toArray() for it in answers] if self._is_classifier else answers)


def _nodes_of(members: list[Any]) -> list[list[Json]]:
    """Each tree's nodes as Spark saves them, which numbers them from the root.

    The JVM writes a whole tree as JSON. Asking it for each node's fields would take a round trip
    for every number.
    """
    jvm = sys.modules["pyspark"].SparkContext._jvm
    jackson = jvm.com.fasterxml.jackson
    accessors = jackson.annotation.PropertyAccessor
    visibility = getattr(jackson.annotation, "JsonAutoDetect$Visibility")
    writer = jackson.databind.ObjectMapper()
    writer.setVisibility(accessors.ALL, visibility.NONE)
    writer.setVisibility(accessors.FIELD, visibility.ANY)
    companion = getattr(jvm.org.apache.spark.ml.tree, "DecisionTreeModelReadWrite$NodeData$")
    build = getattr(companion, "MODULE$").build
    as_list = jvm.scala.collection.JavaConverters.seqAsJavaList
    trees = []
    for member in members:
        nodes = as_list(build(member.rootNode(), 0)._1())
        trees.append(sorted(json.loads(writer.writeValueAsString(nodes)), key=lambda it: it["id"]))
    return trees


def _splits(nodes: list[Json], is_leaf: Array, features: Json) -> Json:
    """A tree without its numbers. Adds the categorical features that it meets to `features`."""
    thresholds = np.zeros(len(nodes))
    missing_left = np.zeros(len(nodes), int)
    sets = {}
    for at in np.flatnonzero(~is_leaf):
        split = nodes[at]["split"]
        values = split["leftCategoriesOrThreshold"]
        n_categories = split["numCategories"]
        if n_categories < 0:
            thresholds[at] = float(values[0])
            continue
        sets[str(at)] = sorted(map(int, values))
        # Spark looks a value up in the smaller set, so whatever is no category joins the larger.
        missing_left[at] = len(values) > n_categories // 2
        known = {"numbers": list(range(n_categories))}
        features[str(split["featureIndex"])] = {"categories": known}
    left = np.array([node["leftChild"] for node in nodes])
    right = np.array([node["rightChild"] for node in nodes])
    columns = np.array([node["split"]["featureIndex"] for node in nodes])
    return _nodes(is_leaf, left, right, columns, thresholds, missing_left) | {"categories": sets}
