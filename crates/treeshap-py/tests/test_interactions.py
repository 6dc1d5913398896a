"""Interactions of any order, held to their definition over each library's own predict."""

import itertools
import math
import pickle

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from helpers import CUSTOMERS, WORKED_EXAMPLE, classes, coalition_values, table
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from treeshap_rs import TreeExplainer

BERNOULLI = [1, -1 / 2, 1 / 6, 0]


def parts_of(names):
    sizes = range(len(names) + 1)
    return [part for size in sizes for part in itertools.combinations(names, size)]


def k_sii(game, names, order):
    """`game` is as `coalition_values` gives it."""

    def value(known):
        return game[tuple(name in known for name in names)]

    def index(chosen):
        others = [name for name in names if name not in chosen]
        return sum(
            (-1) ** (len(chosen) - len(part))
            * value(known + part)
            / ((len(others) + 1) * math.comb(len(others), len(known)))
            for known in parts_of(others)
            for part in parts_of(chosen)
        )

    indices = {chosen: index(chosen) for chosen in parts_of(names) if 0 < len(chosen) <= order}
    return {
        chosen: sum(
            BERNOULLI[len(larger) - len(chosen)] * amount
            for larger, amount in indices.items()
            if set(chosen) <= set(larger)
        )
        for chosen in indices
    }


def check(model, predict, x, tolerance=1e-10, groups=None):
    rows = x[:3]
    background = x[50:80]
    weights = np.arange(30) % 4
    explainer = TreeExplainer(model, background, weights=weights, groups=groups)
    for order in (1, 2, 3, 4):
        found = explainer.interactions(rows, order=order)
        players = [(groups or {}).get(name, [name]) for name in found.feature_names]
        for at, row in enumerate(found):
            game = coalition_values(predict, rows.iloc[[at]], background, weights, players)
            wanted = k_sii(game, found.feature_names, order)
            assert set(row) <= set(wanted)
            for names, value in wanted.items():
                np.testing.assert_allclose(row[names], value, atol=tolerance)
            total = row.base_value + sum(row.values())
            np.testing.assert_allclose(total, predict(rows)[at], atol=tolerance)


@pytest.fixture(scope="module")
def fitted():
    x, y = table(missing=True, categories=True)
    x.index += 1000
    model = lightgbm.LGBMRegressor(n_estimators=20, min_child_samples=5, verbose=-1)
    return model.fit(x, y), x


@pytest.mark.parametrize("groups", [None, {"ac": ["a", "c"]}])
def test_categories_and_missing_values_follow_the_definition(fitted, groups):
    model, x = fitted
    check(model, model.predict, x, groups=groups)


def test_a_pipeline_follows_the_definition_in_its_raw_columns():
    x, y = table(missing=True, categories=True)
    steps = make_column_transformer(
        (OneHotEncoder(), ["d"]), (SimpleImputer(add_indicator=True), ["a", "b", "c"])
    )
    model = make_pipeline(steps, RandomForestRegressor(5, random_state=0)).fit(x, y)
    check(model, model.predict, x)


def test_catboosts_combinations_follow_the_definition_and_need_a_background():
    x, y = table(categories=True)
    x["c"] = x.c.round().astype(int).astype(str)
    x["d"] = x.d.astype(str)
    model = catboost.CatBoostRegressor(
        200, depth=4, cat_features=["c", "d"], verbose=False, allow_writing_files=False
    ).fit(x, y)
    check(model, model.predict, x)
    with pytest.raises(ValueError, match="combinations"):
        TreeExplainer(model).interactions(x[:1], order=3)


def test_several_outputs_gain_a_last_axis():
    x, y = table()
    model = RandomForestClassifier(5, random_state=0).fit(x, classes(y, 3))
    check(model, model.predict_proba, x)
    explainer = TreeExplainer(model)
    found = explainer.interactions(x[:9], order=3)
    assert found[0][()].shape == (3,)
    assert list(found.to_pandas()) == ["features", "order", "value 0", "value 1", "value 2"]
    ranked = explainer.strongest_interactions(x[:9], order=3)
    for names, means in ranked:
        np.testing.assert_allclose(means, np.mean([abs(row[names]) for row in found], axis=0))
    one = explainer.strongest_interactions(x[:9], order=3, output=2)
    assert dict(one) == {names: means[2] for names, means in ranked}


def test_offsets_go_into_the_base_value():
    x, y = table()
    offset = np.linspace(-1, 1, len(x))
    model = xgboost.XGBRegressor(n_estimators=10).fit(x, y - 100, base_margin=offset)
    found = TreeExplainer(model).interactions(x, order=3, offset=offset)
    totals = [row.base_value + sum(row.values()) for row in found]
    np.testing.assert_allclose(totals, model.predict(x, base_margin=offset), atol=1e-5)


def test_order_1_is_lightgbms_own_and_a_pair_is_two_cells_of_the_matrix(fitted):
    model, x = fitted
    explainer = TreeExplainer(model)
    singles = explainer.interactions(x[:1], order=1)[0]
    wanted = model.predict(x[:1], pred_contrib=True)[0]
    np.testing.assert_allclose([singles[name] for name in x], wanted[:-1], atol=1e-12)
    pairs = explainer.interactions(x[:1], order=2)[0]
    matrix = explainer.shap_interaction_values(x[:1])[0]
    assert pairs["b", "c"] == pairs["c", "b"] == pytest.approx(2 * matrix[1, 2])
    assert pairs["b",] == pytest.approx(matrix[1, 1])


def test_a_missing_tuple_is_zero_and_a_wrong_name_is_an_error():
    explainer = TreeExplainer(WORKED_EXAMPLE, CUSTOMERS, feature_names=["group", "plan", "usage"])
    row = explainer.interactions(np.ones((1, 3)), order=3)[0]
    assert row["plan", "usage"] == row["group", "plan", "usage"] == row[()] == 0
    assert ("plan", "usage") not in row
    assert ("group", "usage") in row
    assert dict(row) == dict(row.items())
    for wrong in [("group", "usgae"), ("plan", "plan"), (None,)]:
        with pytest.raises(KeyError):
            row[wrong]


def test_the_top_few_and_the_rest_add_up(fitted):
    model, x = fitted
    explainer = TreeExplainer(model, x)
    every = explainer.interactions(x[:20], order=3, min_order=2)
    few = explainer.interactions(x[:20], order=3, min_order=2, top=3)
    for all_sets, row in zip(every, few, strict=True):
        assert dict(row) == all_sets.top(3)
        assert min(map(len, all_sets)) == 2
        assert row.base_value + sum(row.values()) + row.rest == pytest.approx(row.prediction)


def test_results_behave_like_data(fitted):
    model, x = fitted
    explainer = TreeExplainer(model)
    found = explainer.interactions(x, order=3, top=2)
    assert len(found) == len(x)
    assert list(found[5:7].to_pandas().index) == [1005, 1005, 1006, 1006]
    assert dict(pickle.loads(pickle.dumps(found))[3]) == dict(found[3])
    ranked = explainer.strongest_interactions(x, order=3, top=4)
    assert ranked.features[0] == ("b", "c")
    assert list(ranked.to_pandas().index) == [1, 2, 3, 4]
    for result in (found, found[0], found[:0], ranked, ranked[:0]):
        assert len(repr(result).splitlines()) < 15
        assert result._repr_html_().startswith("<div")


@pytest.mark.parametrize(
    "options", [{"order": 0}, {"order": 2.5}, {"top": 0}, {"order": 2, "min_order": 3}]
)
def test_senseless_orders_are_refused(fitted, options):
    model, x = fitted
    with pytest.raises(ValueError, match=r"order|top"):
        TreeExplainer(model).interactions(x[:1], **options)


def test_another_scale_is_refused():
    x, y = table()
    model = xgboost.XGBClassifier(n_estimators=3).fit(x, classes(y, 2))
    with pytest.raises(ValueError, match="raw"):
        TreeExplainer(model, x[:5], scale="probability").interactions(x[:1])
