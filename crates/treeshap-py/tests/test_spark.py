"""Real PySpark, classic and under Spark Connect, in local mode on the loopback interface."""

import os
import sys

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost.spark
from helpers import classes, shapley, table
from numpy.testing import assert_allclose
from pyspark.ml import Pipeline, classification, regression
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession
from treeshap_rs import TreeExplainer
from treeshap_rs.spark import explain

X, Y = table(missing=True, categories=True)


@pytest.fixture(scope="module", params=["connect", "classic"])
def frame(request):
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "64",
        "spark.sql.shuffle.partitions": "2",
    }
    builder = SparkSession.builder.config(map=settings)
    is_connect = request.param == "connect"
    spark = (builder.remote if is_connect else builder.master)("local[2]").getOrCreate()
    assert ("connect" in type(spark).__module__) == is_connect
    yield spark.createDataFrame(
        X.astype({"d": str}).assign(key=range(len(X)))[["key", *"dcba"]]
    ).repartition(3)
    spark.stop()


def test_one_output_keeps_the_other_columns(frame):
    model = lgb.LGBMRegressor(n_estimators=8, verbose=-1, min_data_per_group=5).fit(X, Y)
    result = explain(TreeExplainer(model), frame)
    assert result.columns == [*frame.columns, "base_value", "shap_values"]
    rows = sorted(result.collect())
    assert_allclose(
        [[*row.shap_values, row.base_value] for row in rows],
        model.predict(X, pred_contrib=True),
        atol=1e-9,
    )


def test_several_outputs_nest(frame):
    model = lgb.LGBMClassifier(n_estimators=4, verbose=-1).fit(X, classes(Y, 3))
    rows = sorted(explain(TreeExplainer(model, X[:20]), frame).collect())
    totals = [np.sum(row.shap_values, axis=0) + row.base_value for row in rows]
    assert_allclose(totals, model.predict(X, raw_score=True), atol=1e-9)


def test_a_missing_column_fails_before_any_task_runs(frame):
    model = lgb.LGBMRegressor(n_estimators=2, verbose=-1).fit(X, Y)
    with pytest.raises(ValueError, match='no column is named "a"'):
        explain(TreeExplainer(model), frame.drop("a"))


def test_names_may_have_dots_and_any_letter_case(frame):
    model = lgb.LGBMRegressor(n_estimators=8, verbose=-1, min_data_per_group=5).fit(X, Y)
    result = explain(TreeExplainer(model), frame.toDF("row.key", *"DCBA"), list("abcd"))
    assert result.columns[:2] == ["row.key", "D"]
    wanted = model.predict(X, pred_contrib=True)[:, :-1]
    assert_allclose([row.shap_values for row in sorted(result.collect())], wanted, atol=1e-9)


def test_a_vector_column_holds_the_features(frame):
    numbers = X[["a", "c"]].to_numpy()
    model = lgb.LGBMRegressor(n_estimators=8, verbose=-1).fit(numbers, Y)
    vectors = [(key, Vectors.dense(row)) for key, row in enumerate(numbers)]
    assembled = frame.sparkSession.createDataFrame(vectors, ["key", "features"])
    rows = sorted(explain(TreeExplainer(model), assembled, "features").collect())
    wanted = model.predict(numbers, pred_contrib=True)[:, :-1]
    assert_allclose([row.shap_values for row in rows], wanted, atol=1e-9)


# Spark's own models -----------------------------------------------------------------------------

NUMBERS = X.assign(b=X.b.fillna(0), d=X.d.cat.codes.astype(float))
#: A missing number, and what is none of the five categories.
ODD_ROWS = pd.concat([NUMBERS[:6].assign(d=it) for it in (7, 1.5, -1, np.nan)]).assign(b=np.nan)


def training(frame, label):
    """Features in columns and in a vector, whose last entry Spark takes as a category."""
    plain = frame.sparkSession.createDataFrame(NUMBERS.assign(label=label.astype(float)))
    nominal = {"ml_attr": {"type": "nominal", "num_vals": 5}}
    marked = plain.repartition(1).withMetadata("d", nominal)
    return VectorAssembler(inputCols=list("abcd"), outputCol="features").transform(marked)


@pytest.fixture
def classic(frame):
    if "connect" in type(frame).__module__:
        pytest.skip("Spark's own models are read in a classic session")
    return frame


def own_predictions(model, rows):
    """Each row's probabilities or prediction, with the margin for boosted classifiers."""
    vectors = [Vectors.dense(row) for row in np.asarray(rows)]
    if isinstance(model, classification.GBTClassificationModel):
        return np.array([model.predictRaw(it)[1] for it in vectors])
    if hasattr(model, "predictProbability"):
        return np.array([model.predictProbability(it).toArray() for it in vectors])
    return np.array([model.predict(it) for it in vectors])


@pytest.mark.parametrize(
    ("kind", "options", "label"),
    [
        (regression.DecisionTreeRegressor, {}, Y),
        (regression.RandomForestRegressor, {"numTrees": 4}, Y),
        (regression.GBTRegressor, {"maxIter": 3}, Y),
        (classification.DecisionTreeClassifier, {}, classes(Y, 2)),
        (classification.RandomForestClassifier, {"numTrees": 4}, classes(Y, 3)),
        (classification.GBTClassifier, {"maxIter": 3}, classes(Y, 2)),
    ],
)
def test_a_spark_model_is_explained_as_it_predicts(classic, kind, options, label):
    model = kind(maxDepth=4, seed=0, **options).fit(training(classic, label))
    assert " in {" in model.toDebugString
    rows = pd.concat([NUMBERS[:30], ODD_ROWS])
    explained = TreeExplainer(model).explain(rows)
    totals = explained.values.sum(axis=1) + explained.base_values
    assert_allclose(totals, own_predictions(model, rows), atol=1e-9)
    wanted = shapley(lambda some: own_predictions(model, some), NUMBERS[9:10], NUMBERS[:3])
    values = TreeExplainer(model, NUMBERS[:3]).shap_values(NUMBERS[9:10])[0]
    assert_allclose(values, wanted, atol=1e-9)


def test_a_spark_tree_has_the_mean_of_its_training_rows_as_its_base(classic):
    model = regression.DecisionTreeRegressor(maxDepth=3).fit(training(classic, Y))
    assert_allclose(TreeExplainer(model).expected_value, [Y.mean()])
    rows = explain(
        TreeExplainer(model), model.transform(training(classic, Y)), "features"
    ).collect()
    totals = [sum(row.shap_values) + row.base_value for row in rows]
    assert_allclose(totals, [row.prediction for row in rows])


def test_a_spark_model_that_predicts_something_else_is_refused(classic, monkeypatch):
    model = regression.DecisionTreeRegressor(maxDepth=2).fit(training(classic, Y))
    monkeypatch.setattr(type(model), "predict", lambda self, vector: 0.0)
    with pytest.raises(ValueError, match="does not predict what its trees do: predict gives 0"):
        TreeExplainer(model)


def test_other_spark_stages_are_refused_with_the_way_out(classic):
    tree = regression.DecisionTreeRegressor(maxDepth=2)
    pipeline = Pipeline(stages=[tree]).fit(training(classic, Y))
    with pytest.raises(ValueError, match=r"model\.stages\[-1\]"):
        TreeExplainer(pipeline)
    with pytest.raises(ValueError, match="that its fit returns"):
        TreeExplainer(tree)
    with pytest.raises(ValueError, match="VectorAssembler cannot be read"):
        TreeExplainer(VectorAssembler())


def test_a_model_under_spark_connect_is_refused_with_the_way_out(frame):
    if "connect" not in type(frame).__module__:
        pytest.skip("a classic session hands over the nodes")
    model = regression.DecisionTreeRegressor(maxDepth=2).fit(training(frame, Y))
    with pytest.raises(ValueError, match="load it in a classic session"):
        TreeExplainer(model)


@pytest.mark.parametrize(
    ("n_classes", "features"), [(None, "features"), (2, "features"), (3, list("dcba"))]
)
def test_a_model_of_xgboost_spark_is_explained_as_it_transforms(classic, n_classes, features):
    kind = xgboost.spark.SparkXGBClassifier if n_classes else xgboost.spark.SparkXGBRegressor
    loopback = xgboost.collective.Config(tracker_host_ip="127.0.0.1")
    estimator = kind(features_col=features, n_estimators=4, max_depth=3, missing=0.0)
    data = training(classic, classes(Y, n_classes) if n_classes else Y)
    model = estimator.set_coll_cfg(loopback).fit(data)
    model.set(model.iteration_range, (0, 3))
    column = "rawPrediction" if n_classes else "prediction"

    def margins(rows):
        plain = classic.sparkSession.createDataFrame(rows).coalesce(1)
        given = VectorAssembler(inputCols=list("abcd"), outputCol="features").transform(plain)
        found = np.array([row[column] for row in model.transform(given).collect()])
        return found[:, 1] if n_classes == 2 else found

    explained = TreeExplainer(model, NUMBERS[:3]).explain(NUMBERS)
    assert_allclose(explained.predictions, margins(NUMBERS), atol=1e-4)
    in_order = NUMBERS if features == "features" else NUMBERS[features]
    assert_allclose(explained.values[9], shapley(margins, in_order[9:10], in_order[:3]), atol=1e-4)
