"""Each preprocessing step, held to enumeration over the pipeline's own predictions."""

import functools
import pickle

import category_encoders as ce
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from deployed import CLASSIFIERS, LABELS, NUMBERS, REGRESSORS, applicants, assert_held_to
from helpers import shapley
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn import feature_selection as selection
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from treeshap_rs import Action, TreeExplainer, TreeIG, sklearn_export

pytestmark = pytest.mark.filterwarnings("ignore")


def one_hot(**options):
    return pre.OneHotEncoder(**{"handle_unknown": "ignore"} | options)


def ordinal():
    return pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)


#: What makes each step, and whether it takes missing values.
NUMBER_STEPS = {
    "passthrough": (lambda: "passthrough", True),
    "standard": (pre.StandardScaler, True),
    "min_max_clipped": (lambda: pre.MinMaxScaler(clip=True), True),
    "max_abs": (pre.MaxAbsScaler, True),
    "robust": (pre.RobustScaler, True),
    "yeo_johnson": (pre.PowerTransformer, True),
    "box_cox": (lambda: pre.PowerTransformer("box-cox"), True),
    "quantile": (lambda: pre.QuantileTransformer(n_quantiles=40), True),
    "normal_quantile": (lambda: pre.QuantileTransformer(output_distribution="normal"), True),
    "log1p": (lambda: pre.FunctionTransformer(np.log1p), True),
    "negative": (lambda: pre.FunctionTransformer(np.negative), True),
    "clip": (lambda: pre.FunctionTransformer(np.clip, kw_args={"a_min": 2, "a_max": 50}), True),
    "partial": (lambda: pre.FunctionTransformer(functools.partial(np.round, decimals=1)), True),
    "median": (lambda: SimpleImputer(strategy="median"), True),
    "indicator": (lambda: SimpleImputer(add_indicator=True), True),
    "marker": (lambda: SimpleImputer(missing_values=30.0, add_indicator=True), False),
    "flags": (lambda: make_union(MissingIndicator(features="all"), SimpleImputer()), True),
    "binarizer": (lambda: pre.Binarizer(threshold=30), False),
    "ordinal_bins": (lambda: pre.KBinsDiscretizer(8, encode="ordinal"), False),
    "one_hot_bins": (lambda: pre.KBinsDiscretizer(6), False),
    "square_of_scaled": (
        lambda: make_pipeline(pre.StandardScaler(), pre.FunctionTransformer(np.square)),
        True,
    ),
    "encoded_bins": (
        lambda: make_pipeline(pre.KBinsDiscretizer(7, encode="ordinal"), pre.TargetEncoder()),
        False,
    ),
    "imputed_log_scaled": (
        lambda: make_pipeline(SimpleImputer(), pre.FunctionTransformer(np.log), pre.MinMaxScaler()),
        True,
    ),
}
LABEL_STEPS = {
    "one_hot": one_hot,
    "strict_one_hot": pre.OneHotEncoder,
    "dropped": lambda: one_hot(drop="first", sparse_output=False),
    "infrequent": lambda: one_hot(handle_unknown="infrequent_if_exist", min_frequency=35),
    "ordinal": ordinal,
    "target": pre.TargetEncoder,
    "imputed": lambda: make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot()),
    "scaled_codes": lambda: make_pipeline(ordinal(), pre.StandardScaler()),
    **{
        f"ce_{name}": functools.partial(getattr(ce, f"{name}Encoder"), cols=LABELS)
        for name in ["Ordinal", "OneHot", "Target", "Count", "CatBoost", "LeaveOneOut", "Binary"]
    },
    "ce_names": lambda: ce.OneHotEncoder(cols=LABELS, use_cat_names=True, handle_unknown="error"),
    "ce_merged": lambda: ce.CountEncoder(cols=LABELS, min_group_size=35),
}


def columns(numbers, labels, **options):
    return ColumnTransformer([("numbers", numbers, NUMBERS), ("labels", labels, LABELS)], **options)


def assert_exact(model, x, **options):
    explainer, refused = assert_held_to(model, x, **options)
    for rows in refused:
        with pytest.raises(ValueError, match=r"no prediction|does not take"):
            explainer.explain(rows)


@pytest.mark.parametrize("library", ["xgboost", "histogram"])
@pytest.mark.parametrize("name", NUMBER_STEPS)
def test_a_step_on_numbers_folds_exactly(name, library):
    make, takes_gaps = NUMBER_STEPS[name]
    x, y = applicants(gaps=takes_gaps)
    steps = columns(make(), ordinal(), sparse_threshold=0)
    assert_exact(make_pipeline(steps, REGRESSORS[library]()).fit(x, y), x)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("name", LABEL_STEPS)
def test_an_encoder_folds_exactly(name, gaps):
    x, y = applicants(gaps=gaps)
    steps = columns("passthrough", LABEL_STEPS[name]())
    assert_exact(make_pipeline(steps, REGRESSORS["lightgbm"]()).fit(x, y), x, jumps=[])


def test_weight_of_evidence_and_a_sampler_in_front_of_a_classifier():
    x, y = applicants(gaps=True)
    steps = [ce.WOEEncoder(cols=LABELS), SimpleImputer(), RandomOverSampler(random_state=0)]
    assert_exact(make_sampling_pipeline(*steps, CLASSIFIERS["forest"]()).fit(x, y > 6), x)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost", "forest"])
@pytest.mark.parametrize("after", ["passthrough", pre.MaxAbsScaler()])
def test_sparse_output_is_read_as_the_library_reads_it(library, after):
    x, y = applicants()
    # Ages of 30 become zeros, which a sparse matrix leaves out.
    centred = pre.RobustScaler(with_scaling=False)
    steps = columns(centred, one_hot(), sparse_threshold=1)
    model = make_pipeline(steps, after, REGRESSORS[library]()).fit(x, y)
    assert scipy.sparse.issparse(model[:-1].transform(x))
    assert (x.age == x.age.median()).any()
    assert_exact(model, x)


@pytest.mark.parametrize("seed", range(24))
def test_random_pipelines(seed):
    rng = np.random.default_rng(seed)

    def pick(choices):
        return choices[list(choices)[rng.integers(len(choices))]]

    make_first, takes_gaps = pick(NUMBER_STEPS)
    second = pick({name: NUMBER_STEPS[name] for name in ["standard", "robust", "quantile"]})[0]()
    first = make_first()
    numbers = first if "Discretizer" in str(first) else make_pipeline(first, second)
    x, y = applicants(gaps=takes_gaps, seed=seed)
    model = pick(REGRESSORS)()
    takes_sparse = not takes_gaps and "Hist" not in str(model)
    steps = [columns(numbers, pick(LABEL_STEPS)(), sparse_threshold=rng.random() * takes_sparse)]
    if rng.random() < 0.4:
        steps += [
            SimpleImputer(),
            selection.SelectPercentile(selection.f_regression, percentile=70),
        ]
    assert_held_to(make_pipeline(*steps, model).fit(x, y), x)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost", "histogram"])
def test_a_model_may_take_categories_past_the_steps(library):
    x, y = applicants()
    x = x.astype({"housing": "category", "grade": int})
    options = {
        "xgboost": {"enable_categorical": True},
        "catboost": {"cat_features": ["housing", "grade"], "one_hot_max_size": 9},
    }
    scale = [("scale", pre.StandardScaler(), NUMBERS)]
    steps = ColumnTransformer(scale, remainder="passthrough", verbose_feature_names_out=False)
    model = REGRESSORS[library](**options.get(library, {}))
    model = make_pipeline(steps.set_output(transform="pandas"), model).fit(x, y)
    found = TreeExplainer(model, x[:5]).explain(x)
    np.testing.assert_allclose(found.predictions, model.predict(x), rtol=1e-6)
    np.testing.assert_allclose(found.values[9], shapley(model.predict, x[9:10], x[:5]), atol=1e-5)


def test_codes_from_an_encoder_may_be_categories_to_the_model():
    x, y = applicants(gaps=True)
    model = REGRESSORS["histogram"](categorical_features=[2, 3])
    assert_exact(make_pipeline(columns("passthrough", ordinal()), model).fit(x, y), x)
    model = make_pipeline(columns("passthrough", ordinal()), REGRESSORS["lightgbm"]())
    assert_exact(model.fit(x, y, lgbmregressor__categorical_feature=[2, 3]), x)


def test_an_input_may_be_both_a_label_and_a_number():
    x, y = applicants()
    parts = [("labels", one_hot(), LABELS), ("numbers", pre.StandardScaler(), [*NUMBERS, "grade"])]
    steps = ColumnTransformer(parts, transformer_weights={"numbers": -2.5}, sparse_threshold=0)
    assert_exact(make_pipeline(steps, REGRESSORS["tree"]()).fit(x, y), x)


def test_none_is_an_unseen_label_where_the_pipeline_tells_it_from_nan():
    x, y = applicants(gaps=True)
    x = x.astype({"housing": object})
    labels = make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot())
    model = make_pipeline(columns("passthrough", labels), REGRESSORS["lightgbm"]()).fit(x, y)
    explainer = TreeExplainer(model)
    nones = x.assign(housing=pd.Series([None] * len(x), dtype=object))
    gaps = x.assign(housing=pd.Series([np.nan] * len(x), dtype=object))
    assert (model.predict(nones) != model.predict(gaps)).any()
    for rows in (nones, gaps):
        np.testing.assert_allclose(explainer.explain(rows).predictions, model.predict(rows))


def test_a_dropped_input_may_hold_anything_gets_nothing_and_stays_out_of_pins(tmp_path):
    x, y = applicants()
    x.insert(1, "name", [f"person {at}" for at in range(len(x))])
    x["account"] = 987654000 + np.arange(len(x))
    model = make_pipeline(columns("passthrough", one_hot()), REGRESSORS["forest"]()).fit(x, y)
    explainer = TreeExplainer(model, x)
    found = explainer.explain(x)
    assert found.feature_names == list(x.columns)
    assert not found.values[:, [1, 5]].any()
    without = explainer.explain(x.drop(columns=["name", "account"]))
    np.testing.assert_array_equal(without.values, found.values)
    explainer.pin(tmp_path / "a.pin")
    assert "987654" not in (tmp_path / "a.pin").read_text()


@pytest.mark.parametrize("name", ["standard", "yeo_johnson", "imputed_log_scaled", "one_hot_bins"])
def test_steps_compute_in_single_precision_on_such_columns(name):
    x, y = applicants(2000)
    doubles = x[NUMBERS]
    singles = doubles.astype(np.float32)
    model = make_pipeline(NUMBER_STEPS[name][0](), REGRESSORS["xgboost"]()).fit(singles, y)
    assert_held_to(model, singles)
    explainer = TreeExplainer(model)
    for rows in (singles, singles.astype(float), singles.to_numpy()):
        found = explainer.explain(rows).predictions
        np.testing.assert_allclose(found, model.predict(rows), rtol=1e-6)


NARROW_FORMS = {
    "downcast": lambda x: x.astype({"months": "f4", "amount": "int16", "age": "int8"}),
    "one_single": lambda x: x.astype({"months": "f4"}),
    "int16": lambda x: x.astype("int16"),
    "int16_array": lambda x: x.to_numpy("int16"),
    "half": lambda x: x.astype("f2"),
    "flag": lambda x: x.assign(age=x["age"] > 40),
    "nullable": lambda x: x.astype("Float32"),
    "arrow": lambda x: x.astype("float[pyarrow]"),
    "polars": lambda x: pl.from_pandas(x.astype("f4")),
}
NARROW_STEPS = {
    "scaled": lambda: [pre.RobustScaler()],
    "log": lambda: [pre.FunctionTransformer(np.log1p)],
    "log_scaled": lambda: [pre.FunctionTransformer(np.log1p), pre.MinMaxScaler()],
    "imputed": lambda: [SimpleImputer(add_indicator=True), pre.MaxAbsScaler()],
    "by_column": lambda: [
        ColumnTransformer(
            [("log", pre.FunctionTransformer(np.sqrt), [0, 2])], remainder="passthrough"
        ),
        pre.RobustScaler(),
    ],
}


def whole_numbers():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.integers([4, 250, 19], [72, 2000, 75], (800, 3)))
    x.columns = ["months", "amount", "age"]
    return x, np.sin(x).sum(axis=1).to_numpy()


@pytest.mark.parametrize("steps", NARROW_STEPS)
@pytest.mark.parametrize("form", NARROW_FORMS)
def test_steps_compute_in_the_types_that_narrow_columns_lead_to(form, steps, tmp_path):
    x, y = whole_numbers()
    rows = NARROW_FORMS[form](x)
    model = make_pipeline(*NARROW_STEPS[steps](), REGRESSORS["xgboost"]()).fit(rows, y)
    live = TreeExplainer(model)
    live.explain(rows)
    live.pin(tmp_path / "a.pin")
    sklearn_export.export(model, tmp_path / "a.json", rows)
    for explainer in (live, TreeExplainer(tmp_path / "a.pin"), TreeExplainer(tmp_path / "a.json")):
        found = explainer.explain(rows).predictions
        np.testing.assert_allclose(found, model.predict(rows), atol=1e-6)


def test_a_clip_may_have_bounds_for_each_column():
    x, y = whole_numbers()
    bounds = {"a_min": x.quantile(0.1), "a_max": x.quantile(0.9), "axis": 1}
    step = pre.FunctionTransformer(np.clip, kw_args=bounds)
    model = make_pipeline(step, REGRESSORS["xgboost"]()).fit(x, y)
    found = TreeExplainer(model).explain(x).predictions
    np.testing.assert_allclose(found, model.predict(x), atol=1e-6)


def test_a_square_that_wraps_around_is_refused():
    x, y = whole_numbers()
    rows = x.astype("int16")
    model = make_pipeline(pre.FunctionTransformer(np.square), REGRESSORS["xgboost"]()).fit(rows, y)
    with pytest.raises(ValueError, match="overflows on small integers"):
        TreeExplainer(model, rows)


def test_a_stored_explainer_refuses_rows_on_which_its_pipeline_computes_otherwise():
    x, y = applicants()
    model = make_pipeline(pre.StandardScaler(), REGRESSORS["xgboost"]()).fit(x[NUMBERS], y)
    stored = pickle.loads(pickle.dumps(TreeExplainer(model)))
    np.testing.assert_allclose(stored.explain(x).predictions, model.predict(x[NUMBERS]), rtol=1e-6)
    with pytest.raises(ValueError, match="float32"):
        stored.explain(x[NUMBERS].astype(np.float32))


def test_sparse_rows_stay_sparse_through_the_steps():
    rng = np.random.default_rng(0)
    x = scipy.sparse.csr_matrix(rng.normal(size=(300, 5)) * (rng.random((300, 5)) < 0.5))
    y = x @ np.arange(5) + 3 * (x[:, 1].toarray().ravel() == 0)
    steps = pre.MaxAbsScaler(), selection.SelectKBest(selection.f_regression, k=4)
    model = make_pipeline(*steps, REGRESSORS["xgboost"]()).fit(x, y)
    explainer = TreeExplainer(model)
    for rows in (x, x.toarray()):
        np.testing.assert_allclose(
            explainer.explain(rows).predictions, model.predict(rows), atol=1e-5
        )


def test_path_dependent_values_are_those_of_the_one_hot_columns_as_one_player():
    x, y = applicants()
    steps = columns(pre.KBinsDiscretizer(5), one_hot(), sparse_threshold=0)
    model = make_pipeline(steps, REGRESSORS["forest"](max_depth=None)).fit(x, y)
    names = steps.get_feature_names_out()
    groups = {raw: [at for at, name in enumerate(names) if f"__{raw}" in name] for raw in x}
    inner = TreeExplainer(model[-1], groups=groups).explain(steps.transform(x))
    wanted = pd.DataFrame(inner.values, columns=inner.feature_names)[list(x.columns)]
    np.testing.assert_allclose(TreeExplainer(model).shap_values(x), wanted, atol=1e-12)


@pytest.mark.parametrize("name", ["log1p", "one_hot_bins"])
def test_tree_ig_goes_straight_in_the_raw_inputs(name):
    x, y = applicants()
    x = x[NUMBERS]
    model = make_pipeline(NUMBER_STEPS[name][0](), REGRESSORS["forest"]()).fit(x, y)
    start, end = np.array([19.37, 9.113]), np.array([67.71, 0.5171])
    path = start + np.linspace(0, 1, 40_001)[:, None] * (end - start)
    before = model.predict(path[:-1])
    age_moved = model.predict(np.column_stack([path[1:, 0], path[:-1, 1]]))
    wanted = [(age_moved - before).sum(), (model.predict(path[1:]) - age_moved).sum()]
    explainer = TreeIG(model, start)
    np.testing.assert_allclose(explainer.attribute(end), wanted, atol=1e-9)
    assert explainer.verify(x[:20])


def test_reasons_plots_and_recourse_speak_of_raw_values(tmp_path):
    x, y = applicants()
    numbers = make_pipeline(pre.FunctionTransformer(np.log), pre.StandardScaler())
    steps = columns(numbers, one_hot())
    model = make_pipeline(steps, CLASSIFIERS["xgboost"]()).fit(x, y > 5.5)
    explainer = TreeExplainer(model, x)
    row = x[:1].assign(age=22.0, housing="castle")
    svg = explainer.explain(row).waterfall().svg
    assert "22<" in svg and "castle" in svg

    actions = [Action("age", step=1), "income", "housing", "grade"]
    flips = explainer.recourse(x[:40], 0.5, actions)
    assert {flip.feature for row in flips for flip in row} == set(x.columns)
    for at, own in enumerate(flips):
        was_high = model.predict_proba(x[at : at + 1])[0, 1] >= 0.5
        for flip in own:
            response = model.predict_proba(x[at : at + 1].assign(**{flip.feature: flip.to}))[0, 1]
            assert response == pytest.approx(flip.response, abs=1e-6)
            assert (response >= 0.5) != was_high
    explainer.report(x, tmp_path / "report.html", adverse="high", cutoff=0.5, features=actions)
    assert "housing" in (tmp_path / "report.html").read_text()


def test_an_export_and_a_pin_hold_the_steps(tmp_path):
    x, y = applicants(gaps=True)
    fingerprints = set()
    for strategy in ("mean", "constant"):
        numbers = make_pipeline(SimpleImputer(strategy=strategy), pre.StandardScaler())
        model = make_pipeline(columns(numbers, one_hot()), REGRESSORS["catboost"]()).fit(x, y)
        sklearn_export.export(model, tmp_path / "model.json")
        fingerprint = TreeExplainer(model, x).pin(tmp_path / "object.pin")
        assert TreeExplainer(tmp_path / "model.json", x).pin(tmp_path / "file.pin") == fingerprint
        found = TreeExplainer(tmp_path / "object.pin").explain(x)
        np.testing.assert_allclose(found.predictions, model.predict(x))
        fingerprints.add(fingerprint)
    assert len(fingerprints) == 2


class Doubling(pre.StandardScaler):
    def transform(self, x):
        return super().transform(x)[:, ::-1]


@pytest.mark.parametrize(
    "step",
    [
        PCA(2),
        pre.PolynomialFeatures(),
        pre.Normalizer(),
        KNNImputer(),
        Doubling(),
        pre.FunctionTransformer(np.sin),
        pre.FunctionTransformer(lambda rows: rows / rows.sum(axis=1, keepdims=True)),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_step_that_cannot_fold_is_refused_with_two_lines_that_work(step):
    x, y = applicants()
    steps = [("encode", columns("passthrough", ordinal())), ("odd", step)]
    model = Pipeline([*steps, ("scale", pre.StandardScaler()), ("trees", REGRESSORS["forest"]())])
    model.fit(x, y)
    with pytest.raises(ValueError, match=f"'odd' \\({type(step).__name__}") as refusal:
        TreeExplainer(model, x)
    *_, first, second = str(refusal.value).splitlines()
    names = {"model": model, "X": x, "TreeExplainer": TreeExplainer}
    exec(f"{first.strip()}; found = {second.strip()}", names)
    np.testing.assert_allclose(names["found"].predictions, model.predict(x))
