"""Offsets for each row, by each library's own rule."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from deployed import CATBOOST, FEW, LIGHTGBM, applicants
from helpers import shapley
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from treeshap_rs import TreeExplainer, TreeIG

X = applicants(400)[0].drop(columns="housing")
RNG = np.random.default_rng(0)
OFFSET = np.log(RNG.uniform(0.05, 1, len(X)))
CLAIMS = RNG.poisson(np.exp(OFFSET) * X.income / (X.age / 30))


def with_xgboost():
    model = xgboost.XGBRegressor(objective="count:poisson", **FEW)
    model.fit(X, CLAIMS, base_margin=OFFSET)
    return model, lambda rows, it: model.predict(rows, base_margin=it, output_margin=True)


def with_lightgbm():
    model = lightgbm.LGBMRegressor(objective="poisson", **LIGHTGBM)
    model.fit(X, CLAIMS, init_score=OFFSET)
    return model, lambda rows, offset: model.predict(rows, raw_score=True) + offset


def with_catboost():
    model = catboost.CatBoostRegressor(loss_function="Poisson", **CATBOOST)
    model.fit(catboost.Pool(X, CLAIMS, baseline=OFFSET))
    model.set_scale_and_bias(1, 0.25)
    return model, lambda rows, it: model.predict(catboost.Pool(rows, baseline=it), "RawFormulaVal")


def with_a_pipeline():
    model = make_pipeline(StandardScaler(), xgboost.XGBRegressor(objective="count:poisson", **FEW))
    model.fit(X, CLAIMS, xgbregressor__base_margin=OFFSET)
    return model, lambda rows, it: model.predict(rows, base_margin=it, output_margin=True)


@pytest.mark.parametrize("fit", [with_xgboost, with_lightgbm, with_catboost, with_a_pipeline])
def test_an_offset_goes_into_the_base_value_as_its_library_adds_it(fit):
    model, raw = fit()
    background = X[:5]
    for explainer in (TreeExplainer(model), TreeExplainer(model, background), TreeIG(model, X[:2])):
        found = explainer.explain(X, offset=OFFSET)
        np.testing.assert_allclose(found.predictions, raw(X, OFFSET), atol=1e-5)
        np.testing.assert_allclose(found.base_values + found.values.sum(1), found.predictions)
        np.testing.assert_array_equal(found.values, explainer.explain(X).values)
        theirs = np.exp(raw(X[:5], OFFSET[:5]))
        assert explainer.verify(X[:5], offset=OFFSET[:5], predictions=theirs)

    def frequency(rows):
        return np.exp(raw(rows, np.full(len(rows), OFFSET[9])))

    explainer = TreeExplainer(model, background, scale="response")
    found = explainer.explain(X[:12], offset=OFFSET[:12])
    np.testing.assert_allclose(found.values[9], shapley(frequency, X[9:10], background), atol=1e-5)
    assert found.base_values[9] == pytest.approx(frequency(background).mean(), rel=1e-5)
    assert explainer.verify(X[:5], offset=OFFSET[:5])
    assert TreeIG(model, background, scale="response").verify(X[:5], offset=OFFSET[:5])

    flips = explainer.recourse(X[:40], 0.7, "income", offset=OFFSET[:40])
    assert any(flips)
    for at, own in enumerate(flips):
        for flip in own:
            changed = X[at : at + 1].assign(income=flip.to)
            assert np.exp(raw(changed, OFFSET[at : at + 1])) == pytest.approx(
                flip.response, rel=1e-5
            )


def test_the_offsets_inside_a_matrix_or_a_pool_are_used():
    matrix = xgboost.DMatrix(X, base_margin=OFFSET)
    for fit, rows in [(with_xgboost, matrix), (with_catboost, catboost.Pool(X, baseline=OFFSET))]:
        model, raw = fit()
        explainer = TreeExplainer(model, rows)
        np.testing.assert_allclose(explainer.explain(rows).predictions, raw(X, OFFSET), atol=1e-5)
        with pytest.raises(ValueError, match="has offsets already"):
            explainer.explain(rows, offset=OFFSET)


def test_each_class_has_its_own_offset():
    offsets = RNG.normal(size=(len(X), 3))
    model = xgboost.XGBClassifier(**FEW).fit(X, CLAIMS.clip(0, 2), base_margin=offsets)
    wanted = model.predict_proba(X, base_margin=offsets)
    found = TreeExplainer(model).explain(xgboost.DMatrix(X, base_margin=offsets))
    np.testing.assert_allclose(found.responses, wanted, atol=1e-6)
    rescaled = TreeExplainer(model, X[:5], model_output="probability").explain(X, offset=offsets)
    np.testing.assert_allclose(rescaled.base_values + rescaled.values.sum(1), wanted, atol=1e-6)
    with pytest.raises(ValueError, match="which is 3, not 1"):
        TreeExplainer(model).explain(X, offset=OFFSET)


def test_factors_multiply_to_the_response():
    model, raw = with_xgboost()
    found = TreeExplainer(model).explain(X, offset=OFFSET)
    product = found.base_responses * found.factors.prod(axis=1)
    np.testing.assert_allclose(product, np.exp(raw(X, OFFSET)), rtol=1e-5)
    svg = found.waterfall(factors=True).svg
    assert "offset" in svg and f"\N{MULTIPLICATION SIGN} {np.exp(OFFSET[0]):.4f}" in svg
    with pytest.raises(ValueError, match="log link"):
        TreeExplainer(xgboost.XGBRegressor(**FEW).fit(X, CLAIMS)).explain(X).waterfall(factors=True)


@pytest.mark.parametrize(
    ("offset", "words"),
    [
        (OFFSET[:5], "400 rows but 5 offsets"),
        (np.where(np.arange(400) == 7, -np.inf, OFFSET), "row 7 has the offset -inf"),
        (pd.Series(OFFSET)[::-1], "another order"),
        ("exposure", "a number for each row"),
    ],
)
def test_offsets_that_do_not_fit_the_rows_are_refused(offset, words):
    with pytest.raises(ValueError, match=words):
        TreeExplainer(with_lightgbm()[0]).explain(X, offset=offset)
