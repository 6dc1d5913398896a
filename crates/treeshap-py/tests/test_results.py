"""Results behave like data: they can be indexed, turned into frames, shown, and drawn by shap."""

import json
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import lightgbm as lgb
import matplotlib
import numpy as np
import pandas as pd
import pytest
import shap
from helpers import CREDIT, classes, table
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from treeshap_rs import TreeExplainer, TreeIG

matplotlib.use("Agg")

X, Y = table(missing=True, categories=True)
X.index = pd.Index([f"id{at}" for at in range(len(X))], name="account")
LABELS = np.array(["low", "middle", "top"])[classes(Y, 3)]
BINARY = lgb.LGBMClassifier(n_estimators=9, verbose=-1).fit(X, classes(Y, 2))
MULTICLASS = lgb.LGBMClassifier(n_estimators=4, verbose=-1).fit(X, LABELS)
ROWS = X[:40]
MASK = ROWS.a > 0
ROW_KEYS = [slice(3, 20, 2), slice(None, None, -1), [5, -1, 5], MASK.to_numpy(), MASK, []]


def texts(plot):
    return " ".join(ElementTree.fromstring(plot.svg).itertext())


def findings(rows=ROWS):
    explainer = TreeExplainer(BINARY, X, never="a")
    return [
        explainer.explain(rows),
        explainer.reasons(rows, adverse="high", cutoff=0.4, top=2, bootstrap=3),
        explainer.recourse(rows, 0.5, ["a", "d"]),
        explainer.counterfactual(rows, 0.5, ["a", "d"]),
        TreeIG(BINARY, X[50:51]).trace(rows),
    ]


def test_the_frame_is_the_librarys_own_values_under_the_callers_index():
    wanted = BINARY.predict(ROWS, pred_contrib=True)[:, :-1]
    found = TreeExplainer(BINARY).explain(ROWS).to_pandas()
    pd.testing.assert_frame_equal(found, pd.DataFrame(wanted, ROWS.index, ROWS.columns))

    wanted = MULTICLASS.predict(ROWS, pred_contrib=True).reshape(40, 3, 5)
    found = TreeExplainer(MULTICLASS).explain(ROWS).to_pandas()
    assert found.index.equals(ROWS.index)
    assert_allclose(found["b", "top"], wanted[:, 2, 1], atol=1e-12)


@pytest.mark.parametrize("key", ROW_KEYS)
def test_picked_rows_are_what_those_rows_alone_would_give(key):
    rows = ROWS.iloc[np.asarray(key) if key is MASK else key]
    for whole, alone in zip(findings(), findings(rows), strict=True):
        picked = whole[key]
        assert type(picked) is type(whole)
        assert len(picked) == len(list(picked)) == len(rows)
        pd.testing.assert_frame_equal(picked.to_pandas(), alone.to_pandas())
        assert repr(picked) == repr(alone)


def test_a_pandas_mask_goes_by_its_labels():
    explanation = TreeExplainer(BINARY).explain(ROWS)
    unknown = MASK.astype("boolean").mask(~MASK)
    for mask in (MASK[::-1], X.a > 0, unknown):
        assert explanation[mask].to_pandas().index.equals(ROWS[MASK].index)
    with pytest.raises(IndexError, match="index"):
        explanation[MASK.reset_index(drop=True)]


def test_rows_without_an_index_keep_their_positions():
    explanation = TreeExplainer(BINARY).explain(ROWS.to_dict("records"))
    assert explanation[10:][::10].to_pandas().index.tolist() == [10, 20, 30]


@pytest.mark.parametrize(
    ("key", "error"),
    [
        (40, IndexError),
        ([0, -41], IndexError),
        ([True, False], IndexError),
        ((0, 0, 0), IndexError),
        (["a", "a"], IndexError),
        ("e", KeyError),
        (1.5, TypeError),
        (True, TypeError),
        (pd.Index([1, 2]), TypeError),
    ],
)
def test_a_key_that_fits_nothing_or_could_mean_two_things_is_refused(key, error):
    with pytest.raises(error):
        TreeExplainer(BINARY).explain(ROWS)[key]


@pytest.mark.parametrize(
    ("key", "as_numpy"),
    [
        (3, 3),
        ("d", np.s_[:, 3]),
        (["d", "a"], np.s_[:, [3, 0]]),
        (X.columns[1:], np.s_[:, 1:]),
        (np.s_[:, "b"], np.s_[:, 1]),
        (np.s_[..., "top"], np.s_[..., 2]),
        (np.s_[:, :, ["top", "low"]], np.s_[:, :, [2, 0]]),
        (np.s_[2:9, "d", 1], np.s_[2:9, 3, 1]),
        (np.s_[-1, "d", "low"], np.s_[-1, 3, 0]),
    ],
)
def test_an_explanation_is_indexed_as_its_values_are(key, as_numpy):
    explanation = TreeExplainer(MULTICLASS).explain(ROWS, offset=np.ones((40, 3)))
    picked = pickle.loads(pickle.dumps(explanation[key]))
    assert_array_equal(np.asarray(picked), explanation.values[as_numpy])
    assert_array_equal(picked.to_pandas().to_numpy().ravel(), picked.values.ravel())
    assert np.shape(picked.offsets) == np.shape(picked.predictions)
    assert repr(picked).count("\n") < 15


def test_plots_of_picked_rows_are_those_of_the_rows_alone():
    explainer = TreeExplainer(MULTICLASS, X)
    picked = explainer.explain(ROWS)[MASK][1:, :, "top"]
    alone = explainer.explain(ROWS[MASK][1:])
    for plot in ("waterfall", "bar", "beeswarm", "heat_map"):
        assert getattr(picked, plot)().svg == getattr(alone, plot)(output="top").svg
    assert picked["d"].dependence().svg == alone.dependence("d", output="top").svg
    assert picked.explained == 'the class "top"'
    with pytest.raises(ValueError, match="not among those picked"):
        picked.bar(output="low")

    tree_ig = TreeIG(BINARY, X[50:51])
    explanation = tree_ig.explain(ROWS)
    assert explanation[5:][2].staircase().svg == explanation.staircase(7).svg


def test_some_of_the_features_never_pretend_to_add_up():
    explanation = TreeExplainer(BINARY, groups={"first two": ["a", "b"]}).explain(ROWS)
    some = explanation[["d", "first two"]]
    for plot in (some.bar(), some.beeswarm()):
        assert "first two" in texts(plot) and "c" not in texts(plot).split()
    for draw in (some.waterfall, some.heat_map, lambda: explanation.side_by_side(some)):
        with pytest.raises(ValueError, match="needs all the features"):
            draw()
    assert some.to_shap().base_values is None
    assert explanation[:, ::-1].waterfall().svg == explanation.waterfall().svg


def test_every_result_shows_briefly_and_keeps_names_as_text():
    rows = X.rename(columns={"b": "<b>&\x1b"}).set_axis([f"<i>{at}" for at in range(len(X))])
    model = lgb.LGBMClassifier(n_estimators=9, verbose=-1).fit(rows, classes(Y, 2))
    explainer = TreeExplainer(model, rows)
    results = [
        explainer.explain(rows),
        explainer.explain(rows)[0],
        explainer.reasons(rows, adverse="high"),
        explainer.recourse(rows, 0.5, list(rows)),
        explainer.counterfactual(rows[:20], 0.5, list(rows)),
        explainer.compare(TreeExplainer(model), rows),
        explainer.verify(rows[:20], predictions=np.zeros(20)),
        explainer.coalitions(rows[:1]),
        explainer.leaf_shares(rows[:1], "a"),
        TreeIG(model, rows[:1]).trace(rows),
    ]
    for result in results:
        assert repr(result).count("\n") < 15 and "\x1b" not in repr(result)
        tags = {element.tag for element in ElementTree.fromstring(result._repr_html_()).iter()}
        assert tags <= {"div", "p", "table", "thead", "tbody", "tr", "th", "td"}
        assert len(result.to_pandas()) > 0
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_results_show_without_pandas():
    program = f"""
import sys; sys.modules["pandas"] = None
import numpy, treeshap_rs
explainer = treeshap_rs.TreeExplainer({str(CREDIT / "model.json")!r})
rows = numpy.zeros((30, len(explainer.feature_names)))
for result in explainer.explain(rows), explainer.reasons(rows, adverse="high"):
    print(result[5:], result._repr_html_())
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


def test_what_was_withheld_shows_even_for_rows_without_a_line():
    values = pd.DataFrame(BINARY.predict(ROWS, pred_contrib=True)[:, :-1], columns=X.columns)
    reasons = TreeExplainer(BINARY, never=list(X)).reasons(ROWS, adverse="high")
    assert reasons.to_pandas().empty
    assert f"a ({(values.a > 0).sum()})" in repr(reasons)
    assert f"No reason is left for {(values > 0).any(axis=1).sum()} " in reasons._repr_html_()


def test_findings_that_were_lists_and_dicts_still_are():
    explainer = TreeExplainer(BINARY)
    recourse = explainer.recourse(ROWS, 0.5, "a")
    assert recourse[:2] == [recourse[0], recourse[1]]
    assert len(json.loads(json.dumps(recourse))) == 40
    assert recourse.caveat in repr(recourse)
    assert isinstance(explainer.coalitions(ROWS[:1]), dict)
    recourse.reverse()
    assert recourse.to_pandas().index.dtype.kind == "i"


SHAP_PLOTS = {
    "waterfall": lambda it: shap.plots.waterfall(it[0].to_shap(), show=False),
    "waterfall of its row": lambda it: shap.plots.waterfall(it.to_shap()[0], show=False),
    "bar": lambda it: shap.plots.bar(it.to_shap(), show=False),
    "bar of a row": lambda it: shap.plots.bar(it[0].to_shap(), show=False),
    "bar of some": lambda it: shap.plots.bar(it[["d", "c"]].to_shap(), show=False),
    "beeswarm": lambda it: shap.plots.beeswarm(it.to_shap(), show=False),
    "beeswarm of some": lambda it: shap.plots.beeswarm(it[["d", "c"]].to_shap(), show=False),
    "scatter": lambda it: shap.plots.scatter(it["c"].to_shap(), show=False),
    "scatter of labels": lambda it: shap.plots.scatter(it["d"].to_shap(), show=False),
    "scatter of the first": lambda it: shap.plots.scatter(it[:, 0].to_shap(), show=False),
    "scatter in colour": lambda it: shap.plots.scatter(
        it.to_shap()[:, "d"], color=it.to_shap(), show=False
    ),
    "scatter coloured by labels": lambda it: shap.plots.scatter(
        it["c"].to_shap(), color=it["d"].to_shap(), show=False
    ),
    "heatmap": lambda it: shap.plots.heatmap(it.to_shap(), show=False),
    "violin": lambda it: shap.plots.violin(it.to_shap(), show=False),
    "force": lambda it: shap.plots.force(it[0].to_shap(), matplotlib=True, show=False),
    "force of all": lambda it: shap.plots.force(it.to_shap()).html(),
}


@pytest.mark.filterwarnings("ignore:All-NaN slice")
@pytest.mark.parametrize("plot", SHAP_PLOTS)
def test_shaps_plots_take_categories_groups_and_a_class(plot):
    grouped = TreeExplainer(MULTICLASS, groups={"first two": ["a", "b"]})
    gaps = ROWS.assign(d=ROWS.d.mask(ROWS.a < -1))
    for explanation in (TreeExplainer(BINARY).explain(gaps), grouped.explain(ROWS)[..., "top"]):
        SHAP_PLOTS[plot](explanation)
        pyplot.close("all")


def test_shap_picks_a_class_by_itself():
    explanation = TreeExplainer(MULTICLASS).explain(ROWS)
    for theirs in (explanation.to_shap()[0, :, "top"], explanation[0].to_shap()[:, "top"]):
        assert_array_equal(theirs.values, explanation.values[0, :, 2])
        assert theirs.base_values == explanation.base_values[0, 2]
        assert list(theirs.feature_names) == list(X)
