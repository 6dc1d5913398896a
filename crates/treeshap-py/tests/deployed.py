"""Applicants in raw columns, and the check that holds an explainer to a fitted object."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from helpers import shapley
from sklearn import ensemble, tree
from treeshap_rs import TreeExplainer

NUMBERS = ["age", "income"]
LABELS = ["housing", "grade"]
FEW = {"n_estimators": 8, "max_depth": 4, "random_state": 0}
CATBOOST = {"iterations": 8, "depth": 4, "verbose": 0, "allow_writing_files": False}
LIGHTGBM = FEW | {"verbose": -1, "min_child_samples": 5, "min_data_per_group": 5}
REGRESSORS = {
    "xgboost": lambda **more: xgboost.XGBRegressor(**FEW | more),
    "lightgbm": lambda **more: lightgbm.LGBMRegressor(**LIGHTGBM | more),
    "catboost": lambda **more: catboost.CatBoostRegressor(**CATBOOST | more),
    "forest": lambda **more: ensemble.RandomForestRegressor(**FEW | more),
    "histogram": lambda **more: ensemble.HistGradientBoostingRegressor(max_iter=8, **more),
    "tree": lambda **more: tree.DecisionTreeRegressor(random_state=0, **more),
}
CLASSIFIERS = {
    "xgboost": lambda **more: xgboost.XGBClassifier(**FEW | more),
    "lightgbm": lambda **more: lightgbm.LGBMClassifier(**LIGHTGBM | more),
    "catboost": lambda **more: catboost.CatBoostClassifier(**CATBOOST | more),
    "forest": lambda **more: ensemble.RandomForestClassifier(**FEW | more),
    "histogram": lambda **more: ensemble.HistGradientBoostingClassifier(max_iter=8, **more),
}


def applicants(n=300, gaps=False, seed=0):
    """Two numbers, a column of text and one of integer labels, and a positive target."""
    rng = np.random.default_rng(seed)
    kinds = ["own", "rent", "free", "1", "boat"]
    x = pd.DataFrame(
        {
            "age": rng.integers(18, 70, n).astype(float),
            "housing": rng.choice(kinds, n, p=[0.4, 0.3, 0.16, 0.1, 0.04]),
            "income": rng.lognormal(1, 0.8, n).round(2) + 0.01,
            "grade": rng.choice([3, 10, 20, 7], n).astype(float),
        }
    )
    y = 4 + np.sin(x.age / 6) + np.log(x.income) * (x.housing != "own") + (x.grade % 2)
    y = (y + 1.5 * x.housing.isin(["free", "1"]) + rng.normal(0, 0.3, n)).to_numpy(copy=True)
    for name in x.columns if gaps else ():
        is_gap = rng.random(n) < 0.1
        x.loc[is_gap, name] = np.nan
        y[is_gap] += 1
    return x, y


def response_of(model):
    """The object's own response, in the shape that an explainer gives it."""
    if not hasattr(model, "predict_proba"):
        return model.predict

    def respond(rows):
        found = model.predict_proba(rows)
        if isinstance(found, list):
            return np.hstack(found)
        return found

    return respond


def around_jumps(respond, rows, name, count=12):
    """Pairs of rows that differ by one float in `name`, between which the response jumps."""
    dtype = rows[name].dtype.type
    rows = rows[rows[name].notna()].iloc[:count].copy()
    low = rows[name].to_numpy(copy=True)
    high = np.roll(low, 1)

    def at(values):
        return np.reshape(respond(rows.assign(**{name: values})), (len(rows), -1))[:, -1]

    first = at(low)
    while (np.nextafter(low, high) != high).any():
        middle = (low / 2 + high / 2).astype(dtype)
        is_alike = at(middle) == first
        low, high = np.where(is_alike, middle, low), np.where(is_alike, high, middle)
    return [rows.assign(**{name: low}), rows.assign(**{name: high})]


def awkward_rows(respond, x, jumps=NUMBERS):
    """Rows that the object takes, and those that it refuses."""
    taken = [x, *(rows for name in jumps for rows in around_jumps(respond, x, name))]
    refused = []
    odd = {"age": [np.nan, 0.0, -1.0, 1e6], "income": [np.nan, -3.0, 1e-9]}
    odd |= {"housing": [np.nan, "castle"], "grade": [np.nan, 5.0]}
    for name in sorted(set(odd) & set(x.columns)):
        for value in odd[name]:
            rows = x.iloc[:8].copy()
            if isinstance(rows[name].dtype, pd.CategoricalDtype) and value == value:
                rows[name] = rows[name].cat.add_categories([value])
            rows.loc[:, name] = value
            try:
                respond(rows)
                taken.append(rows)
            except (ValueError, TypeError, xgboost.core.XGBoostError, catboost.CatBoostError):
                refused.append(rows)
    return taken, refused


def assert_held_to(model, x, respond=None, tolerance=3e-6, jumps=NUMBERS):
    """Its responses on awkward rows, and their Shapley values, are those of the object itself."""
    respond = respond or response_of(model)
    background = x.iloc[20:24]
    explainer = TreeExplainer(model, background, scale="response")
    taken, refused = awkward_rows(respond, x, jumps)

    def assert_same(ours, theirs):
        theirs = np.asarray(theirs, float)
        if theirs.shape != ours.shape:
            theirs = theirs[..., 1::2].reshape(ours.shape)
        np.testing.assert_allclose(ours, theirs, atol=tolerance, rtol=tolerance)

    for rows in taken:
        assert_same(explainer.explain(rows).predictions, respond(rows))
    for rows in taken[::3]:
        row = rows.iloc[:1]
        # An unseen label is a category more, which the mixed rows must keep.
        alike = background.astype(row.dtypes.to_dict())
        assert_same(explainer.explain(row).values[0], shapley(respond, row, alike))
    assert explainer.verify(x.iloc[:3])
    return explainer, refused
