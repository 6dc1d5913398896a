"""Real PySpark, in local mode on the loopback interface."""

import os
import sys

import lightgbm as lgb
import numpy as np
import pytest
from helpers import classes, table
from numpy.testing import assert_allclose
from pyspark.sql import SparkSession
from treeshap_rs import TreeExplainer
from treeshap_rs.spark import explain

X, Y = table(missing=True, categories=True)


@pytest.fixture(scope="module")
def frame():
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    builder = builder.config("spark.driver.host", "127.0.0.1").config(
        "spark.driver.bindAddress", "127.0.0.1"
    )
    spark = builder.config("spark.sql.execution.arrow.maxRecordsPerBatch", "64").getOrCreate()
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
