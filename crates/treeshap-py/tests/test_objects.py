"""A fitted object is asked whether it predicts what its trees do, and what it knows is kept."""

import json
import stat

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from helpers import classes, table
from numpy.testing import assert_allclose
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor
from treeshap_rs import TreeExplainer, sklearn_export

X, Y = table()
PARENTS = [xgb.XGBRegressor, lgb.LGBMRegressor, RandomForestRegressor]


@pytest.mark.parametrize("parent", PARENTS)
def test_a_subclass_that_predicts_something_else_is_refused(parent):
    class Capped(parent):
        def predict(self, rows, **options):
            return np.minimum(super().predict(rows, **options), 100.5)

    model = Capped(n_estimators=9).fit(X, Y)
    with pytest.raises(ValueError, match="Capped"):
        TreeExplainer(model).shap_values(X)


@pytest.mark.parametrize("parent", PARENTS)
def test_a_subclass_that_predicts_as_its_parent_is_explained(parent):
    class Described(parent):
        def describe(self):
            return "a model"

    model = Described(n_estimators=3).fit(X, Y)
    assert_allclose(TreeExplainer(model, X[:9]).explain(X).predictions, model.predict(X), atol=1e-4)


def test_an_explainer_outlives_a_refit_of_its_model():
    model = lgb.LGBMRegressor(n_estimators=3, verbose=-1).fit(X, Y)
    explainer, wanted = TreeExplainer(model), model.predict(X)
    model.fit(X, -Y)
    assert_allclose(explainer.explain(X).predictions, wanted)


def test_a_binary_class_is_named_in_results_exports_and_pins(tmp_path):
    labels = np.array(["defaulted", "repaid"])[classes(Y, 2)]
    model = GradientBoostingClassifier(n_estimators=3).fit(X, labels)
    sklearn_export.export(model, tmp_path / "model.json")
    TreeExplainer(model).pin(tmp_path / "model.pin")
    for source in (model, tmp_path / "model.json", tmp_path / "model.pin"):
        assert TreeExplainer(source).explain(X[:1]).explained == 'the class "repaid"'


def test_an_export_has_the_earliest_version_that_holds_it():
    forest = RandomForestRegressor(2, max_depth=2).fit(X, Y)
    named = GradientBoostingClassifier(n_estimators=2).fit(X, 1 + classes(Y, 2))
    assert [json.loads(sklearn_export.to_json(it))["version"] for it in (forest, named)] == [1, 2]


def test_a_written_file_keeps_its_permissions_and_never_replaces_the_model(tmp_path):
    model, path = RandomForestRegressor(2, max_depth=2).fit(X, Y), tmp_path / "private.json"
    path.touch(0o600)
    for write in (TreeExplainer(model).pin, lambda path: sklearn_export.export(model, path)):
        write(path)
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with pytest.raises(ValueError, match="also an input"):
        TreeExplainer(path).pin(path)


def test_adaboost_from_before_its_formula_changed_is_refused(monkeypatch):
    from sklearn.ensemble import AdaBoostClassifier

    model = AdaBoostClassifier(n_estimators=2).fit(X, classes(Y, 3))
    monkeypatch.setattr("sklearn.__version__", "1.3.0")
    with pytest.raises(ValueError, match="another formula"):
        TreeExplainer(model)
