"""Every family of model, fitted live and held to its own predictions."""

import catboost as cb
import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from helpers import classes, shapley, table
from numpy.testing import assert_allclose
from sklearn import ensemble as sk
from sklearn import tree
from sklearn.ensemble._iforest import _average_path_length
from treeshap_rs import TreeExplainer, TreeIG

FEW = {"n_estimators": 8, "max_depth": 3, "random_state": 0}
LGB = {**FEW, "verbose": -1, "min_child_samples": 5}
CAT = {"iterations": 8, "depth": 3, "verbose": False, "allow_writing_files": False}
HIST = {"max_iter": 8, "max_depth": 3}
NAN, LABELS = {"missing": True}, {"missing": True, "categories": True}

# The estimator, its target (a number of classes, or a kind), and the kind of data.
FAMILIES = {
    "xgb": (xgb.XGBRegressor(**FEW), "number", NAN),
    "xgb-binary": (xgb.XGBClassifier(**FEW), 2, NAN),
    "xgb-multiclass": (xgb.XGBClassifier(**FEW), 3, {}),
    "xgb-dart": (xgb.XGBRegressor(**FEW, booster="dart", rate_drop=0.5), "number", {}),
    "xgb-forest": (xgb.XGBRegressor(**FEW, num_parallel_tree=3, subsample=0.5), "number", {}),
    "xgb-marker": (xgb.XGBRegressor(**FEW, missing=0.1), "number", {}),
    "xgb-poisson": (xgb.XGBRegressor(**FEW, objective="count:poisson"), "number", {}),
    "xgb-vector": (xgb.XGBRegressor(**FEW, multi_strategy="multi_output_tree"), "pair", {}),
    "xgb-labels": (xgb.XGBRegressor(**FEW, enable_categorical=True), "number", LABELS),
    "lgb": (lgb.LGBMRegressor(**LGB), "number", NAN),
    "lgb-sigmoid": (lgb.LGBMClassifier(**LGB, sigmoid=0.4), 2, {}),
    "lgb-multiclass": (lgb.LGBMClassifier(**LGB), 3, NAN),
    "lgb-zero": (lgb.LGBMRegressor(**LGB, zero_as_missing=True), "number", NAN),
    "lgb-dart": (lgb.LGBMRegressor(**LGB, boosting_type="dart"), "number", {}),
    "lgb-forest": (
        lgb.LGBMRegressor(**LGB, boosting_type="rf", subsample=0.5, subsample_freq=1),
        "number",
        {},
    ),
    "lgb-labels": (lgb.LGBMRegressor(**LGB, min_data_per_group=5), "number", LABELS),
    "cat-bias": (cb.CatBoostRegressor(**CAT), "number", NAN),
    "cat-nan-max": (cb.CatBoostClassifier(**CAT, nan_mode="Max"), 2, NAN),
    "cat-multiclass": (cb.CatBoostClassifier(**CAT), 3, {}),
    "cat-lossguide": (cb.CatBoostRegressor(**CAT, grow_policy="Lossguide"), "number", {}),
    "cat-labels": (
        cb.CatBoostRegressor(**CAT, cat_features=["d"], one_hot_max_size=9),
        "number",
        LABELS,
    ),
    "tree": (tree.DecisionTreeRegressor(random_state=0), "number", NAN),
    "tree-classifier": (tree.DecisionTreeClassifier(max_depth=4), 3, {}),
    "forest": (sk.RandomForestRegressor(8, random_state=0), "number", {}),
    "forest-binary": (sk.RandomForestClassifier(**FEW), 2, NAN),
    "extra-trees-pair": (sk.ExtraTreesRegressor(**FEW), "pair", {}),
    "boosting": (sk.GradientBoostingRegressor(**FEW), "number", {}),
    "boosting-exponential": (sk.GradientBoostingClassifier(**FEW, loss="exponential"), 2, {}),
    "boosting-multiclass": (sk.GradientBoostingClassifier(**FEW), 3, {}),
    "histogram-labels": (
        sk.HistGradientBoostingRegressor(**HIST, categorical_features="from_dtype"),
        "number",
        LABELS,
    ),
    "histogram-multiclass": (sk.HistGradientBoostingClassifier(**HIST), 3, NAN),
    "bagging": (sk.BaggingRegressor(max_features=3, random_state=0), "number", {}),
    "adaboost": (sk.AdaBoostClassifier(n_estimators=8), 3, {}),
    "isolation": (sk.IsolationForest(n_estimators=8, random_state=0), "number", {}),
}


def raw_of(model):
    """The library's own raw prediction."""
    if isinstance(model, xgb.XGBModel):
        return lambda x: model.predict(x, output_margin=True)
    if isinstance(model, lgb.LGBMModel):
        # A forest's raw score is the sum of its trees, but what it predicts is their mean.
        return lambda x: model.predict(x, raw_score=model.boosting_type != "rf")
    if isinstance(model, cb.CatBoost):
        return lambda x: model.predict(x, prediction_type="RawFormulaVal")
    if isinstance(model, sk.IsolationForest):
        expected = _average_path_length([model.max_samples_])
        return lambda x: -np.log2(-model.score_samples(x)) * expected
    return next(
        getattr(model, name)
        for name in ("decision_function", "predict_proba", "predict")
        if hasattr(model, name)
    )


@pytest.fixture(scope="module", params=FAMILIES)
def fitted(request):
    model, target, kind = FAMILIES[request.param]
    x, y = table(**kind)
    y = (
        {"number": y, "pair": np.c_[y, x.c]}[target]
        if isinstance(target, str)
        else classes(y, target)
    )
    # XGBoost adds its trees in single precision.
    return model.fit(x, y), x, 1e-4 if isinstance(model, xgb.XGBModel) else 1e-9


def test_every_method_adds_up_to_the_librarys_prediction(fitted):
    model, x, tolerance = fitted
    for explainer in (TreeExplainer(model), TreeExplainer(model, x[:20]), TreeIG(model, x[:3])):
        found = explainer.explain(x)
        assert_allclose(found.base_values + found.values.sum(1), raw_of(model)(x), atol=tolerance)
        assert explainer.verify(x[:5])


def test_interventional_values_equal_enumeration_over_the_librarys_predict(fitted):
    model, x, tolerance = fitted
    values = TreeExplainer(model, x[:30]).shap_values(x[40:43])
    for row in range(3):
        assert_allclose(
            values[row], shapley(raw_of(model), x[40 + row :][:1], x[:30]), atol=tolerance
        )


def test_probabilities_use_the_models_own_link(fitted):
    model, x, _ = fitted
    if not hasattr(model, "predict_proba"):
        pytest.skip("not a classifier")
    exact = TreeExplainer(model, x[:10], scale="probability").explain(x[40:50])
    predict = (
        model.predict_proba if exact.values.ndim == 3 else lambda x: model.predict_proba(x)[:, 1]
    )
    assert_allclose(exact.values[0], shapley(predict, x[40:41], x[:10]), atol=1e-6)
    rescaled = TreeExplainer(model, x[:10], model_output="probability").explain(x[40:50])
    assert_allclose(rescaled.base_values + rescaled.values.sum(1), predict(x[40:50]), atol=1e-6)
    assert_allclose(
        TreeIG(model, x[:1], scale="probability").explain(x).predictions, predict(x), atol=1e-6
    )
