"""Real PySpark, classic and under Spark Connect, in local mode on the loopback interface."""

import os
import sys

import lightgbm as lgb
import numpy as np
import pytest
from helpers import classes, table
from numpy.testing import assert_allclose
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
