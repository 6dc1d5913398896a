"""Tree models of other libraries, each held to its own predictions and to enumeration."""

import pickle

import numpy as np
import pytest
from helpers import classes, shapley, table
from imblearn import ensemble as imbalanced
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from treeshap_rs import TreeExplainer

X, Y = table()
GROUPS = np.arange(len(X)) % 5


def assert_explains(model, predict, rows=X, **options):
    """`predict` takes a frame, and gives what the values should add up to."""
    explainer = TreeExplainer(model, rows[:4], **options)
    wanted = shapley(predict, rows[9:10], rows[:4])
    assert_allclose(explainer.shap_values(rows[9:10])[0], wanted, atol=1e-9)
    if "scale" not in options:
        explainer = TreeExplainer(model, **options)
    explained = pickle.loads(pickle.dumps(explainer)).explain(rows)
    assert_allclose(explained.values.sum(axis=1) + explained.base_values, predict(rows), atol=1e-9)


@pytest.mark.parametrize(
    "kind",
    [
        imbalanced.BalancedRandomForestClassifier,
        imbalanced.BalancedBaggingClassifier,
        imbalanced.EasyEnsembleClassifier,
        imbalanced.RUSBoostClassifier,
    ],
)
def test_imbalanced_learns_ensembles(kind):
    model = kind(n_estimators=3, random_state=0).fit(X, np.minimum(classes(Y, 5), 2))
    assert_explains(model, model.predict_proba, scale="probability")


@pytest.mark.parametrize("name", ["RandomForestRegressor", "ExtraTreesRegressor"])
def test_scikit_optimizes_forests_alone_and_in_a_pipeline(name):
    forest = getattr(pytest.importorskip("skopt.learning"), name)(3, max_depth=4, random_state=0)
    assert_explains(forest.fit(X, Y), forest.predict)
    pipeline = make_pipeline(StandardScaler(), forest).fit(X, Y)
    assert_explains(pipeline, pipeline.predict)


def test_pyods_forest_gives_path_lengths_and_its_own_score():
    iforest = pytest.importorskip("pyod.models.iforest")
    model = iforest.IForest(n_estimators=4, max_features=3, random_state=0).fit(X)
    assert_explains(model, model.decision_function, scale="response")
    inner = TreeExplainer(model.detector_).shap_values(X)
    assert_allclose(TreeExplainer(model).shap_values(X), inner)


@pytest.fixture
def ngboost():
    return pytest.importorskip("ngboost")


NGBOOST = {"n_estimators": 5, "col_sample": 0.75, "verbose": False, "random_state": 0}


def test_ngboost_has_an_output_for_each_parameter(ngboost):
    rows = table(missing=True)[0]
    model = ngboost.NGBRegressor(**NGBOOST).fit(rows, Y)
    assert_explains(model, lambda some: model.pred_param(some.to_numpy()), rows)
    assert_explains(model, model.predict, rows, model_output=0)
    assert_explains(model, lambda some: np.log(model.pred_dist(some).scale), rows, model_output=1)
    limited = TreeExplainer(model).model.predict(rows, tree_limit=2)
    assert_allclose(limited, model.pred_param(rows.to_numpy(), max_iter=2))
    with pytest.raises(ValueError, match="whose last is 1"):
        TreeExplainer(model, model_output=2)


def test_one_parameter_of_ngboost_has_shaps_values(ngboost):
    import shap

    model = ngboost.NGBRegressor(**NGBOOST).fit(X, Y)
    ours, theirs = (it(model, model_output=1) for it in (TreeExplainer, shap.TreeExplainer))
    assert_allclose(ours.shap_values(X), theirs.shap_values(X), atol=1e-9)
    assert_allclose(ours.expected_value, theirs.expected_value, strict=True)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_ngboosts_classifier_has_its_link(ngboost, n_classes):
    distribution = ngboost.distns.k_categorical(n_classes)
    model = ngboost.NGBClassifier(distribution, **NGBOOST).fit(X, classes(Y, n_classes))
    columns = 1 if n_classes == 2 else slice(None)
    assert_explains(model, lambda some: model.predict_proba(some)[:, columns], scale="probability")
    assert_explains(model, lambda some: model.pred_param(some.to_numpy())[:, 0], model_output=0)


def test_ngboost_without_trees_is_refused(ngboost):
    with pytest.raises(ValueError, match="has not been fitted"):
        TreeExplainer(ngboost.NGBRegressor())
    with pytest.raises(ValueError, match="is a Ridge"):
        TreeExplainer(ngboost.NGBRegressor(Base=Ridge(), **NGBOOST).fit(X, Y))


def test_a_subclass_with_its_own_predict_is_refused(ngboost):
    class Capped(ngboost.NGBRegressor):
        def predict(self, rows):
            return np.minimum(super().predict(rows), 100)

    with pytest.raises(ValueError, match="Capped has its own predict"):
        TreeExplainer(Capped(**NGBOOST).fit(X, Y))


@pytest.fixture
def grf():
    return pytest.importorskip("econml.grf")


def test_econmls_regression_forest(grf):
    model = grf.RegressionForest(4, max_depth=4, random_state=0, n_jobs=1)
    model.fit(X, Y, sample_weight=1 + GROUPS)
    assert_explains(model, lambda some: model.predict(some)[:, 0])
    assert_explains(model[0], lambda some: model[0].predict(some)[:, 0])
    model.fit(X, np.column_stack([Y, X.a]))
    assert_explains(model, model.predict)


def test_a_causal_forest_is_no_sum_of_trees_but_their_average_is(grf):
    model = grf.CausalForest(4, max_depth=3, random_state=0, n_jobs=1).fit(X, GROUPS % 2, Y)
    with pytest.raises(ValueError, match=r"pass model\.predict_tree_average"):
        TreeExplainer(model)
    assert_explains(model.predict_tree_average, lambda it: model.predict_tree_average(it)[:, 0])


def test_an_object_is_asked_at_once_and_again_on_the_first_call(grf, monkeypatch):
    model = grf.RegressionForest(4, max_depth=4, random_state=0, n_jobs=1).fit(X, Y)
    explainer = TreeExplainer(model)
    monkeypatch.setattr(grf.RegressionForest, "predict", lambda self, rows: np.ones(len(rows)))
    for call in (lambda: explainer.shap_values(X), lambda: TreeExplainer(model)):
        with pytest.raises(ValueError, match="does not predict what its trees do: predict gives 1"):
            call()
    monkeypatch.setattr(grf.RegressionForest, "predict", lambda self, rows: 1 / 0)
    with pytest.raises(ValueError, match="cannot be checked"):
        TreeExplainer(model)


@pytest.fixture
def gpboost():
    return pytest.importorskip("gpboost")


def train(gpboost, rows, label, likelihood=None, **parameters):
    effects = likelihood and gpboost.GPModel(group_data=GROUPS, likelihood=likelihood)
    parameters |= {"verbose": -1, "num_leaves": 6, "min_data_per_group": 5, "num_threads": 1}
    return gpboost.train(parameters, gpboost.Dataset(rows, label), 4, gp_model=effects)


@pytest.mark.parametrize("likelihood", ["gaussian", "bernoulli_probit"])
def test_gpboost_is_explained_in_its_fixed_effect_and_says_so(gpboost, likelihood):
    rows, target = table(missing=True, categories=True)
    label = target if likelihood == "gaussian" else classes(target, 2)
    model = train(gpboost, rows, label, likelihood)

    def fixed_effect(some):
        groups = np.zeros(len(some), int)
        return model.predict(some, group_data_pred=groups, pred_latent=True)["fixed_effect"]

    with pytest.warns(UserWarning, match="without the random effects"):
        assert_explains(model, fixed_effect, rows)


def test_gpboost_without_random_effects_has_its_link(gpboost):
    model = gpboost.GPBoostClassifier(n_estimators=3, verbose=-1).fit(X, classes(Y, 2))
    assert_explains(model, lambda some: model.predict_proba(some)[:, 1], scale="probability")
    spread = train(gpboost, X, Y, objective="mean_scale_regression")
    assert_allclose(TreeExplainer(spread).model.predict(X)[:, 0], spread.predict(X)["pred_mean"])


def test_gpboost_with_momentum_is_refused(gpboost):
    with pytest.raises(ValueError, match="use_nesterov_acc"):
        TreeExplainer(train(gpboost, X, Y, use_nesterov_acc=True))
