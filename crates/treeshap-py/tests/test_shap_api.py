"""shap's calls and shapes, and the faults of shap that must not come with them."""

import lightgbm as lgb
import matplotlib
import numpy as np
import pytest
import shap
import xgboost as xgb
from helpers import CUSTOMERS, WORKED_EXAMPLE, classes, shapley, table
from numpy.testing import assert_allclose
from sklearn import ensemble as sk
from sklearn import linear_model, tree
from treeshap_rs import TreeExplainer

FEW = {"n_estimators": 8, "max_depth": 3, "random_state": 0}
FRAME, Y = table()
# Between split points, where shap's single precision does no harm.
X = FRAME.to_numpy() + np.random.default_rng(1).uniform(0.01, 0.02, FRAME.shape)

WHERE_SHAP_IS_RIGHT = {
    "forest": (sk.RandomForestRegressor(**FEW), Y),
    "forest-binary": (sk.RandomForestClassifier(**FEW), classes(Y, 2)),
    "forest-pair": (sk.RandomForestRegressor(**FEW), np.c_[Y, X[:, 3]]),
    "boosting-binary": (sk.GradientBoostingClassifier(**FEW), classes(Y, 2)),
    "histogram-multiclass": (sk.HistGradientBoostingClassifier(max_iter=4), classes(Y, 3)),
    "xgb": (xgb.XGBRegressor(**FEW), Y - 100),
    "lgb-binary": (lgb.LGBMClassifier(**FEW, verbose=-1), classes(Y, 2)),
    "lgb-multiclass": (lgb.LGBMClassifier(**FEW, verbose=-1), classes(Y, 3)),
}


@pytest.mark.parametrize("background", [None, X[100:150]], ids=["path", "interventional"])
@pytest.mark.parametrize("name", WHERE_SHAP_IS_RIGHT)
def test_values_and_shapes_are_shaps(name, background):
    model, y = WHERE_SHAP_IS_RIGHT[name]
    model.fit(FRAME.to_numpy(), y)
    ours, theirs = TreeExplainer(model, background), shap.TreeExplainer(model, background)
    pairs = [
        (ours.shap_values(X[:20]), theirs.shap_values(X[:20])),
        (ours.expected_value, theirs.expected_value),
    ]
    pairs.append((ours(X[:20]).base_values, theirs(X[:20]).base_values))
    if background is None:
        pairs.append((ours.shap_interaction_values(X[:5]), theirs.shap_interaction_values(X[:5])))
    for got, wanted in pairs:
        assert np.shape(got) == np.shape(wanted)
        assert_allclose(got, wanted, atol=2e-5)


def test_the_worked_example_as_a_dictionary_of_arrays():
    assert_allclose(TreeExplainer(WORKED_EXAMPLE).shap_values(np.ones(3)), [73 / 3, 3, 32 / 3])
    explainer = TreeExplainer(WORKED_EXAMPLE, CUSTOMERS)
    assert_allclose(explainer.shap_values([[1, 1, 1]]), [[23, 3, 12]])
    assert explainer.expected_value == pytest.approx(52)


@pytest.mark.parametrize("output", ["probability", "log_loss", "predict_proba"])
def test_model_output_is_shaps_rescaling(output):
    y = classes(Y, 2)
    histogram = sk.HistGradientBoostingClassifier(max_iter=5)
    model = (
        histogram
        if output == "predict_proba"
        else lgb.LGBMClassifier(**FEW, objective="binary", verbose=-1)
    )
    model.fit(FRAME.to_numpy(), y)
    ours, theirs = (
        make(model, X[100:130], model_output=output) for make in (TreeExplainer, shap.TreeExplainer)
    )
    labels = y[:10] if output == "log_loss" else None
    assert_allclose(ours.shap_values(X[:10], labels), theirs.shap_values(X[:10], labels), atol=1e-6)
    base = [
        it.expected_value(1) if output == "log_loss" else it.expected_value for it in (ours, theirs)
    ]
    assert_allclose(*base, atol=1e-6)


def test_the_whole_background_is_used_in_any_order_and_with_weights():
    model, weights = sk.RandomForestRegressor(**FEW).fit(FRAME, Y), np.arange(300.0)
    wanted = shapley(model.predict, FRAME[:1], FRAME)
    for background in (FRAME, FRAME[::-1], shap.maskers.Independent(FRAME, max_samples=300)):
        assert_allclose(
            TreeExplainer(model, background).shap_values(FRAME[:1])[0], wanted, atol=1e-9
        )
    weighted = TreeExplainer(model, FRAME, weights=weights).shap_values(FRAME[:1])[0]
    assert_allclose(weighted, shapley(model.predict, FRAME[:1], FRAME, weights), atol=1e-9)


def test_paired_rows_each_have_their_own_reference():
    model = sk.RandomForestRegressor(**FEW).fit(FRAME, Y)
    wanted = [shapley(model.predict, FRAME[row:][:1], FRAME[row + 3 :][:1]) for row in range(3)]
    assert_allclose(
        TreeExplainer(model, FRAME[3:6], paired=True).shap_values(FRAME[:3]), wanted, atol=1e-9
    )
    later = TreeExplainer(model, paired=True)
    assert_allclose(later.shap_values(FRAME[:3], references=FRAME[3:6]), wanted, atol=1e-9)


def test_interventional_interactions_are_not_zero():
    # Against (0, 0, 0), group and usage add 40 together, and plan adds 20 only without group.
    cells = TreeExplainer(WORKED_EXAMPLE, np.zeros(3)).shap_interaction_values(np.ones(3))
    assert_allclose(cells, [[40, -10, 20], [-10, 20, 0], [20, 0, 0]], atol=1e-12)
    means = TreeExplainer(WORKED_EXAMPLE, np.zeros(3)).mean_absolute_interactions(
        np.array([[1.0] * 3, [0] * 3])
    )
    assert_allclose(means, np.abs(cells) / 2, atol=1e-12)


def test_banzhaf_values_weigh_every_coalition_equally():
    # F = 12 only when all three are known: one coalition of the others in four.
    model = tree.DecisionTreeRegressor().fit(
        cube := np.indices((2, 2, 2)).reshape(3, -1).T, 12 * cube.all(1)
    )
    assert_allclose(
        TreeExplainer(model, np.zeros(3), index="banzhaf").shap_values(np.ones(3)), [3, 3, 3]
    )


def test_interactions_that_cannot_fit_are_refused_with_their_size():
    with pytest.raises(MemoryError, match="GiB"):
        TreeExplainer(WORKED_EXAMPLE).shap_interaction_values(np.broadcast_to(0.0, (10**6, 10**5)))


def test_lightgbm_interactions_with_many_categories_sum_to_its_own_values():
    x = FRAME.assign(d=np.arange(300) % 40)
    model = lgb.LGBMRegressor(**FEW, verbose=-1, min_data_per_group=2, cat_smooth=1)
    model.fit(x, Y + 5 * (x.d % 3), categorical_feature=["d"])
    cells = TreeExplainer(model).shap_interaction_values(x)
    assert_allclose(cells.sum(2), model.predict(x, pred_contrib=True)[:, :-1], atol=1e-9)


def test_lightgbm_reads_nan_as_zero_where_training_saw_none():
    model, rows = lgb.LGBMRegressor(**FEW, verbose=-1).fit(FRAME, Y), FRAME[:9].assign(a=np.nan)
    assert_allclose(
        TreeExplainer(model, rows[1:]).shap_values(FRAME[:1])[0],
        shapley(model.predict, FRAME[:1], rows[1:]),
        atol=1e-9,
    )


def test_a_path_over_150_features_keeps_its_precision():
    model = tree.DecisionTreeRegressor().fit(x := np.eye(151)[:, :150], np.arange(151) == 150)
    # Each split peels off one row, and the order of peeling is the order of the features' values.
    assert model.get_depth() == 150
    values = TreeExplainer(model).shap_values(x[150])
    assert (values > 0).all()
    assert values.sum() == pytest.approx(1 - 1 / 151, abs=1e-12)


def test_the_best_iteration_is_explained_unless_a_limit_is_given():
    model = xgb.XGBRegressor(n_estimators=60, early_stopping_rounds=5, learning_rate=0.9)
    model.fit(X[:150], Y[:150], eval_set=[(X[150:], Y[150:])], verbose=False)
    explainer, total = TreeExplainer(model), model.get_booster().num_boosted_rounds()
    before = explainer.expected_value
    for limit, rounds in ((-1, total), (2, 2), (None, model.best_iteration + 1)):
        values = explainer.shap_values(X, tree_limit=limit)
        assert_allclose(
            values.sum(1) + explainer.expected_value,
            model.predict(X, iteration_range=(0, rounds)),
            atol=1e-3,
        )
    assert explainer.expected_value == before
    booster = TreeExplainer(model.get_booster()).explain(X)
    assert_allclose(booster.predictions, model.get_booster().predict(xgb.DMatrix(X)), atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"approximate": True}, "always exact"),
        ({"link": "logit"}, "link"),
        ({"feature_perturbation": "interventional"}, "needs data"),
        ({"model_output": "probability"}, "needs background"),
        ({"data": CUSTOMERS, "model_output": "probability"}, "not a probability"),
        ({"data": CUSTOMERS[:0]}, "no rows"),
        ({"data": CUSTOMERS, "weights": -np.ones(10)}, "not negative"),
        ({"data": CUSTOMERS[:, :2]}, "2 columns"),
    ],
)
def test_what_cannot_be_honoured_raises(options, message):
    with pytest.raises(ValueError, match=message):
        TreeExplainer(WORKED_EXAMPLE, **options)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lgb.LGBMRegressor(**FEW, verbose=-1, linear_tree=True), "linear"),
        (sk.AdaBoostRegressor(n_estimators=3), "median"),
        (linear_model.Ridge(), "Ridge"),
    ],
)
def test_what_cannot_be_explained_exactly_is_refused(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        TreeExplainer(model.fit(FRAME.assign(d=np.arange(300) % 9), Y + 9 * (np.arange(300) % 9)))


def test_shaps_plots_draw_our_result():
    matplotlib.use("Agg")
    x, y = table(categories=True)
    found = TreeExplainer(lgb.LGBMRegressor(**FEW, verbose=-1).fit(x, y))(x)
    assert isinstance(found, shap.Explanation)
    axes = shap.plots.waterfall(found[0], show=False)
    labels = [label.get_text() for axis in axes.figure.axes for label in axis.get_yticklabels()]
    assert f"{x.d[0]} = d" in labels
    matplotlib.pyplot.close()
    assert {
        label.get_text() for label in shap.plots.beeswarm(found, show=False).get_yticklabels()
    } == set("abcd")


def test_covers_are_counted_in_data_under_tree_path_dependent():
    tree = dict(WORKED_EXAMPLE["trees"][0])
    expected = TreeExplainer(WORKED_EXAMPLE).shap_values(CUSTOMERS)
    # The customers are the rows that the example's covers count.
    for covers in ({}, {"node_sample_weight": np.array([4.0, 2, 2, 1, 1, 1, 1])}):
        bare = {name: it for name, it in tree.items() if name != "node_sample_weight"} | covers
        explainer = TreeExplainer(
            {"trees": [bare]}, CUSTOMERS, feature_perturbation="tree_path_dependent"
        )
        np.testing.assert_allclose(explainer.shap_values(CUSTOMERS), expected, atol=1e-12)
        assert explainer.expected_value == pytest.approx(52)
