"""Dependence plots and the report, against the training library's own numbers."""

import html
import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from treeshap_rs import TreeExplainer


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(3000, 4)), columns=list("abcd"))
    y = 2 * x.a + 2 * x.a * x.c + x.b + rng.logistic(size=len(x)) > 0
    return xgboost.XGBClassifier(n_estimators=20, max_depth=3).fit(x, y), x


def test_the_colour_is_the_feature_that_xgboost_finds_to_interact_most(fitted):
    model, x = fitted
    pairs = np.abs(model.get_booster().predict(xgboost.DMatrix(x), pred_interactions=True))
    partner = x.columns[1 + pairs.mean(axis=0)[0, 1:4].argmax()]
    found = TreeExplainer(model).explain(x)
    wanted = f"{partner} interacts most with a, by the exact interaction values of 500 of the rows"
    assert wanted in found.dependence("a").svg
    assert f"{partner} best accounts" in pickle.loads(pickle.dumps(found)).dependence("a").svg
    for color in (False, None, "b", 1):
        assert "interact" not in found.dependence("a", color=color).svg
    assert ">A &amp; B<" in found.dependence("a", title="A & B").svg
    assert found.bar(title="x").titled(None).svg == found.bar().svg


def test_a_group_is_plotted_against_a_member(fitted):
    model, x = fitted
    found = TreeExplainer(model, groups={"pair": ["d", "b"]}).explain(x)
    assert found.dependence("pair").svg == found.dependence("b").svg
    assert "the whole group “pair”" in found.dependence("d").svg


def test_the_report_states_the_library_s_own_numbers(fitted, tmp_path):
    model, x = fitted
    before, path = x[:500] - 1, tmp_path / "report.html"
    TreeExplainer(model).report(x, path, adverse="low", cutoff=0.4, target="repaid", before=before)
    page = html.unescape(path.read_text(encoding="utf-8"))

    risk = model.predict_proba(x)[:, 1]
    values = model.get_booster().predict(xgboost.DMatrix(x), pred_contribs=True)[:, :4]
    adverse = risk < 0.4
    main_reasons = values[adverse].argmin(axis=1)[values[adverse].min(axis=1) < 0]
    counts = np.bincount(main_reasons)
    sizes = np.abs(values).mean(axis=0)
    for wanted in (
        "how likely it is that “repaid” is 1",
        f"averages {risk.mean():.1%}",
        f"In {adverse.sum():,} of 3,000 rows ({adverse.mean():.1%}), the probability is below",
        f"most often {x.columns[counts.argmax()]}: in {counts.max():,} ",
        f"{sizes.max() / sizes.sum():.1%}",
        f"in {(values[:, 0] > 0).sum():,} rows, where its value averages",
        f"was {model.predict_proba(before)[:, 1].mean():.1%} in the 500 rows",
    ):
        assert wanted in page
