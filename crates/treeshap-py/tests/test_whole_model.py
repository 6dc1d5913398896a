"""Partial dependence, ICE, drift and importance, against enumeration over each library's predict."""

import pickle

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from helpers import classes, shapley, table
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from treeshap_rs import TreeExplainer


def encoded(final):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    return make_pipeline(
        make_column_transformer((numbers, list("abc")), (OneHotEncoder(), ["d"])), final
    )


def catboost_model():
    return catboost.CatBoostRegressor(
        iterations=60,
        depth=4,
        cat_features=["d", "e"],
        max_ctr_complexity=3,
        verbose=0,
        allow_writing_files=False,
    )


REGRESSORS = {
    "xgboost": lambda: xgboost.XGBRegressor(n_estimators=15, max_depth=4, enable_categorical=True),
    "lightgbm": lambda: lightgbm.LGBMRegressor(n_estimators=15, min_child_samples=5, verbose=-1),
    "lightgbm, zero is missing": lambda: lightgbm.LGBMRegressor(
        n_estimators=15, zero_as_missing=True, verbose=-1
    ),
    "catboost": catboost_model,
    "pipeline": lambda: encoded(RandomForestRegressor(5, random_state=0)),
}


@pytest.fixture(scope="module", params=REGRESSORS)
def fitted(request):
    x, y = table(400, missing=True, categories=True)
    if request.param == "catboost":
        x["e"] = pd.Categorical(np.random.default_rng(1).choice(list("pqr"), len(x)))
        y = y + 3 * ((x.e == "p") == (x.d == "red")) * (x.a > 0)
    return REGRESSORS[request.param]().fit(x, y), x


def with_values(rows, **values):
    changed = rows.copy()
    for name, value in values.items():
        changed[name] = pd.Series([value] * len(rows), rows.index, rows[name].dtype)
    return changed


def curves(predict, rows, feature, grid):
    """Rows by values by any outputs."""
    changed = pd.concat([with_values(rows, **{feature: value}) for value in grid])
    found = np.asarray(predict(changed), float)
    return found.reshape(len(grid), len(rows), *found.shape[1:]).swapaxes(0, 1)


def close(found, wanted, tolerance=1e-4):
    np.testing.assert_allclose(found, wanted, atol=tolerance, rtol=0)


def test_every_curve_is_the_librarys_mean_prediction_at_each_of_its_values(fitted):
    model, x = fitted
    background, weights = x[:40], np.arange(40) % 3
    found = TreeExplainer(model, background, weights=weights).partial_dependence()
    assert list(found) == list(x.columns)
    for feature, curve in found.items():
        wanted = curves(model.predict, background, feature, curve.grid)
        close(curve.values, np.average(wanted, axis=0, weights=weights))
        assert curve.points[0].shares.sum() == pytest.approx(1)
    assert np.isnan(found["b"].grid[-1])
    assert set(found["d"].grid) == set(x.d)


def test_the_thresholds_leave_out_no_part_of_a_curve(fitted):
    model, x = fitted
    curve = TreeExplainer(model, x[:30]).partial_dependence("a")
    probes = np.random.default_rng(0).uniform(-3, 3, 40)
    stretch = np.searchsorted(curve.points[0].ranges[:, 1], probes)
    close(curve.values[stretch], curves(model.predict, x[:30], "a", probes).mean(axis=0))


def test_ice_and_pairs_on_a_given_grid(fitted):
    model, x = fitted
    explainer = TreeExplainer(model, x[:30])
    numbers, labels = [0.7, -1.0, np.nan, 0.0, 0.7], ["red", "NA", "x y"]
    for feature, grid in [("b", numbers), ("d", labels)]:
        found = explainer.ice(x[50:60], feature, grid=grid)
        close(found.values, curves(model.predict, x[50:60], feature, grid))
    surface = explainer.partial_dependence(("b", "d"), grid=(numbers, labels))
    wanted = [
        curves(model.predict, with_values(x[:30], b=b), "d", labels).mean(axis=0) for b in numbers
    ]
    close(surface.values, wanted)


def test_drift_and_importance_are_weighted_means_of_enumerated_values(fitted):
    model, x = fitted
    before, after = x[:12], x[x.a > 0][-8:]
    weights = np.arange(1, 13), np.arange(8) % 3
    each = np.array(
        [shapley(model.predict, after[row:][:1], before, weights[0]) for row in range(len(after))]
    )
    drift = TreeExplainer(model, x[100:110]).drift(before, after, weights=weights)
    close(drift.values, np.average(each, axis=0, weights=weights[1]))
    close(drift.before, np.average(model.predict(before), weights=weights[0]))
    close(drift.after, np.average(model.predict(after), weights=weights[1]))
    close(drift.values.sum(), drift.after - drift.before, 1e-10)
    close(drift.movements["a"].means[0], np.average(before.a, weights=weights[0]), 1e-6)
    close(drift.movements["b"].missing[1], np.average(after.b.isna(), weights=weights[1]), 1e-12)
    moved = drift.movements["d"]
    close(moved.category_shares[0], np.average(before.d == moved.category, weights=weights[0]))

    cohorts = np.array(["north", "south"] * 4)
    explainer = TreeExplainer(model, before, weights=weights[0])
    importance = explainer.importance(after, by=cohorts, weights=weights[1])
    assert importance.columns == ["north", "south"]
    for found, cohort in zip(importance.values.T, importance.columns, strict=True):
        inside = cohorts == cohort
        close(found, np.average(np.abs(each[inside]), axis=0, weights=weights[1][inside]))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_mean_of_probabilities_is_taken_after_a_calibration(n_classes):
    x, y = table(missing=True, categories=True)
    trees = encoded(GradientBoostingClassifier(n_estimators=8, random_state=0))
    model = CalibratedClassifierCV(trees, cv=2).fit(x, classes(y, n_classes))
    explainer = TreeExplainer(model, x[:25])
    curve = explainer.partial_dependence("a", grid=7, scale="probability")
    wanted = curves(model.predict_proba, x[:25], "a", curve.grid)
    wanted = wanted[..., 1] if n_classes == 2 else wanted
    assert [curve.grid[0], curve.grid[-1]] == [x.a[:25].min(), x.a[:25].max()]
    close(curve.values, wanted.mean(axis=0), 1e-9)
    close(explainer.ice(x[:25], "a", grid=7, scale="probability").values, wanted, 1e-9)
    drift = explainer.drift(x[:10], x[10:20], scale="probability")
    change = model.predict_proba(x[10:20]).mean(axis=0) - model.predict_proba(x[:10]).mean(axis=0)
    close(drift.values.sum(axis=0), change[1] if n_classes == 2 else change, 1e-9)


def test_a_change_in_offsets_is_a_part_of_its_own():
    x, y = table()
    exposure = np.linspace(-1, 1, len(x))
    model = xgboost.XGBRegressor(n_estimators=5).fit(x, y - 100, base_margin=exposure)
    offsets = exposure[:100], exposure[200:]
    drift = TreeExplainer(model).drift(x[:100], x[200:], offset=offsets)
    close(drift.of_offsets, offsets[1].mean() - offsets[0].mean(), 1e-12)
    close(drift.after, model.predict(x[200:], base_margin=offsets[1]).mean())
    close(drift.values.sum() + drift.of_offsets, drift.after - drift.before, 1e-12)
    ice = TreeExplainer(model).ice(x[:3], "a", grid=[0.5], offset=exposure[:3])
    close(ice.values[:, 0], model.predict(x[:3].assign(a=0.5), base_margin=exposure[:3]))


def test_a_challenger_is_matched_to_the_champion_by_name_in_every_class():
    x, y = table()
    labels = classes(y, 3)
    champion = xgboost.XGBClassifier(n_estimators=4).fit(x, labels)
    challenger = lightgbm.LGBMClassifier(n_estimators=4, verbose=-1).fit(x[["c", "a"]], labels)
    found = TreeExplainer(champion).importance(x, vs=TreeExplainer(challenger)).to_pandas()
    theirs = challenger.predict(x[["c", "a"]], pred_contrib=True).reshape(len(x), 3, 3)
    close(found["challenger"].loc[["c", "a"]], np.abs(theirs).mean(axis=0)[:, :2].T, 1e-9)
    assert found["challenger"].loc["b"].isna().all()
    ours = champion.get_booster().predict(xgboost.DMatrix(x), pred_contribs=True)
    close(found["champion"].loc[list("abcd")], np.abs(ours).mean(axis=0)[:, :4].T)


def test_results_show_briefly_plot_and_survive_storage(fitted):
    model, x = fitted
    x = x.set_axis(x.index + 1000)
    explainer = TreeExplainer(model, x[:50])
    ice = explainer.ice(x[:20], "b")
    assert list(ice[x.a[:20] > 0].to_pandas().index) == list(x.index[:20][x.a[:20] > 0])
    results = [
        explainer.partial_dependence("d"),
        explainer.partial_dependence(("a", "d"), grid=5),
        ice[:3],
        explainer.importance(x, by="d"),
        explainer.drift(x[:100], x[100:]),
    ]
    for result in results:
        assert len(repr(result).splitlines()) < 16
        assert "&lt;b&gt;" in result.plot(title="<b>").svg
        assert pickle.loads(pickle.dumps(result)).to_pandas().equals(result.to_pandas())
    curve = explainer.partial_dependence("b")
    assert len(curve.plot(ice=x[:5]).svg) > len(curve.plot().svg)
    assert set(explainer.partial_dependence().to_pandas().index) == set(x.columns)


def test_what_cannot_be_found_is_refused_with_the_cause():
    x, y = table(2000, categories=True)
    model = encoded(RandomForestRegressor(2, max_depth=3)).fit(x, y)
    explainer = TreeExplainer(model, x[:10])
    many = np.arange(5000.0)
    refusals = {
        "data=": lambda: TreeExplainer(model).partial_dependence("a"),
        "purple": lambda: explainer.partial_dependence("d", grid=["purple"]),
        "not a number": lambda: explainer.ice(x[:1], "a", grid=["high"]),
        "at least one value": lambda: explainer.partial_dependence("a", grid=[]),
        "two different": lambda: explainer.partial_dependence(("a", "a")),
        "the limit": lambda: explainer.partial_dependence(("a", "b"), grid=(many, many)),
        "no rows": lambda: explainer.drift(x, x[:0]),
        "cohorts": lambda: explainer.importance(x, by=np.arange(len(x))),
        "another order": lambda: explainer.importance(x, by=x.d[::-1]),
        "weight": lambda: explainer.importance(x, weights=-np.ones(len(x))),
    }
    for cause, call in refusals.items():
        with pytest.raises((ValueError, MemoryError), match=cause):
            call()
