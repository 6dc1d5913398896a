"""The same rows give the same values, however they are held."""

import json
import tracemalloc

import catboost as cb
import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
import xgboost as xgb
from helpers import ROOT, table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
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
    "records": X.to_dict("records"),
    "columns": X.to_dict("list"),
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
    with pytest.warns(UserWarning, match='"pink" in 1'):
        assert_allclose(TreeExplainer(MODEL).explain(rows).predictions, MODEL.predict(rows))


def test_booleans_and_nullable_integers_are_numbers():
    x = pd.DataFrame({"flag": X.a > 0, "count": (3 * X.b).round().astype("Int64")})
    model = RandomForestRegressor(3, random_state=0).fit(x.astype(float), Y)
    found = TreeExplainer(model).explain(x.astype({"flag": "boolean"}))
    assert_allclose(found.predictions, model.predict(x.astype(float)))


@pytest.mark.parametrize("make", [xgb.XGBRegressor, lgb.LGBMRegressor, RandomForestRegressor])
def test_an_absent_entry_means_what_it_does_to_the_library(make):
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
        (X.assign(a="high"), 'row 0, column "a": "high" is not a number'),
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
    with pytest.raises(ValueError, match="order"):
        explainer.shap_values(pd.DataFrame(CODED, columns=list("dcba")))
    with pytest.warns(UserWarning, match="numbered out of order"):
        explainer.shap_values(pd.DataFrame(CODED, columns=[3, 2, 1, 0]))
    with pytest.raises(ValueError, match="bins"):
        explainer.shap_values(xgb.QuantileDMatrix(CODED))


def test_one_awkward_table_gives_one_answer_and_one_pin_in_every_holder(tmp_path):
    folder = ROOT / "fixtures/awkward"
    wanted = json.loads((folder / "expected.json").read_text())["values"]
    arrow = pq.read_table(folder / "rows.parquet")
    records = arrow.to_pylist()
    holders = [arrow, arrow.to_pandas(), pl.from_arrow(arrow), records, pd.DataFrame(records)]
    holders += [arrow.to_pydict(), pl.DataFrame(records)]
    fingerprints = set()
    for background in holders:
        explainer = TreeExplainer(folder / "model.txt", background, match="version")
        fingerprints.add(explainer.pin(tmp_path / "awkward.pin"))
        assert_allclose(explainer.shap_values(background), wanted, atol=1e-9)
    assert len(fingerprints) == 1
    pinned = TreeExplainer(tmp_path / "awkward.pin")
    for rows in holders:
        assert_allclose(pinned.shap_values(rows), wanted, atol=1e-9)
    assert_allclose(pinned.shap_values(records[3]), wanted[3:4], atol=1e-9)


def test_none_is_the_category_that_scikit_learn_made_of_it():
    x = pd.DataFrame({"kind": pd.Series(["a", None, "None", np.nan] * 50, dtype=object)})
    model = HistGradientBoostingRegressor(categorical_features=["kind"]).fit(x, [1, 2, 3, 4] * 50)
    assert_allclose(TreeExplainer(model).explain(x).predictions, model.predict(x))
    rows = pl.DataFrame({"kind": ["a", None, "None"]})
    assert_allclose(TreeExplainer(model).explain(rows).predictions, model.predict(x[:3]))


def test_a_dmatrix_gives_its_categories_back():
    matrix = xgb.DMatrix(X, Y, enable_categorical=True)
    booster = xgb.train({"max_depth": 3}, matrix, 5)
    wanted = booster.predict(matrix, pred_contribs=True)[:, :-1]
    assert_allclose(TreeExplainer(booster).shap_values(matrix), wanted, atol=1e-4)


def test_lightgbms_labels_stay_on_their_column_in_a_pin(tmp_path):
    # The file lists the labels of the ordered column, but its one categorical feature is the other.
    x = pd.DataFrame(
        {"grade": pd.Categorical([3, 1, 2] * 100, ordered=True), "site": np.arange(300) % 4}
    )
    model = lgb.LGBMRegressor(n_estimators=8, verbose=-1, min_data_per_group=5)
    model.fit(x, x.grade.astype(int) * (x.site % 2), categorical_feature=["site"])
    TreeExplainer(model, x[:9]).pin(tmp_path / "graded.pin")
    found = TreeExplainer(tmp_path / "graded.pin").explain(x.to_dict("records"))
    assert_allclose(found.predictions, model.predict(x))


def test_an_index_in_another_order_is_refused():
    rows, backwards = X[:5], X[:5][::-1]
    with pytest.raises(ValueError, match="weights have the rows' index in another order"):
        TreeExplainer(MODEL, rows, weights=backwards.a.abs())
    with pytest.raises(ValueError, match="references have the rows' index in another order"):
        TreeExplainer(MODEL, backwards, paired=True).shap_values(rows)
    with pytest.raises(ValueError, match="labels have the rows' index in another order"):
        TreeExplainer(MODEL, rows, scale="loss").shap_values(rows, backwards.a)


def test_a_warning_points_at_the_callers_line():
    explainer, rows = TreeExplainer(MODEL), X[:1].assign(d="pink")
    for call in (explainer.explain, explainer.shap_values, explainer.coalitions, explainer):
        with pytest.warns(UserWarning, match="pink") as caught:
            call(rows)
        assert caught[0].filename == __file__
