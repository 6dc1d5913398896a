"""Reasons and plans under a cutoff, against the fitted objects' own predictions."""

import itertools
import pickle

import catboost
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from helpers import CREDIT, classes, table
from scipy.sparse import csr_matrix
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from treeshap_rs import Action, TreeExplainer

GRID = np.arange(-4, 5) / 2
COSTS = {"a": 1.0, "b": 0.7, "c": 1.3, "d": 0.9}


def prepared(model):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    steps = make_column_transformer((numbers, list("abc")), (OneHotEncoder(), ["d"]))
    return make_pipeline(steps, model)


def booster():
    return xgb.XGBClassifier(n_estimators=15, max_depth=3)


MODELS = {
    "lightgbm": (2, lambda: lgb.LGBMClassifier(n_estimators=20, verbose=-1, min_data_per_group=5)),
    "softmax": (3, lambda: xgb.XGBClassifier(n_estimators=8, enable_categorical=True)),
    "forest": (2, lambda: prepared(RandomForestClassifier(12, max_depth=6, random_state=0))),
    "sigmoid folds": (2, lambda: CalibratedClassifierCV(prepared(booster()), cv=3)),
    "isotonic folds": (2, lambda: CalibratedClassifierCV(prepared(booster()), method="isotonic")),
    "calibrated classes": (3, lambda: CalibratedClassifierCV(prepared(booster()), cv=2)),
    "catboost": (
        2,
        lambda: catboost.CatBoostClassifier(
            40, cat_features=["d"], verbose=False, allow_writing_files=False
        ),
    ),
}


def every_combination(row, labels):
    """All rows that the actions allow, and what each costs."""
    values = [[row[name], *GRID] for name in "abc"] + [labels]
    rows = pd.DataFrame(itertools.product(*values), columns=list("abcd"))
    cost = COSTS["d"] * (rows.d != row.d)
    for name in "abc":
        moved = rows[name].notna() if np.isnan(row[name]) else (rows[name] - row[name]).abs()
        cost = cost + COSTS[name] * moved
    return rows.astype({"d": pd.CategoricalDtype(labels)}), cost


@pytest.mark.parametrize("name", MODELS)
def test_plans_are_the_cheapest_that_the_object_itself_calls_flipped(name):
    n_classes, make = MODELS[name]
    x, y = table(missing=True, categories=True)
    model = make().fit(x, classes(y, n_classes))
    explainer = TreeExplainer(model, x)
    output = n_classes - 1 if explainer.explain(x[:1]).values.ndim == 3 else None
    actions = [Action(it, min=-2, max=2, step=0.5, cost=COSTS[it]) for it in "abc"]
    actions.append(Action("d", cost=COSTS["d"]))
    sizes = []
    for cutoff in (0.123, 0.789):
        answers = explainer.counterfactual(x[:8], cutoff, actions, output=output)
        for at, answer in enumerate(answers):
            rows, cost = every_combination(x.iloc[at], list(x.d.cat.categories))
            now = model.predict_proba(x[at : at + 1])[0, -1]
            flips = (model.predict_proba(rows)[:, -1] >= cutoff) != (now >= cutoff)
            assert answer.status == ("optimal" if flips.any() else "infeasible")
            if flips.any():
                assert answer.cost == pytest.approx(cost[flips].min())
                changed = x[at : at + 1].assign(**answer.changes).astype(x.dtypes)
                assert model.predict_proba(changed)[0, -1] == pytest.approx(
                    answer.response, abs=1e-5
                )
            sizes.append(len(answer.changes))
    assert max(sizes) >= 2


@pytest.mark.parametrize(("n_trees", "cutoff"), [(10, 0.8), (100, 0.1), (100, 0.5)])
def test_a_forests_vote_that_is_exactly_the_cutoff_is_on_the_high_side(n_trees, cutoff):
    x, y = table()
    model = RandomForestClassifier(n_trees, random_state=0).fit(x, classes(y, 2))
    rows, _ = table(2000, seed=1)
    shares = model.predict_proba(rows)[:, 1]
    assert cutoff in shares
    explainer = TreeExplainer(model, x[:20])
    found = explainer.reasons(rows, adverse="high", cutoff=cutoff, output=1)
    assert found.rows == list(np.flatnonzero(shares >= cutoff))
    for at, answer in enumerate(explainer.counterfactual(rows[:12], cutoff, list(x), output=1)):
        share = model.predict_proba(rows[at : at + 1].assign(**answer.changes))[0, 1]
        assert (share >= cutoff) != (shares[at] >= cutoff)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_plan_for_single_floats_flips_in_either_type(dtype):
    x, y = table()
    x = x.astype("float32")
    model = lgb.LGBMClassifier(n_estimators=20, verbose=-1).fit(x, classes(y, 2))
    rows = x[:30].astype(dtype)
    for at, answer in enumerate(TreeExplainer(model, x).counterfactual(x[:30], 0.4, list(x))):
        changed = rows[at : at + 1].assign(**answer.changes).astype(dtype)
        assert model.predict_proba(changed)[0, 1] == pytest.approx(answer.response, abs=1e-12)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_zero_is_an_ordinary_value_where_it_counts_as_missing(is_sparse):
    late = np.tile(np.arange(5.0), 50)[:, None]
    rows = csr_matrix(late) if is_sparse else late

    def explainer(is_bad):
        model = xgb.XGBClassifier(n_estimators=10, missing=np.nan if is_sparse else 0)
        return TreeExplainer(model.fit(rows, is_bad[:, 0]), codes={"f0": {"text": "Late"}})

    action = Action(0, min=0, step=1, cost=1)
    assert explainer(late > 0).counterfactual(rows[2:3], 0.5, action)[0].changes == {"f0": 0}
    good_in_between = explainer(np.isin(late, [0, 3, 4]))
    assert good_in_between.recourse(rows[3:4], 0.5, action)[0][0].range == (1, 2)
    assert good_in_between.counterfactual(rows[:1], 0.5, action)[0].changes == {"f0": 1}
    assert good_in_between.reasons(rows[:1], adverse="high")[0][0].text == "f0 is zero or missing"


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_pipeline(SimpleImputer(missing_values=-9, add_indicator=True), booster()),
        lambda: make_pipeline(
            make_column_transformer((StandardScaler(), ["b"]), remainder="passthrough"),
            booster().set_params(missing=-9),
        ),
        lambda: booster().set_params(missing=-9),
    ],
)
def test_a_marker_is_worded_as_missing_and_never_offered(make):
    x, _ = table()
    is_bad = x.a > 0.5
    is_blank = np.arange(len(x)) % 4 == 0
    x = x.assign(a=x.a.mask(is_blank, -9))
    explainer = TreeExplainer(make().fit(x, is_bad | is_blank), x, codes={"a": {"text": "High"}})
    assert explainer.reasons(x[:1], adverse="high")[0][0].text == "a is missing"
    good = x[~is_bad & ~is_blank][:1]
    assert explainer.recourse(good, 0.5, Action("a", max=-8, step=1)) == [[]]
    assert explainer.counterfactual(x[:1], 0.5, "a")[0].cost == 1


def test_catboosts_one_hot_labels_are_named_by_the_rows_that_show_them():
    x, _ = table()
    x["d"] = np.where(x.d > 0, "yes", "no")
    model = MODELS["catboost"][1]().fit(x, (x.d == "yes").astype(int))
    rows = x.groupby("d").head(1).sort_values("d")
    found = TreeExplainer(model, x).counterfactual(rows, 0.5, "d")
    assert [answer.changes for answer in found] == [{"d": "yes"}, {"d": "no"}]
    with pytest.warns(UserWarning, match='only among "no"'):
        TreeExplainer(model).counterfactual(rows[:1], 0.5, "d")


def test_further_plans_and_rows_on_the_favourable_side():
    customers = pd.read_csv(CREDIT / "customers.csv").drop(columns="defaulted")
    explainer = TreeExplainer(CREDIT / "model.json", customers)
    rows = pd.read_csv(CREDIT / "applicants.csv").set_index("applicant")
    found = explainer.counterfactual(rows, 0.3, ["income", "utilization"], adverse="high", plans=3)
    plans = [found[0], *found[0].alternatives]
    assert len({frozenset(plan.changes) for plan in plans}) == len(plans) > 1
    assert [plan.cost for plan in plans] == sorted(plan.cost for plan in plans)
    moves = [
        abs(to - rows[name].iloc[0]) / customers[name].std(ddof=0)
        for name, to in plans[0].changes.items()
    ]
    assert plans[0].cost == pytest.approx(sum(moves))
    assert [(it.changes, it.cost) for it in found[1:]] == [({}, 0), ({}, 0)]
    assert [bool(it) for it in explainer.recourse(rows, 0.3, "income", adverse="high")] == [1, 0, 0]
    with pytest.raises(ValueError, match=r"cost="):
        TreeExplainer(CREDIT / "model.json").counterfactual(rows, 0.3, "income")


def test_reasons_as_a_frame_are_worded_by_case():
    codes = {
        "income": {"code": "R01", "text": "Income is too low"},
        "housing": {"code": "R06", "categories": {"other": {"text": "Other housing"}}},
    }
    explainer = TreeExplainer(CREDIT / "model.json", codes=codes, never="late_payments")
    rows = pd.read_csv(CREDIT / "applicants.csv").set_index("applicant")[::-1]
    blank = rows.assign(income=rows.income.drop("A-1001"))
    found = explainer.reasons(blank, adverse="high", cutoff=0.3, top=3)
    assert found.rows == [2] and found[0] == found[1] == []
    assert found.withheld == [[], [], ["late_payments"]]
    frame = pickle.loads(pickle.dumps(found)).to_pandas()
    assert list(frame.index) == ["A-1001"] * 3 and list(frame["rank"]) == [1, 2, 3]
    lines = frame.set_index("name")
    assert list(lines.loc["housing", ["input", "code", "text"]]) == [
        "other",
        "R06",
        "Other housing",
    ]
    assert lines.text["income"] == "income is missing" and np.isnan(lines.input["income"])
    assert explainer.reasons(rows, adverse="high", cutoff=1).to_pandas().empty
    with pytest.raises(ValueError, match='no category "boat"'):
        TreeExplainer(CREDIT / "model.json", codes={"housing": {"categories": {"boat": {}}}})


def test_a_models_own_threshold_decides_who_gets_reasons():
    from pyod.models.iforest import IForest

    x, y = table()
    forest = IsolationForest(n_estimators=20, contamination=0.1, random_state=0)
    detector = IForest(n_estimators=20, random_state=0).fit(x.to_numpy())
    piped = make_pipeline(StandardScaler(), forest).fit(x)
    for model, outlier in ((piped, -1), (detector, 1)):
        rows = x.to_numpy() if model is detector else x
        found = TreeExplainer(model).reasons(rows)
        assert found.rows == list(np.flatnonzero(model.predict(rows) == outlier))
        # What makes a row anomalous shortens its path.
        assert np.nanmax(found.values) < 0
        assert (
            "higher" if model is detector else "lower"
        ) + " is more anomalous" in found.explained

    tuned = FixedThresholdClassifier(booster(), threshold=0.8).fit(x, classes(y, 2))
    explainer = TreeExplainer(tuned)
    assert explainer.reasons(x, adverse="high").rows == list(np.flatnonzero(tuned.predict(x)))
    assert len(explainer.reasons(x, adverse="high", all_rows=True).rows) == len(x)
    with pytest.raises(ValueError, match="adverse="):
        explainer.reasons(x)


def test_a_background_of_one_classs_responses():
    x, y = table()
    model = RandomForestClassifier(9, max_depth=3, random_state=0).fit(x, classes(y, 3))
    share = model.predict_proba(x)[:, 2]
    explainer = TreeExplainer(model, x, where_response={2: (0.2, 0.5)})
    assert np.array_equal(explainer.data, x[(share >= 0.2) & (share < 0.5)])
    with pytest.raises(ValueError, match="must name one"):
        TreeExplainer(model, x, where_response=(0.2, None))
