"""The less used parts of shap's explainer: its model, its files, and its test of a masker."""

import io
import pickle

import lightgbm as lgb
import numpy as np
import pytest
import shap
from helpers import classes, shapley, table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.multiclass import OneVsRestClassifier
from treeshap_rs import TreeExplainer

X, Y = table()
LABELS = classes(Y, 2)
BOOSTER = lgb.LGBMClassifier(n_estimators=5, verbose=-1).fit(X, LABELS)
FOREST = RandomForestClassifier(3, max_depth=3, random_state=0).fit(X, classes(Y, 3))


def test_the_model_predicts_each_output():
    model = TreeExplainer(BOOSTER).model
    assert_allclose(model.predict(X), BOOSTER.predict(X, raw_score=True))
    assert_allclose(model.predict(X, output="probability"), BOOSTER.predict_proba(X)[:, 1])
    assert_allclose(model.predict(X, output="predict_proba"), BOOSTER.predict_proba(X))
    limited = BOOSTER.predict(X, raw_score=True, num_iteration=2)
    assert_allclose(model.predict(X, tree_limit=2), limited)
    assert_allclose(model.predict(X.iloc[0]), model.predict(X)[0], strict=True)
    assert_allclose(TreeExplainer(FOREST).model.predict(X), FOREST.predict_proba(X))


@pytest.mark.parametrize("model", [BOOSTER, CalibratedClassifierCV(BOOSTER, cv=2).fit(X, LABELS)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model_output": "probability"},
        {"model_output": "predict_proba"},
        {"model_output": "log_loss"},
        {"scale": "response"},
    ],
)
def test_the_model_predicts_what_the_values_add_up_to(model, options):
    explainer = TreeExplainer(model, X[:4], **options)
    labels = LABELS[:9] if "log_loss" in options.values() else None
    explained = explainer(X[:9], labels)
    totals = explained.values.sum(axis=1) + explained.base_values
    assert_allclose(explainer.model.predict(X[:9], labels), totals, atol=1e-12)


def test_an_output_that_the_model_lacks_is_refused():
    model = TreeExplainer(lgb.LGBMRegressor(n_estimators=2, verbose=-1).fit(X, Y)).model
    refusals = {"probability": "not probability", "log_loss": "needs an", "margin": "one of"}
    for output, message in refusals.items():
        with pytest.raises(ValueError, match=message):
            model.predict(X, output=output)


def test_the_raw_output_of_a_loss_needs_no_labels():
    model = TreeExplainer(BOOSTER, X[:4], model_output="log_loss").model
    assert_allclose(model.predict(X, output="raw"), BOOSTER.predict(X, raw_score=True))


@pytest.mark.parametrize("output", ["probability", "predict_proba"])
def test_a_forests_probability_needs_no_background(output):
    explainer = TreeExplainer(FOREST, model_output=output)
    assert_array_equal(explainer.shap_values(X), TreeExplainer(FOREST).shap_values(X))
    totals = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    assert_allclose(totals, FOREST.predict_proba(X), atol=1e-12)

    explainer = TreeExplainer(FOREST, X[:4], model_output=output)
    wanted = shapley(FOREST.predict_proba, X[9:10], X[:4])
    assert_allclose(explainer.shap_values(X[9:10])[0], wanted, atol=1e-12)
    assert_allclose(explainer.shap_interaction_values(X[9:10])[0].sum(axis=1), wanted, atol=1e-12)


def test_a_probability_that_a_link_changes_still_needs_a_background():
    with pytest.raises(ValueError, match="needs background"):
        TreeExplainer(OneVsRestClassifier(FOREST).fit(X, classes(Y, 3)), model_output="probability")


def test_a_number_as_model_output_is_for_ngboost():
    with pytest.raises(ValueError, match="NGBoost"):
        TreeExplainer(FOREST, model_output=0)


def test_saved_explainers_load_from_a_stream_or_a_path(tmp_path):
    explainer = TreeExplainer(BOOSTER, X[:4], model_output="predict_proba")
    stream = io.BytesIO()
    explainer.save(stream)
    explainer.save(tmp_path / "saved")
    stream.seek(0)
    for file in (stream, tmp_path / "saved"):
        assert_array_equal(TreeExplainer.load(file).shap_values(X), explainer.shap_values(X))


def test_load_refuses_other_files(tmp_path):
    TreeExplainer(BOOSTER).pin(tmp_path / "model.pin")
    for file in (tmp_path / "model.pin", io.BytesIO(), io.BytesIO(pickle.dumps([]))):
        with pytest.raises(ValueError, match="not a file that save wrote"):
            TreeExplainer.load(file)


def test_it_says_which_models_and_maskers_it_supports():
    supports = TreeExplainer.supports_model_with_masker
    assert all(supports(FOREST, it) for it in (None, X, shap.maskers.Independent(X[:9])))
    assert not any(supports(FOREST, it) for it in (shap.maskers.Partition(X[:9]), np.where))
    others = (Ridge().fit(X, Y), RandomForestClassifier(), lgb.LGBMRegressor(), FOREST.predict)
    assert not any(supports(it, None) for it in others)
