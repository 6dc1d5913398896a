//! What every method returns, and the trait that they share.

use std::fmt;
use std::sync::Arc;

use ndarray::{Array2, Array3, Axis, Zip};

use crate::{Batch, Ensemble, Reference, Result, Scale, Unit};

/// How a feature's effects on the coalitions of the others are averaged.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Index {
    /// Every order of learning the features counts equally. The values add up to the prediction.
    #[default]
    Shapley,
    /// Every coalition counts equally. The values need not add up to the prediction.
    Banzhaf,
}

/// The question that an explanation answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Method {
    /// Shapley values, where an unknown feature follows the trees' covers.
    PathDependent,
    /// Shapley values, where an unknown feature takes its value from a background row.
    Interventional,
    /// The jumps of the prediction along a straight path from a baseline.
    TreeIg,
    /// Banzhaf values, where an unknown feature follows the trees' covers.
    PathDependentBanzhaf,
    /// Banzhaf values, where an unknown feature takes its value from a background row.
    InterventionalBanzhaf,
    /// Interventional SHAP values of the raw output, rescaled to add up to another scale. They are
    /// not Shapley values of that scale.
    Rescaled,
}

impl Method {
    /// The method's short name, as options and files spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::PathDependent => "path",
            Self::Interventional => "interventional",
            Self::TreeIg => "ig",
            Self::PathDependentBanzhaf => "path-banzhaf",
            Self::InterventionalBanzhaf => "interventional-banzhaf",
            Self::Rescaled => "interventional-rescaled",
        }
    }

    /// The method with this [name](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        use Method::*;
        let all = [
            PathDependent,
            Interventional,
            TreeIg,
            PathDependentBanzhaf,
            InterventionalBanzhaf,
            Rescaled,
        ];
        all.into_iter().find(|method| method.name() == name)
    }

    /// Whether it compares rows with a background, and not with the trees' covers.
    pub fn needs_background(self) -> bool {
        !matches!(self, Self::PathDependent | Self::PathDependentBanzhaf)
    }

    /// How it shares an effect among players. TreeIG shares ties by Shapley value.
    pub fn index(self) -> Index {
        if self.is_additive() { Index::Shapley } else { Index::Banzhaf }
    }

    /// Whether a base value plus its row's values is the prediction.
    pub fn is_additive(self) -> bool {
        !matches!(self, Self::PathDependentBanzhaf | Self::InterventionalBanzhaf)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::PathDependent => "path-dependent SHAP",
            Self::Interventional => "interventional SHAP",
            Self::TreeIg => "TreeIG",
            Self::PathDependentBanzhaf => "path-dependent Banzhaf",
            Self::InterventionalBanzhaf => "interventional Banzhaf",
            Self::Rescaled => "rescaled interventional SHAP",
        })
    }
}

/// Attributions for a batch of rows. Each base value plus its row's values is the prediction, if the
/// method [is additive](Method::is_additive).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// Each player's contribution: rows by players by outputs. A player is a feature, or one of
    /// the explainer's [`Groups`](crate::Groups).
    pub values: Array3<f64>,
    /// The prediction when nothing is known: rows by outputs.
    pub base_values: Array2<f64>,
    /// The model's own prediction, computed apart from the values: rows by outputs.
    pub predictions: Array2<f64>,
    /// The players' names, if the model or the groups give any.
    pub feature_names: Option<Arc<[String]>>,
    /// The method.
    pub method: Method,
    /// The quantity that was explained.
    pub scale: Scale,
    /// The unit of the values, base values and predictions.
    pub unit: Unit,
    /// What the rows were compared with.
    pub reference: Reference,
    /// The fingerprint of the pinned explainer that made it, if one did.
    pub fingerprint: Option<Arc<str>>,
}

impl Default for Explanation {
    /// An explanation of no rows, for [`Explainer::explain_into`] to fill.
    fn default() -> Self {
        Self {
            values: Array3::default((0, 0, 0)),
            base_values: Array2::default((0, 0)),
            predictions: Array2::default((0, 0)),
            feature_names: None,
            method: Method::PathDependent,
            scale: Scale::Raw,
            unit: Unit::Target,
            reference: Reference::Covers,
            fingerprint: None,
        }
    }
}

impl Explanation {
    /// The `count` features of one row and output whose values are largest in magnitude, largest
    /// first and ties in feature order, and the sum of the other values.
    pub fn largest(&self, row: usize, output: usize, count: usize) -> (Vec<(usize, f64)>, f64) {
        let mut values: Vec<_> =
            self.values.slice(ndarray::s![row, .., output]).iter().copied().enumerate().collect();
        let order = |a: &(usize, f64), b: &(usize, f64)| {
            b.1.abs().total_cmp(&a.1.abs()).then(a.0.cmp(&b.0))
        };
        let mut rest = 0.0;
        if count < values.len() {
            values.select_nth_unstable_by(count, order);
            rest = values.drain(count..).map(|(_, value)| value).sum();
        }
        values.sort_unstable_by(order);
        (values, rest)
    }

    /// The largest gap between a prediction and its base value plus values.
    pub fn additivity_error(&self) -> f64 {
        let mut worst = 0.0_f64;
        let (_, n_players, n_outputs) = self.values.dim();
        let mut note = |sum: f64, base: &f64, prediction: &f64| {
            let gap = (base + sum - prediction).abs();
            worst = if gap.is_nan() { f64::INFINITY } else { worst.max(gap) };
        };
        match (self.values.as_slice(), self.base_values.as_slice().zip(self.predictions.as_slice()))
        {
            // On a small model, going through lanes would add a twentieth to the call.
            (Some(values), Some((bases, predictions))) if n_outputs == 1 && n_players > 0 => {
                let rows = values.chunks_exact(n_players).zip(bases).zip(predictions);
                rows.for_each(|((values, base), prediction)| {
                    note(values.iter().sum(), base, prediction)
                });
            }
            _ => Zip::from(self.values.lanes(Axis(1)))
                .and(&self.base_values)
                .and(&self.predictions)
                .for_each(|values, base, prediction| note(values.sum(), base, prediction)),
        }
        worst
    }
}

/// A method, compiled for one model. It runs on the current rayon pool.
pub trait Explainer: Send + Sync {
    /// The model being explained.
    fn model(&self) -> &Ensemble;

    /// The base value of each output, unless it differs from row to row.
    fn base_values(&self) -> Option<&[f64]>;

    /// Explains a batch into `explanation`, reusing its arrays when their shapes fit. After an
    /// error its contents mean nothing.
    fn explain_into(&self, batch: Batch<'_>, explanation: &mut Explanation) -> Result<()>;

    /// Explains a batch, which may simply be a view of `f32` or `f64` rows.
    fn explain<'a>(&self, batch: impl Into<Batch<'a>>) -> Result<Explanation>
    where
        Self: Sized,
    {
        let mut explanation = Explanation::default();
        self.explain_into(batch.into(), &mut explanation)?;
        Ok(explanation)
    }
}

impl Explainer for Box<dyn Explainer> {
    fn model(&self) -> &Ensemble {
        self.as_ref().model()
    }

    fn base_values(&self) -> Option<&[f64]> {
        self.as_ref().base_values()
    }

    fn explain_into(&self, batch: Batch<'_>, explanation: &mut Explanation) -> Result<()> {
        self.as_ref().explain_into(batch, explanation)
    }
}
