"""Each wrapper, held to enumeration over its own predictions."""

import lightgbm
import numpy as np
import pytest
from deployed import CLASSIFIERS, LABELS, NUMBERS, REGRESSORS, applicants, assert_held_to
from helpers import classes, shapley
from imblearn.ensemble import BalancedBaggingClassifier
from sklearn import ensemble, model_selection
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from treeshap_rs import TreeExplainer, TreeIG

pytestmark = pytest.mark.filterwarnings("ignore")
X, Y = applicants(400)
NUMERIC = X.drop(columns="housing")
RISK = np.where(Y > 5.5, "bad", "good")


def encoded(model):
    labels = pre.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = [("numbers", pre.StandardScaler(), NUMBERS), ("labels", labels, LABELS)]
    return make_pipeline(ColumnTransformer(steps), model)


def assert_every_method_adds_up(model, x, wanted):
    background = x[:6]
    for explainer in (
        TreeIG(model, background, scale="probability"),
        TreeExplainer(model, background, model_output="probability"),
    ):
        found = explainer.explain(x[:70])
        np.testing.assert_allclose(found.base_values + found.values.sum(1), wanted[:70], atol=2e-5)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "forest"])
@pytest.mark.parametrize(("n_classes", "is_ensemble"), [(2, True), (2, False), (3, True)])
def test_a_calibration(method, library, n_classes, is_ensemble):
    inner = encoded(CLASSIFIERS[library]())
    model = CalibratedClassifierCV(inner, method=method, cv=2, ensemble=is_ensemble)
    y = classes(Y, n_classes)
    model.fit(X, y)
    # XGBoost's probabilities are singles, whose rounding a steep calibrator magnifies.
    assert_held_to(model, X, tolerance=2e-3 if library == "xgboost" else 1e-9, jumps=[])
    wanted = model.predict_proba(X)
    wanted = wanted[:, 1] if n_classes == 2 else wanted
    if library != "xgboost":
        assert_every_method_adds_up(model, X, wanted)
        np.testing.assert_allclose(TreeExplainer(model).explain(X).responses, wanted, atol=1e-9)


def test_raw_values_of_folds_add_up_to_the_mean_of_their_raw_outputs():
    search = model_selection.GridSearchCV(
        encoded(CLASSIFIERS["lightgbm"]()), {"lgbmclassifier__max_depth": [2, 3]}, cv=2
    )
    model = CalibratedClassifierCV(search, cv=3).fit(X, RISK)
    folds = [fold.estimator.best_estimator_ for fold in model.calibrated_classifiers_]

    def mean_raw(rows):
        return np.mean([fold.predict(rows, raw_score=True) for fold in folds], axis=0)

    explainer = TreeExplainer(model, X[:5])
    found = explainer.explain(X)
    assert found.unit == "mean of the members' log-odds"
    assert found.explained == 'the class "good"'
    np.testing.assert_allclose(found.values[9], shapley(mean_raw, X[9:10], X[:5]), atol=1e-12)
    np.testing.assert_allclose(found.responses, model.predict_proba(X)[:, 1])
    assert f"{found.responses[0]:.1%}" in found.waterfall().svg
    assert explainer.verify(X[:5], predictions=model.predict_proba(X[:5])[:, 1])
    matrices = explainer.shap_interaction_values(X[:5])
    np.testing.assert_allclose(matrices.sum(2), found.values[:5], atol=1e-12)

    flips = explainer.recourse(X[:30], 0.5, ["age", "income", "housing"])
    assert any(flips)
    for at, own in enumerate(flips):
        for flip in own:
            changed = X[at : at + 1].assign(**{flip.feature: flip.to})
            assert model.predict_proba(changed)[0, 1] == pytest.approx(flip.response)
            assert (flip.response >= 0.5) != (found.responses[at] >= 0.5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_loss_of_a_calibrated_model(n_classes):
    y = classes(Y, n_classes)
    model = CalibratedClassifierCV(CLASSIFIERS["histogram"](), cv=2).fit(NUMERIC, y)
    found = TreeExplainer(model, NUMERIC[:4], scale="loss").explain(NUMERIC[9:10], y[9:10])

    def loss(rows):
        return -np.log(model.predict_proba(rows)[:, y[9]])

    np.testing.assert_allclose(
        found.values[0], shapley(loss, NUMERIC[9:10], NUMERIC[:4]), atol=1e-9
    )
    rescaled = TreeExplainer(model, NUMERIC[:4], model_output="log_loss")
    assert rescaled.shap_values(NUMERIC[9:10], y[9:10]).sum() == pytest.approx(found.values.sum())


def test_a_frozen_model_in_a_calibration_in_a_pipeline():
    fitted = encoded(CLASSIFIERS["catboost"]()).fit(X, RISK)
    calibrated = CalibratedClassifierCV(FrozenEstimator(fitted[-1]), method="isotonic")
    model = make_pipeline(FrozenEstimator(fitted[0]), calibrated).fit(X, RISK)
    assert_held_to(model, X)


@pytest.mark.parametrize("library", ["lightgbm", "catboost", "histogram", "xgboost"])
def test_folds_that_take_categories_themselves(library):
    x = X.astype({"housing": "category"})
    options = {
        "xgboost": {"enable_categorical": True},
        "catboost": {"cat_features": ("housing",), "one_hot_max_size": 9},
    }
    inner = CLASSIFIERS[library](**options.get(library, {}))
    model = CalibratedClassifierCV(inner, cv=4).fit(x, Y > 5.5)
    found = TreeExplainer(model, x[:4], scale="probability").explain(x)
    np.testing.assert_allclose(found.predictions, model.predict_proba(x)[:, 1], atol=1e-6)
    wanted = shapley(model.predict_proba, x[9:10], x[:4])[:, 1]
    np.testing.assert_allclose(found.values[9], wanted, atol=1e-6)


def test_a_vote_of_regressors_that_round_differently_is_one_sum():
    members = [(name, make()) for name, make in REGRESSORS.items()]
    model = ensemble.VotingRegressor(members, weights=[1, 2, 3, 4, 5, 6]).fit(NUMERIC, Y)
    assert_held_to(model, NUMERIC)
    found = TreeExplainer(model).explain(NUMERIC)
    assert found.unit == "target units"
    np.testing.assert_allclose(found.predictions, model.predict(NUMERIC), rtol=1e-6)


def test_a_vote_of_a_pipeline_and_models_that_take_categories():
    x = X.astype({"housing": "category"})
    members = [
        ("encoded", encoded(REGRESSORS["xgboost"]())),
        ("lightgbm", REGRESSORS["lightgbm"]()),
        ("catboost", REGRESSORS["catboost"](cat_features=("housing",), one_hot_max_size=9)),
    ]
    assert_held_to(ensemble.VotingRegressor(members).fit(x, Y), x)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_soft_vote_in_different_units_has_only_the_probability_scale(n_classes):
    members = [(name, encoded(CLASSIFIERS[name]())) for name in ("forest", "lightgbm")]
    model = ensemble.VotingClassifier(members, voting="soft", weights=[2, 1])
    model.fit(X, classes(Y, n_classes))
    assert_held_to(model, X)
    wanted = model.predict_proba(X)
    assert_every_method_adds_up(model, X, wanted[:, 1] if n_classes == 2 else wanted)
    with pytest.raises(ValueError, match='scale="probability"'):
        TreeExplainer(model, X)
    assert_held_to(CalibratedClassifierCV(clone(model), cv=2).fit(X, classes(Y, n_classes)), X)


@pytest.mark.parametrize(
    "options",
    [
        {"func": np.log, "inverse_func": np.exp},
        {"func": np.log1p, "inverse_func": np.expm1},
        {"func": np.sqrt, "inverse_func": np.square},
        {"func": np.log10, "inverse_func": lambda y: 10**y},
        {"transformer": pre.StandardScaler()},
        {"transformer": pre.MinMaxScaler()},
        {},
    ],
)
def test_a_transformed_target_is_a_link(options):
    model = TransformedTargetRegressor(encoded(REGRESSORS["lightgbm"]()), **options).fit(X, Y)
    assert_held_to(model, X, jumps=[])
    found = TreeExplainer(model).explain(X)
    np.testing.assert_allclose(found.predictions, model.regressor_.predict(X))
    assert TreeIG(model, X[:3], scale="response").verify(X[:9])


@pytest.mark.parametrize("library", ["xgboost", "forest"])
def test_a_model_for_each_target(library):
    targets = np.column_stack([Y, X.age])
    inner = TransformedTargetRegressor(REGRESSORS[library](), transformer=pre.RobustScaler())
    for regressor in (REGRESSORS[library](), inner):
        assert_held_to(encoded(MultiOutputRegressor(regressor)).fit(X, targets), X, tolerance=2e-5)
    model = MultiOutputClassifier(encoded(CLASSIFIERS[library]()))
    explainer, _ = assert_held_to(model.fit(X, (targets > [5.5, 40]).astype(int)), X)
    assert explainer.output_names[-1] == "1:1"


@pytest.mark.parametrize("objective", ["regression", "binary"])
def test_the_folds_of_a_cross_validation(objective):
    options = {"objective": objective, "verbose": -1}
    data = lightgbm.Dataset(NUMERIC, Y > 5.5)
    model = lightgbm.cv(options, data, 5, nfold=3, return_cvbooster=True)["cvbooster"]
    assert_held_to(model, NUMERIC, lambda rows: np.mean(model.predict(rows), axis=0))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (ensemble.BaggingRegressor(REGRESSORS["xgboost"](), 3, max_features=2), Y),
        (BalancedBaggingClassifier(n_estimators=3, random_state=0), RISK),
        (OneVsRestClassifier(CLASSIFIERS["lightgbm"]()), classes(Y, 3)),
        (RFE(REGRESSORS["forest"](), n_features_to_select=2), Y),
    ],
    ids=lambda it: type(it).__name__,
)
def test_other_wrappers_of_trees(model, y):
    assert_held_to(model.fit(NUMERIC, y), NUMERIC)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: model_selection.FixedThresholdClassifier(inner, threshold=0.3),
        lambda inner: model_selection.FixedThresholdClassifier(
            inner, threshold=0.3, pos_label="bad"
        ),
        lambda inner: model_selection.FixedThresholdClassifier(
            inner, threshold=0.4, response_method="decision_function", pos_label="bad"
        ),
        lambda inner: model_selection.TunedThresholdClassifierCV(inner, cv=2),
    ],
)
def test_a_threshold_is_the_default_cutoff(wrap):
    model = wrap(encoded(CLASSIFIERS["histogram"]())).fit(X, RISK)
    flips = TreeExplainer(model).recourse(X[:40], features=["age", "income", "housing"])
    assert any(flips)
    for at, own in enumerate(flips):
        row = X[at : at + 1]
        for flip in own:
            assert model.predict(row.assign(**{flip.feature: flip.to})) != model.predict(row)


@pytest.mark.parametrize(
    ("model", "y", "words"),
    [
        (ensemble.VotingClassifier([("a", CLASSIFIERS["forest"]())]), RISK, 'voting="soft"'),
        (ensemble.StackingRegressor([("a", REGRESSORS["tree"]())]), Y, "StackingRegressor"),
        (
            TransformedTargetRegressor(REGRESSORS["tree"](), transformer=pre.PowerTransformer()),
            Y,
            r"PowerTransformer.*model\.regressor_",
        ),
        (
            model_selection.GridSearchCV(REGRESSORS["tree"](), {}, refit=False),
            Y,
            "refit=True",
        ),
    ],
)
def test_what_cannot_be_exact_is_refused_truthfully(model, y, words):
    with pytest.raises(ValueError, match=words) as refusal:
        TreeExplainer(model.fit(NUMERIC, y))
    assert "not a sum of trees" not in str(refusal.value)
