"""The same rows give the same values, however they are held."""

import tracemalloc

import catboost as cb
import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import xgboost as xgb
from helpers import table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor
from treeshap_rs import TreeExplainer

X, Y = table(missing=True, categories=True)
MODEL = lgb.LGBMRegressor(n_estimators=8, verbose=-1, min_data_per_group=5).fit(X, Y)
WANTED = MODEL.predict(X, pred_contrib=True)[:, :-1]
CODED = X.assign(d=X.d.cat.codes).to_numpy(float)

HOLDERS = {
    "pandas": X,
    "recoded": X.assign(d=X.d.cat.reorder_categories(X.d.cat.categories[::-1])),
    "object": X.astype({"d": object}),
    "nullable": X.astype({"b": "Float64", "d": "string"}),
    "extra-column": X.assign(label=Y),
    "polars": pl.from_pandas(X),
    "polars-strings": pl.from_pandas(X.astype({"d": str})),
    "arrow": pa.Table.from_pandas(X),
    "codes": CODED,
    "fortran": np.asfortranarray(CODED),
    "strided": np.repeat(CODED, 2, axis=1)[:, ::2],
    "lists": X.to_numpy(object).tolist(),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_every_holder_gives_lightgbms_own_values(holder):
    assert_allclose(TreeExplainer(MODEL).shap_values(HOLDERS[holder]), WANTED, atol=1e-9)


def test_reordered_columns_are_matched_by_name_with_a_warning():
    with pytest.warns(UserWarning, match="feature_names"):
        assert_allclose(TreeExplainer(MODEL).shap_values(X[list("dcba")]), WANTED, atol=1e-9)


def test_one_row_has_no_row_axis_and_no_rows_give_an_empty_result():
    explainer = TreeExplainer(MODEL)
    assert_allclose(explainer.shap_values(X.iloc[3]), WANTED[3], atol=1e-9)
    assert explainer.shap_values(X[:0]).shape == explainer.explain(X[:0]).values.shape == (0, 4)


def test_an_unseen_label_gets_the_librarys_answer_and_a_warning():
    rows = X[:2].assign(d=pd.Categorical(["pink", "red"]))
    with pytest.warns(UserWarning, match="'pink' in 1"):
        assert_allclose(TreeExplainer(MODEL).explain(rows).predictions, MODEL.predict(rows))


def test_booleans_and_nullable_integers_are_numbers():
    x = pd.DataFrame({"flag": X.a > 0, "count": (3 * X.b).round().astype("Int64")})
    model = RandomForestRegressor(3, random_state=0).fit(x.astype(float), Y)
    found = TreeExplainer(model).explain(x.astype({"flag": "boolean"}))
    assert_allclose(found.predictions, model.predict(x.astype(float)))


@pytest.mark.parametrize("make", [xgb.XGBRegressor, lgb.LGBMRegressor, RandomForestRegressor])
def test_an_absent_entry_means_what_it_does_to_the_library(make, monkeypatch):
    monkeypatch.setattr("treeshap_rs._encoding.CHUNK_NUMBERS", 256)
    dense = np.nan_to_num(CODED) * (np.random.default_rng(0).random(CODED.shape) < 0.6)
    matrix = scipy.sparse.csr_matrix(dense)
    model = make(n_estimators=5).fit(matrix, Y)
    assert_allclose(
        TreeExplainer(model).explain(matrix).predictions, model.predict(matrix), atol=1e-4
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_arrays_are_not_copied(dtype):
    explainer, rows = TreeExplainer(MODEL), np.tile(CODED, (300, 1)).astype(dtype, order="F")
    tracemalloc.start()
    values = explainer.shap_values(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 10
    assert_array_equal(values[:300], values[300:600])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (X.rename(columns={"a": "aa"}), 'no column is named "a"; the closest is "aa"'),
        (X.assign(a="high"), "column 'a': \"high\" is not a number"),
        (np.c_[CODED, CODED], "takes 4 features, but the rows have 8"),
        (np.zeros((2, 2, 4)), "shape"),
    ],
)
def test_bad_rows_are_refused_with_the_place_and_the_cause(rows, message):
    with pytest.raises(ValueError, match=message):
        TreeExplainer(MODEL).shap_values(rows)


def test_catboost_reads_truth_values_as_labels():
    x = pd.DataFrame({"flag": [True, False] * 50})
    model = cb.CatBoostRegressor(
        9, verbose=0, cat_features=["flag"], allow_writing_files=False
    ).fit(x, 10.0 * x.flag)
    assert_allclose(TreeExplainer(model).explain(x).predictions, model.predict(x))


def test_numbered_columns_go_by_name_if_the_model_has_those_names():
    x = pd.DataFrame(CODED, columns=[3, 2, 1, 0])
    model = xgb.XGBRegressor(n_estimators=5).fit(x, Y)
    assert_allclose(
        TreeExplainer(model).explain(x[[0, 1, 2, 3]]).predictions, model.predict(x), atol=1e-4
    )


def test_numbers_in_an_array_are_codes_whatever_its_type():
    x = X.assign(d=pd.Categorical(X.d.cat.codes + 1))
    model = lgb.LGBMRegressor(n_estimators=8, verbose=-1, min_data_per_group=5).fit(x, Y)
    assert_allclose(
        TreeExplainer(model).explain(CODED.astype(object)).predictions, model.predict(x)
    )


def test_an_order_that_could_be_misread_is_refused():
    explainer = TreeExplainer(RandomForestRegressor(2).fit(CODED, Y), feature_names=list("abcd"))
    for columns in (list("dcba"), [3, 2, 1, 0]):
        with pytest.raises(ValueError, match="order"):
            explainer.shap_values(pd.DataFrame(CODED, columns=columns))
    with pytest.raises(ValueError, match="bins"):
        explainer.shap_values(xgb.QuantileDMatrix(CODED))
