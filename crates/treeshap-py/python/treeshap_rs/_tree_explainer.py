"""The replacement for `shap.TreeExplainer`."""

from __future__ import annotations

import dataclasses
import os
import pickle
import time
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from . import _choices, _interactions, _native
from ._audit import Auditable
from ._base import Array, Progress
from ._choices import Codes, Features, Responses
from ._drawable import without_single_output
from ._explained_model import ExplainedModel
from ._explanation import Explanation, Output
from ._other_libraries import Parameter
from ._sources import packages, source_of

#: The scale that each of shap's model outputs is rescaled to.
MODEL_OUTPUTS = {"probability": "probability", "predict_proba": "probability", "log_loss": "loss"}


class TreeExplainer(Auditable):
    """Exact SHAP values of a tree ensemble, with shap's arguments and shapes.

    Args:
        model: A fitted XGBoost, LightGBM, CatBoost or scikit-learn model, a pipeline or wrapper
            around one, shap's tree dictionary, or the path of a model file or a pinned explainer.
            What its own `predict` returns is what is explained, in the columns that it takes.
            The tree models of Spark ML, NGBoost, GPBoost, PyOD and EconML are read too.
        data: Background rows, all of which are used, or a shap masker. Without them the values
            are path-dependent.
        model_output: "raw"; or "probability", "predict_proba" or "log_loss" for shap's rescaling
            of the raw values, which adds up but gives no Shapley values. See `scale`. Under
            "predict_proba", only shap's own calls give a binary model two outputs. A raw output
            that is a probability needs no rescaling, and so no `data`. For NGBoost, a number
            picks one parameter of the distribution.
        feature_perturbation: "auto", "interventional" or "tree_path_dependent", which counts the
            nodes' covers in `data` if that is given.
        feature_names: Names for the results, in the model's feature order.
        weights: A weight for each background row.
        paired: Compare each row with the same row of `data`, or of each call's `references`.
        match: Columns in which a background row must agree with the row that it is compared with.
        where_response: `(low, high)` keeps only the background rows whose own response is at least
            `low` and below `high`. With several outputs, give `{output: (low, high)}`.
        scale: What to give exact values of: the "raw" output, the "response" after the model's
            link, or the "loss" given `y`. The last two take `data` and at most 24 features.
        groups: Features that act as one, by the name of their group.
        codes: For `reasons`, each feature's code, or a mapping with its "code", its "text" and
            other wording for the cases "missing", "low", "high" and "categories".
        never: Features or groups that `reasons` never cites, and names as `withheld` instead.
        index: "banzhaf" gives Banzhaf values, which need not add up to the prediction.
        ignore: Columns that are not features, for a model that takes its columns by position.
        label_columns: The features that were category columns, if a LightGBM model does not say.
        table_bytes: The most memory for the tables that make explaining fast; by default 128 MiB.
        n_jobs: The threads to use; by default RAYON_NUM_THREADS, or every core.
    """

    def __init__(
        self,
        model: Any,
        data: Any = None,
        model_output: str | int = "raw",
        feature_perturbation: str = "auto",
        feature_names: Sequence[str] | None = None,
        approximate: bool = False,
        link: Any = None,
        linearize_link: Any = None,
        *,
        weights: Any = None,
        paired: bool = False,
        match: Features = (),
        where_response: Responses | None = None,
        scale: Literal["raw", "response", "probability", "loss"] = "raw",
        groups: Mapping[str, Features] | None = None,
        codes: Codes | None = None,
        never: Features = (),
        index: Literal["shapley", "banzhaf"] = "shapley",
        ignore: Features = (),
        label_columns: Features | None = None,
        table_bytes: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        _refuse_approximation(approximate)
        if linearize_link is not None or (
            link is not None and getattr(link, "__name__", link) != "identity"
        ):
            raise ValueError(
                "link and linearize_link are not supported; see scale and model_output"
            )
        self.model_output = model_output
        if isinstance(model_output, (int, np.integer)):
            model = Parameter.of(model, int(model_output))
            model_output = "raw"
        super().__init__(
            model,
            data,
            method="path" if feature_perturbation == "tree_path_dependent" else None,
            choices=_variant(model_output, scale, index),
            weights=weights,
            paired=paired,
            match=match,
            where_response=where_response,
            scale=MODEL_OUTPUTS.get(model_output, scale),
            groups=groups,
            codes=codes,
            never=never,
            feature_names=feature_names,
            ignore=ignore,
            label_columns=label_columns,
            table_bytes=table_bytes,
            n_jobs=n_jobs,
        )
        method = self._legend.method
        if method == "ig":
            raise ValueError("this pinned explainer's method is TreeIG; open it with TreeIG(path)")
        implied = "tree_path_dependent" if method.startswith("path") else "interventional"
        if feature_perturbation not in ("auto", implied):
            raise ValueError(
                f'feature_perturbation={feature_perturbation!r} does not fit: "interventional" needs'
                " data, and a pinned explainer keeps its own method"
            )
        self.feature_perturbation = implied
        self._has_both_classes = model_output == "predict_proba" and self._legend.n_outputs == 1
        self._latest_limit: int | None = None

    def _fitting_choices(self, choices: dict[str, Any], has_background: bool) -> dict[str, Any]:
        if not choices.get("rescale"):
            return choices
        if choices["scale"] == "probability" and self._raw_output_is_probability():
            return choices | {"rescale": False, "scale": None}
        if not has_background:
            raise ValueError(f"model_output={self.model_output!r} needs background data")
        return choices

    def _raw_output_is_probability(self) -> bool:
        if self.fingerprint:
            return False
        # A paired explainer needs neither rows nor the trees' sample counts.
        legend = _native.Engine(self._model, '{"paired": true}', None, None).legend
        has_link = legend.responses(np.zeros((1, legend.n_outputs))) is not None
        return legend.unit == "probability" and not has_link

    @staticmethod
    def supports_model_with_masker(model: Any, masker: Any) -> bool:
        """Whether the model can be read, and the masker is None, rows or a plain table of rows."""
        try:
            if "shap" in packages(masker):
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    _choices.unwrap(masker, None)
            elif callable(masker):
                return False
            _native.Model(source_of(model))
        except (TypeError, ValueError, AttributeError, OSError):
            return False
        return True

    def save(self, out_file: Any, model_saver: Any = ".save", masker_saver: Any = ".save") -> None:
        """Pickles the explainer to a binary stream or a path, for `load` in the same release.

        The fitted object is not saved, so the two savers are not needed, and are never called.
        """
        data = pickle.dumps(self)
        if isinstance(out_file, (str, os.PathLike)):
            Path(out_file).write_bytes(data)
        else:
            out_file.write(data)

    @classmethod
    def load(
        cls,
        in_file: Any,
        model_loader: Any = None,
        masker_loader: Any = None,
        instantiate: bool = True,
    ) -> TreeExplainer:
        """Reads what `save` wrote. That is a pickle, which can run code: load only your own.

        The two loaders are never called.
        """
        if not instantiate:
            raise ValueError("instantiate=False is not supported: the fitted object is not saved")
        if isinstance(in_file, (str, os.PathLike)):
            with open(in_file, "rb") as stream:
                return cls.load(stream)
        advice = (
            "this is not a file that save wrote; open a model or a pin with TreeExplainer(path)"
        )
        try:
            explainer = pickle.load(in_file)
        except (pickle.UnpicklingError, EOFError) as error:
            raise ValueError(advice) from error
        if isinstance(explainer, cls):
            return explainer
        raise ValueError(advice)

    @property
    def model(self) -> ExplainedModel:
        """The model as it was read, with a `predict` that the values add up to."""
        return ExplainedModel(self)

    @property
    def data(self) -> Any:
        """The background as the model reads it, or None."""
        return self._engine.background

    @property
    def expected_value(self) -> Any:
        """The base value of the latest call, in the shape that shap gives it for this model.

        For a loss it is a function of the label.
        """
        engine = self._engine_for(self._latest_limit)
        if engine.is_paired or engine.match_columns:
            raise ValueError("each row has its own base value; see explain(X).base_values")
        if (values := engine.base_values(self._run())) is None:

            def base_loss(label: Any) -> Any:
                cases = engine.read(self.data[:1], [label], None)
                _, (_, base_values, *_) = engine.explain(cases, self._run())
                return base_values[0, 0]

            return base_loss
        is_scalar = len(values) == 1 and (
            self._model.has_scalar_base or self.feature_perturbation == "interventional"
        )
        return self._for_each_class(np.float64(values[0]), 1) if is_scalar else np.array(values)

    def explain(
        self,
        X: Any,
        y: Any = None,
        *,
        references: Any = None,
        offset: Any = None,
        progress: Progress = False,
    ) -> Explanation:
        self._latest_limit = None
        return super().explain(X, y, references=references, offset=offset, progress=progress)

    def shap_values(
        self,
        X: Any,
        y: Any = None,
        tree_limit: int | None = None,
        approximate: bool = False,
        check_additivity: bool = True,
        from_call: bool = False,
        *,
        references: Any = None,
        offset: Any = None,
        progress: Progress = False,
    ) -> Array:
        """The values: rows by features, and by outputs if there are several.

        Args:
            X: An array, a frame, a dict, a list of dicts, a sparse matrix, or one 1-D row. Named
                columns are matched by name, and the values are in the model's feature order.
            y: The labels, if a loss is explained.
            tree_limit: The most boosting rounds to use; -1 is all, even past the best iteration.
            approximate: Must be False.
            check_additivity: shap's own flag; raw values are always checked against the prediction.
            from_call: shap's own flag; the result is the same either way.
            references: A row for each row of `X`, if the explainer is paired.
            offset: Each row's offset, which changes the values only on a scale after the link.
            progress: True for a line on stderr, or a function of the rows done and the total.
        """
        _refuse_approximation(approximate)
        values = self._values(X, y, references, offset, progress, self._limit_to(tree_limit))
        return self._for_each_class(values, 0)

    def shap_interaction_values(
        self,
        X: Any,
        y: Any = None,
        tree_limit: int | None = None,
        *,
        references: Any = None,
        progress: Progress = False,
    ) -> Array:
        """Rows by features by features, and by outputs if there are several.

        Each matrix is symmetric and its rows sum to the SHAP values. Raises MemoryError, with the
        size, if they cannot fit; `mean_absolute_interactions` needs no such array.
        """
        request = self._read(X, y, references)
        request.warn_of_order()
        _, matrices, _ = request.ask(None, progress, self._limit_to(tree_limit)).interactions()
        return request.shaped(matrices)

    def mean_absolute_interactions(
        self, X: Any, *, references: Any = None, progress: Progress = False
    ) -> Array:
        """The mean magnitude of each cell of `shap_interaction_values` over the rows."""
        request = self._read(X, None, references)
        request.warn_of_order()
        means = request.ask(None, progress).interaction_means()
        return without_single_output(means)

    def interactions(
        self,
        X: Any,
        order: int = 2,
        *,
        top: int | None = None,
        min_order: int | None = None,
        references: Any = None,
        offset: Any = None,
        progress: Progress = False,
    ) -> _interactions.Interactions:
        """Each row's k-SII values, for the sets of up to `order` features.

        `result[row]` maps tuples of names to values, which add up to the raw prediction less the
        base value. A pair has its whole interaction, twice a cell of `shap_interaction_values`.
        `min_order` leaves out smaller sets, and `top` keeps only the largest few of each row and
        output; what they leave out is summed in `rest`.
        """
        request = self._read(X, None, references, offset)
        return _interactions.interactions(request, order, top, min_order, progress)

    def strongest_interactions(
        self,
        X: Any,
        order: int = 2,
        *,
        top: int | None = 20,
        min_order: int | None = None,
        output: Output = None,
        references: Any = None,
        offset: Any = None,
        progress: Progress = False,
    ) -> _interactions.StrongestInteractions:
        """The sets of features whose `interactions` have the largest mean magnitude over the rows.

        Single features are left out unless `min_order` or `order` is 1. Memory does not grow with
        the rows.
        """
        request = self._read(X, None, references, offset)
        return _interactions.strongest_interactions(
            request, order, top, min_order, output, progress
        )

    def __call__(
        self,
        X: Any,
        y: Any = None,
        interactions: bool = False,
        check_additivity: bool = True,
        approximate: bool = False,
    ) -> Any:
        """A `shap.Explanation`, for shap's plots. Only this method needs shap."""
        _refuse_approximation(approximate)
        if interactions:
            self._latest_limit = None
            started = time.perf_counter()
            request = self._read(X, y)
            legend, matrices, (_, *totals) = request.ask().interactions()
            return request.explanation(legend, [matrices, *totals], started).to_shap()
        result = self.explain(X, y)
        values = self._for_each_class(result.values, 0)
        base_values = self._for_each_class(result.base_values, 1)
        return dataclasses.replace(result, values=values, base_values=base_values).to_shap()

    def _limit_to(self, tree_limit: int | None) -> int | None:
        """Checks a limit, and keeps it for `expected_value`."""
        self._engine_for(tree_limit)
        self._latest_limit = tree_limit
        return tree_limit

    def _for_each_class(self, positive: Any, total: int) -> Array:
        """Under "predict_proba", a binary model has a column for either class, which add to `total`."""
        result: Array = (
            np.stack([total - positive, positive], -1) if self._has_both_classes else positive
        )
        return result


def _variant(model_output: str, scale: str, index: str) -> dict[str, Any]:
    if index not in ("shapley", "banzhaf"):
        raise ValueError(f'index must be "shapley" or "banzhaf", not {index!r}')
    if model_output == "raw":
        return {"banzhaf": index == "banzhaf"}
    if model_output not in MODEL_OUTPUTS:
        raise ValueError(
            f"model_output must be one of {['raw', *MODEL_OUTPUTS]}, not {model_output!r}"
        )
    if scale != "raw" or index != "shapley":
        raise ValueError(f"model_output={model_output!r} takes no scale or index")
    return {"rescale": True}


def _refuse_approximation(approximate: bool) -> None:
    if approximate:
        raise ValueError("approximate=True is not supported: values are always exact")
