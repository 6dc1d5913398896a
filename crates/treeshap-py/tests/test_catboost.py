"""CatBoost's target statistics and their combinations, held to CatBoost's own predictions."""

import itertools
import math
import pickle

import catboost
import numpy as np
import pandas as pd
import pytest
from helpers import coalition_values, shapley
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler
from treeshap_rs import TreeExplainer, TreeIG, sklearn_export

pytestmark = pytest.mark.filterwarnings("ignore")

LABELS = ("region", "plan", "owner")
OPTIONS = {
    "iterations": 40,
    "depth": 4,
    "learning_rate": 0.3,
    "max_ctr_complexity": 4,
    "cat_features": LABELS,
    "verbose": 0,
    "thread_count": 1,
    "allow_writing_files": False,
}


def customers():
    """The target depends on pairs of labels, and on a label with a number."""
    rng = np.random.default_rng(0)
    region, plan, owner = (rng.integers(count, size=600) for count in (6, 5, 2))
    age, income = rng.integers(18, 70, 600).astype(float), rng.normal(size=600).round(1)
    y = (region + plan) % 3 + (age > 40) * np.sin(region) * 2 + owner * np.cos(plan) * 2 + income
    income[rng.random(600) < 0.1] = np.nan
    x = pd.DataFrame(
        {
            "region": np.array(["north", "süd", "01", "1.0", "None", "x y"])[region],
            "age": age,
            "plan": 10 * plan - 10,
            "income": income,
            "owner": np.array(["no", "yes"])[owner],
        }
    )
    return x, y


X, Y = customers()
#: The last two have labels that training never saw.
ROWS = X.iloc[:5].assign(region=[*X.region[:3], "mars", "venus"], plan=[*X.plan[:4], 77])
BACKGROUND = X.iloc[20:27]


@pytest.fixture(scope="module")
def model():
    return catboost.CatBoostClassifier(**OPTIONS).fit(X, np.median(Y) < Y)


def raw_of(model):
    return lambda rows: model.predict(rows, prediction_type="RawFormulaVal")


def enumerated(predict, rows=ROWS, background=BACKGROUND, **options):
    return np.array(
        [shapley(predict, rows.iloc[[at]], background, **options) for at in range(len(rows))]
    )


def catboosts_own(model, rows):
    return model.get_feature_importance(catboost.Pool(rows, cat_features=LABELS), "ShapValues")


@pytest.mark.parametrize("form", ["object", "cbm", "json"])
def test_values_without_a_background_are_catboosts_own(model, form, tmp_path):
    source = model
    if form != "object":
        model.save_model(str(source := tmp_path / "model"), format=form)
    found = TreeExplainer(source).explain(ROWS)
    own = catboosts_own(model, ROWS)
    np.testing.assert_allclose(found.values, own[:, :-1], atol=1e-10)
    np.testing.assert_allclose(found.base_values, own[:, -1], atol=1e-10)
    assert "CatBoost" in found.background


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"loss_function": "MultiRMSE"},
        {"loss_function": "MultiClass"},
        {"grow_policy": "Lossguide"},
        {"nan_mode": "Max"},
        {
            "combinations_ctr": [
                "BinarizedTargetMeanValue",
                "Buckets:TargetBorderCount=2",
                "Counter",
            ]
        },
    ],
    ids=str,
)
def test_values_against_a_background_are_those_of_enumeration(options):
    targets = {"MultiRMSE": np.column_stack([Y, Y**2]), "MultiClass": np.digitize(Y, [0, 2])}
    fitted = catboost.CatBoost(OPTIONS | options).fit(
        X, targets.get(options.get("loss_function"), Y)
    )
    explainer = TreeExplainer(fitted, BACKGROUND)
    np.testing.assert_allclose(explainer.explain(X).predictions, raw_of(fitted)(X), atol=1e-12)
    np.testing.assert_allclose(explainer.shap_values(ROWS), enumerated(raw_of(fitted)), atol=1e-10)


def test_many_rows_one_row_and_pairs_agree_with_enumeration(model):
    raw = raw_of(model)
    many = TreeExplainer(model, X.iloc[:200]).shap_values(X)
    expected = enumerated(raw, X.iloc[-2:], X.iloc[:200])
    np.testing.assert_allclose(many[-2:], expected, atol=1e-10)
    one = TreeExplainer(model, X.iloc[:200]).shap_values(X.iloc[[-1]])
    np.testing.assert_allclose(one, expected[1:], atol=1e-10)
    paired = TreeExplainer(model, BACKGROUND[:5], paired=True).explain(ROWS).values
    for at in range(5):
        expected = shapley(raw, ROWS.iloc[[at]], BACKGROUND.iloc[[at]])
        np.testing.assert_allclose(paired[at], expected, atol=1e-10)


def test_weights_groups_and_the_probability(model):
    weights = np.arange(1.0, 8)
    found = TreeExplainer(model, BACKGROUND, weights=weights).shap_values(ROWS)
    np.testing.assert_allclose(found, enumerated(raw_of(model), weights=weights), atol=1e-10)

    grouped = TreeExplainer(model, BACKGROUND, groups={"who": ["region", "age"]}).explain(ROWS)
    players = [["region", "age"] if name == "who" else [name] for name in grouped.feature_names]
    np.testing.assert_allclose(
        grouped.values, enumerated(raw_of(model), players=players), atol=1e-10
    )

    found = TreeExplainer(model, BACKGROUND, scale="probability").shap_values(ROWS)
    np.testing.assert_allclose(
        found, enumerated(lambda x: model.predict_proba(x)[:, 1]), atol=1e-10
    )
    rescaled = TreeExplainer(model, BACKGROUND, model_output="probability").explain(ROWS)
    totals = rescaled.values.sum(axis=1) + rescaled.base_values
    np.testing.assert_allclose(totals, model.predict_proba(ROWS)[:, 1], atol=1e-10)


@pytest.mark.parametrize("size", [2, 150])
def test_rescaled_values_are_each_pairs_own_times_its_slope(model, size):
    background = X.iloc[100 : 100 + size]
    found = TreeExplainer(model, background, model_output="probability").shap_values(X[:100])
    row = X.iloc[[7]]
    both = pd.concat([row, background])
    raw, probability = raw_of(model)(both), model.predict_proba(both)[:, 1]
    slopes = (probability[0] - probability[1:]) / (raw[0] - raw[1:])
    expected = shapley(raw_of(model), row, background, weights=slopes) * slopes.mean()
    np.testing.assert_allclose(found[7], expected, atol=1e-10)


def test_interactions_against_a_background(model):
    found = TreeExplainer(model, BACKGROUND).shap_interaction_values(ROWS)
    np.testing.assert_allclose(found.sum(axis=2), enumerated(raw_of(model)), atol=1e-10)
    game = coalition_values(raw_of(model), ROWS.iloc[[0]], BACKGROUND)
    for i, j in itertools.combinations(range(5), 2):
        expected = 0
        for known, value in game.items():
            sign = 1 if known[i] == known[j] else -1
            expected += sign * value / (2 * 4 * math.comb(3, sum(known) - known[i] - known[j]))
        assert found[0, i, j] == pytest.approx(expected, abs=1e-10)


def test_treeig_credits_a_number_with_the_jumps_of_its_combinations(model):
    start = X.iloc[[0]].assign(age=18.0)
    ends = [start.assign(age=69.0), start.assign(plan=30), start.assign(region="mars")]
    for end, moved in zip(ends, (1, 2, 0), strict=True):
        expected = np.zeros(5)
        expected[moved] = (raw_of(model)(end) - raw_of(model)(start))[0]
        found = TreeIG(model, start).explain(end).values[0]
        np.testing.assert_allclose(found, expected, atol=1e-10)
    assert TreeIG(model, BACKGROUND).verify(ROWS)


@pytest.mark.parametrize("background", [None, BACKGROUND], ids=["path", "interventional"])
def test_pins_and_pickles_keep_the_values_and_the_labels(model, background, tmp_path):
    explainer = TreeExplainer(model, background)
    assert explainer.verify(ROWS)
    expected = explainer.explain(ROWS)
    explainer.pin(tmp_path / "a.pin")
    for stored in (TreeExplainer(tmp_path / "a.pin"), pickle.loads(pickle.dumps(explainer))):
        found = stored.explain(ROWS)
        np.testing.assert_allclose(found.values, expected.values, atol=1e-12)
        assert list(found.display_data[:, 0]) == list(ROWS.region)


def test_recourse_finds_every_flip_among_the_labels_that_were_seen(model):
    rows = X.iloc[:40]
    found = TreeExplainer(model, X).recourse(rows, 0.5, ["region", "age"])
    is_yes = model.predict_proba(rows)[:, 1] >= 0.5
    for at, recourse in enumerate(found):
        row = rows.iloc[[at]]

        def flips(name, value, row=row, at=at):
            return (model.predict_proba(row.assign(**{name: value}))[0, 1] >= 0.5) != is_yes[at]

        assert all(flips(flip.feature, flip.to) for flip in recourse)
        offered = {flip.feature for flip in recourse}
        for name in ("region", "age"):
            assert name in offered or not any(flips(name, it) for it in X[name].unique())


def test_a_calibrated_pipeline_around_target_statistics(tmp_path):
    steps = ColumnTransformer(
        [
            ("numbers", make_pipeline(SimpleImputer(), StandardScaler()), ["income", "age"]),
            ("region", SimpleImputer(strategy="most_frequent"), ["region"]),
        ],
        remainder="passthrough",
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    inner = make_pipeline(steps, catboost.CatBoostClassifier(**OPTIONS))
    fitted = CalibratedClassifierCV(inner, cv=2).fit(X, np.median(Y) < Y)
    sklearn_export.export(fitted, tmp_path / "model.json")
    explainer = TreeExplainer(tmp_path / "model.json", BACKGROUND, scale="probability")

    def respond(rows):
        return fitted.predict_proba(rows)[:, 1]

    np.testing.assert_allclose(explainer.explain(X).predictions, respond(X), atol=1e-10)
    rows = ROWS.assign(region=[np.nan, *ROWS.region[1:]])
    np.testing.assert_allclose(explainer.shap_values(rows), enumerated(respond, rows), atol=1e-10)


def test_statistics_of_a_recoded_column_are_refused_by_its_name():
    steps = ColumnTransformer(
        [("codes", OrdinalEncoder(dtype=int), ["region"])],
        remainder="passthrough",
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    fitted = make_pipeline(steps, catboost.CatBoostRegressor(**OPTIONS)).fit(X, Y)
    with pytest.raises(ValueError, match='target statistics of "region"'):
        TreeExplainer(fitted)
