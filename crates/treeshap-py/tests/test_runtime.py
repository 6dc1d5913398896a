"""Threads, signals, pickles and processes."""

import multiprocessing
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from helpers import CREDIT, ROOT, table
from numpy.testing import assert_array_equal
from sklearn.ensemble import RandomForestRegressor
from treeshap_rs import TreeExplainer, TreeIG

FRAME, Y = table(2000)
X = FRAME.to_numpy()
MODEL = RandomForestRegressor(20, random_state=0).fit(X, Y)


def test_any_number_of_threads_gives_the_same_bits():
    one, three = (TreeExplainer(MODEL, X[:50], n_jobs=n).shap_values(X) for n in (1, 3))
    assert_array_equal(one, three)


@pytest.mark.parametrize("make", [TreeExplainer, TreeIG])
def test_explainers_survive_pickling_and_results_do_not_carry_the_model(make):
    explainer = make(MODEL, X[:5], weights=range(1, 6), groups={"pair": [0, 1]})
    found = explainer.explain(X[:9])
    assert_array_equal(pickle.loads(pickle.dumps(explainer)).explain(X[:9]).values, found.values)
    assert len(pickle.dumps(found)) < 5000


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_use_an_explainer_that_has_run():
    explainer, context = TreeExplainer(MODEL), multiprocessing.get_context("fork")
    wanted, results = [explainer.shap_values(rows) for rows in (X[:500], X[:1])], context.Queue()
    child = context.Process(
        target=lambda: results.put([explainer.shap_values(rows) for rows in (X[:500], X[:1])]),
        daemon=True,
    )
    child.start()
    for got, values in zip(results.get(timeout=60), wanted, strict=True):
        assert_array_equal(got, values)


def test_ctrl_c_stops_a_long_call_while_other_threads_run():
    # This would take hours. The timer could not fire if the call held the GIL.
    explainer, rows = TreeIG(MODEL, np.tile(X, (50, 1))), np.tile(X, (500, 1))
    # A shell's background job starts with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        explainer.attribute(rows)
    assert time.monotonic() - started < 60


def test_progress_ends_at_the_total(capsys):
    seen = []
    TreeExplainer(MODEL).shap_values(X, progress=lambda done, total: seen.append((done, total)))
    assert seen == sorted(seen)
    assert seen[-1] == (2000, 2000)
    TreeExplainer(MODEL).shap_values(X[:3], progress=True)
    assert "3 of 3 rows" in capsys.readouterr().err


def test_only_numpy_is_imported():
    script = f"""if True:
        import sys, treeshap_rs
        treeshap_rs.TreeExplainer({str(CREDIT / "model.json")!r}).explain([0.0] * 6).waterfall()
        print({{"shap", "pandas", "scipy", "xgboost", "sklearn"}} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_missing_file_and_a_pickle_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.json"):
        TreeExplainer(tmp_path / "absent.json")
    (tmp_path / "model.pkl").write_bytes(pickle.dumps([1]))
    with pytest.raises(ValueError, match="pickle"):
        TreeExplainer(tmp_path / "model.pkl")


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/pipelines.md"])
def test_the_manuals_examples_run(page, tmp_path, monkeypatch):
    (tmp_path / "fixtures").symlink_to(ROOT / "fixtures")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    scope = {}
    exec("\n".join(block for block in blocks if "spark" not in block), scope)
    assert scope["values"].ndim == 2
