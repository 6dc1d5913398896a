"""TreeIG, the audit methods and the plots, against calculations by hand."""

import json
import xml.etree.ElementTree as ET

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from helpers import CREDIT, CUSTOMERS, ROOT, WORKED_EXAMPLE, classes, shapley, table
from numpy.testing import assert_allclose
from treeshap_rs import Action, TreeExplainer, TreeIG

NAMES, ROW = ["group", "plan", "usage"], np.ones(3)
PEOPLE = pd.DataFrame(CUSTOMERS, columns=NAMES)


def test_tree_ig_follows_the_path_and_shares_ties():
    explainer = TreeIG(WORKED_EXAMPLE, np.zeros(3), feature_names=NAMES)
    assert_allclose(explainer.attribute([[1, 2, 0.75], [1, 1, 1]]), [[20, 20, 40], [50, 10, 20]])
    (events,) = explainer.trace([1, 2, 0.75])
    assert [(event.feature, event.jump) for event in events] == [
        ("plan", 20),
        ("group", 20),
        ("usage", 40),
    ]
    assert_allclose([event.time for event in events], [1 / 4, 1 / 2, 2 / 3])
    switching = TreeIG(WORKED_EXAMPLE, np.zeros(3), switching=[0, 1, 2])
    assert_allclose(switching.attribute([1, 2, 0.75]), [50, 10, 20])
    each = TreeIG(WORKED_EXAMPLE, [[0, 0, 0], [1, 1, 0]]).explain_each_baseline(ROW)
    assert_allclose([found.values for found in each], [[50, 10, 20], [0, 0, 40]])


def test_a_loss_takes_the_classifiers_own_labels():
    x, y = table()
    labels = np.array(["high", "low", "mid"])[classes(y, 3)]
    model = lgb.LGBMClassifier(n_estimators=4, verbose=-1).fit(x, labels)
    found = TreeIG(model, x[:1], scale="loss").explain(x, labels)
    wanted = -np.log(model.predict_proba(x)[np.arange(300), classes(y, 3)])
    assert_allclose(found.base_values + found.values.sum(1), wanted, atol=1e-9)


def test_coalitions_and_leaf_shares_of_the_worked_example():
    explainer = TreeExplainer(WORKED_EXAMPLE, feature_names=NAMES)
    game = explainer.coalitions(ROW)
    assert_allclose(
        [game[()], game["group",], game["plan",], game[tuple(NAMES)]], [52, 230 / 3, 58, 90]
    )
    assert_allclose(
        [leaf[2:] for leaf in explainer.leaf_shares(ROW, "plan")], [(0.4, 30), (0.2, 50), (0.4, 90)]
    )


def test_a_group_is_one_player():
    x, y = table()
    model = lgb.LGBMRegressor(n_estimators=9, verbose=-1).fit(x, y)
    found = TreeExplainer(model, x[:20], groups={"ab": ["a", "b"]}).explain(x[30:31])
    assert found.feature_names == ["ab", "c", "d"]
    wanted = shapley(model.predict, x[30:31], x[:20], players=[["a", "b"], ["c"], ["d"]])
    assert_allclose(found.values[0], wanted, atol=1e-9)


def test_reasons_have_a_direction_wording_and_exclusions():
    codes = {"group": {"code": "G", "text": "Your group"}, "plan": "P"}
    explainer = TreeExplainer(WORKED_EXAMPLE, PEOPLE, codes=codes, never="usage")
    (reasons,) = explainer.reasons(ROW, adverse="high")
    assert [(it.name, round(it.value, 9), it.code, it.text) for it in reasons] == [
        ("group", 23, "G", "Your group"),
        ("plan", 3, "P", None),
    ]
    assert explainer.reasons(ROW, adverse="low")[0] == []
    # Every resample of identical rows is the same background.
    stable = TreeExplainer(WORKED_EXAMPLE, np.zeros((5, 3))).reasons(
        ROW, adverse="high", bootstrap=9
    )
    assert (stable.same_order, [it.cited for it in stable[0]]) == ([1], [1, 1, 1])


def test_a_matched_background_is_the_rows_with_the_same_key():
    dates = pd.to_datetime(["2024-01-01", "2024-01-02"] * 5)
    explainer = TreeExplainer(WORKED_EXAMPLE, PEOPLE.assign(day=dates), match="day", ignore="day")
    rows = pd.DataFrame([ROW, ROW], columns=NAMES).assign(day=["2024-01-02", "2024-01-01"])
    wanted = [
        TreeExplainer(WORKED_EXAMPLE, CUSTOMERS[first::2]).shap_values(ROW) for first in (1, 0)
    ]
    assert_allclose(explainer.shap_values(rows), wanted)
    with pytest.raises(ValueError, match="no background row has"):
        explainer.shap_values(rows.assign(day="2030-01-01"))


def test_a_comparison_shows_what_shifts():
    everyone, nothing = (TreeExplainer(WORKED_EXAMPLE, data) for data in (PEOPLE, PEOPLE[:1]))
    found = everyone.compare(nothing, pd.DataFrame([ROW], columns=NAMES), adverse="high")
    assert_allclose(found.base_values, [52, 10])
    assert_allclose([found.mean_change[name] for name in NAMES], [27, 7, 8])
    assert found.share_changed == 0


def test_a_pin_ignores_the_order_of_rows_and_refuses_edits(tmp_path):
    path = tmp_path / "example.pin"
    fingerprints = {
        TreeExplainer(WORKED_EXAMPLE, rows).pin(path) for rows in (PEOPLE, PEOPLE[::-1])
    }
    found = TreeExplainer(path).explain(ROW)
    assert fingerprints == {found.fingerprint}
    assert_allclose(found.values, [23, 3, 12])
    for wrong in (lambda: TreeExplainer(path, PEOPLE), lambda: TreeIG(path)):
        with pytest.raises(ValueError, match="pinned"):
            wrong()
    path.write_text(path.read_text().replace("90.0", "91.0"))
    with pytest.raises(ValueError, match="damaged or was edited"):
        TreeExplainer(path)


def test_a_pin_keeps_the_classes_and_the_ordered_categories(tmp_path):
    x, y = table(categories=True)
    x, labels = x.assign(d=pd.Categorical(10 * x.d.cat.codes, ordered=True)), classes(y, 3) + 1
    model = lgb.LGBMClassifier(n_estimators=9, verbose=-1).fit(x, labels)
    TreeExplainer(model, x[:5], scale="loss").pin(tmp_path / "loss.pin")
    found = TreeExplainer(tmp_path / "loss.pin").explain(x, labels)
    assert_allclose(found.predictions, -np.log(model.predict_proba(x)[np.arange(300), labels - 1]))
    flips = [flip for row in TreeExplainer(model).recourse(x, 0.3, "d", output=3) for flip in row]
    assert flips
    assert {flip.to for flip in flips} <= {"0", "10", "20", "30", "40"}


def test_models_with_their_columns_in_another_order_are_not_compared():
    x, y = table()
    first, second = (
        TreeExplainer(xgb.XGBRegressor(n_estimators=2).fit(it, y)) for it in (x, x[list("dcba")])
    )
    with pytest.raises(ValueError, match="same order"):
        first.compare(second, x)


def test_the_pinned_credit_explainer_gives_every_front_ends_reasons_and_fingerprint(tmp_path):
    folder = ROOT / "fixtures/credit"
    wanted = json.loads((folder / "pinned-reasons.json").read_text())
    customers = pd.read_csv(folder / "customers.csv")
    codes = json.loads((folder / "reason-codes.json").read_text())
    explainer = TreeExplainer(
        folder / "model.json", customers, codes=codes, where_response=(0.2, 0.3)
    )
    explainer.pin(tmp_path / "credit.pin", note="Approved near the cutoff")
    pinned = TreeExplainer(tmp_path / "credit.pin")
    for applicant in wanted["applicants"]:
        found = pinned.reasons(applicant["row"], adverse="high")
        assert found.fingerprint == wanted["fingerprint"]
        for ours, theirs in zip(found[0], applicant["reasons"], strict=True):
            assert {key: getattr(ours, key) for key in theirs} == pytest.approx(theirs, abs=2e-6)


def test_a_pin_from_the_command_line_opens():
    explainer = TreeExplainer(ROOT / "fixtures/formats/pin-v1.json")
    assert explainer.explain(
        pd.DataFrame([ROW], columns=NAMES).assign(site="north")
    ).feature_names == ["group", "habits"]


def test_recourse_and_verification_agree_with_xgboost():
    booster, rows = (
        xgb.Booster(model_file=CREDIT / "model.json"),
        pd.read_csv(CREDIT / "applicants.csv"),
    )
    rows = rows.drop(columns="applicant").astype({"housing": "category"})

    def predict(rows):
        return booster.predict(xgb.DMatrix(rows, enable_categorical=True))

    explainer = TreeExplainer(CREDIT / "model.json")
    assert explainer.verify(rows, predictions=predict(rows))
    assert (
        "row 0: the production system"
        in explainer.verify(rows, predictions=predict(rows) + 0.01).faults[0]
    )
    income, housing = explainer.recourse(
        rows[:1], 0.35, [Action("income", step=100, direction="up"), "housing"]
    )[0]
    incomes = np.arange(49400, 200000, 100)
    assert (
        income.to
        == incomes[predict(rows.iloc[[0] * len(incomes)].assign(income=incomes)) < 0.35][0]
    )
    assert housing.current == "other"
    assert predict(rows[:1].assign(housing=pd.Categorical([housing.to])))[0] == pytest.approx(
        housing.response, abs=1e-6
    )


def test_every_plot_is_svg_that_names_its_features(tmp_path):
    x, y = table(missing=True, categories=True)
    model = lgb.LGBMClassifier(n_estimators=9, verbose=-1, min_data_per_group=5).fit(
        x, classes(y, 3)
    )
    names = ["<a>", "b & b", "c", "d"]
    found, path = (
        make(model, x[:1], feature_names=names).explain(x) for make in (TreeExplainer, TreeIG)
    )
    plots = [
        found.waterfall(5, output=1),
        found.bar(output=1),
        found.beeswarm(output="2"),
        found.heat_map(output=0),
    ]
    plots += [
        found.dependence("<a>", output=0),
        found.side_by_side(path, 5, output=0),
        path.staircase(6, top=99, output=0),
    ]
    for plot in plots:
        assert "<a>" in "".join(ET.fromstring(plot._repr_svg_()).itertext())
    assert f"d = {x.d[5]}" in "".join(ET.fromstring(plots[0].svg).itertext())
    assert f"{model.predict_proba(x)[5, 1]:.1%}" in plots[0].svg
    plots[0].save(tmp_path / "row.svg")
    assert (tmp_path / "row.svg").read_text() == plots[0].svg
    with pytest.raises(ValueError, match="3 outputs"):
        found.bar()


def test_a_report_shows_the_rows_reasons_and_their_check(tmp_path):
    explainer, path = TreeExplainer(WORKED_EXAMPLE, PEOPLE), tmp_path / "report.html"
    explainer.report(PEOPLE, path, rows=9, adverse="high", cutoff=60, features="usage")
    for wanted in ("+23.00", "0.5 or less", "Verified: every value"):
        assert wanted in path.read_text()
