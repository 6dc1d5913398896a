//! The quantity that attributions add up to.

use crate::model::{log_sum_exp, softplus};
use crate::{Ensemble, Error, Link, Result, Unit};

/// The quantity that attributions add up to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Scale {
    /// The sum of the trees.
    #[default]
    Raw,
    /// The prediction after the model's [`Link`], such as a probability.
    Response,
    /// The loss given each row's label: log loss for classifiers, squared error for the rest.
    Loss,
}

#[derive(Debug, Clone, Copy)]
enum Loss {
    Squared,
    Binary(f64),
    Multiclass(f64),
}

/// A [`Scale`] as a function of one model's raw outputs.
#[derive(Debug, Clone, Copy)]
pub struct Transform {
    scale: Scale,
    link: Link,
    loss: Option<Loss>,
    unit: Unit,
    n_raw: usize,
}

impl Transform {
    /// Fails if the model has no loss that one label for each row defines.
    pub fn new(model: &Ensemble, scale: Scale) -> Result<Self> {
        let (task, n_raw) = (model.task(), model.n_outputs());
        let (loss, unit) = match (scale, task.link, task.response_unit(), n_raw) {
            (Scale::Raw, ..) => (None, task.unit),
            (Scale::Response, ..) => (None, task.response_unit()),
            (_, Link::Softmax(factor), ..) => (Some(Loss::Multiclass(factor)), Unit::LogLoss),
            (_, Link::Sigmoid(factor), _, 1) => (Some(Loss::Binary(factor)), Unit::LogLoss),
            (_, _, Unit::LogOdds, 1) => (Some(Loss::Binary(1.0)), Unit::LogLoss),
            (_, _, Unit::Target, 1) => (Some(Loss::Squared), Unit::SquaredError),
            (.., unit, _) => {
                return Err(Error::Unsupported(format!(
                    "the loss is defined for a regression with one output and for a classifier with \
                     a sigmoid or softmax link; this model has {n_raw} output(s) in {unit}, with \
                     the link {:?}",
                    task.link
                )));
            }
        };
        Ok(Self { scale, link: task.link, loss, unit, n_raw })
    }

    /// The scale.
    pub fn scale(&self) -> Scale {
        self.scale
    }

    /// The unit of the results.
    pub fn unit(&self) -> Unit {
        self.unit
    }

    /// Whether results are the raw outputs themselves.
    pub fn is_identity(&self) -> bool {
        self.scale == Scale::Raw || (self.scale == Scale::Response && self.link == Link::Identity)
    }

    /// The number of results for each row.
    pub fn n_outputs(&self) -> usize {
        if self.loss.is_some() { 1 } else { self.n_raw }
    }

    /// Replaces the first [`Transform::n_outputs`] raw outputs by the results. Only a loss reads
    /// `label`.
    pub fn apply(&self, outputs: &mut [f64], label: f64) {
        match self.loss {
            None if self.scale == Scale::Raw => {}
            None => self.link.apply(outputs),
            Some(Loss::Squared) => {
                self.link.apply(outputs);
                outputs[0] = (outputs[0] - label).powi(2);
            }
            Some(Loss::Binary(factor)) => {
                let log_odds = factor * outputs[0];
                outputs[0] = label * softplus(-log_odds) + (1.0 - label) * softplus(log_odds);
            }
            Some(Loss::Multiclass(factor)) => {
                outputs[0] = log_sum_exp(factor, outputs) - factor * outputs[label as usize];
            }
        }
    }

    /// Covers say how each tree's leaves are weighted, but not how the trees' leaves go together.
    pub(crate) fn check_without_background(&self) -> Result<()> {
        if self.is_identity() {
            return Ok(());
        }
        Err(Error::Unsupported(format!(
            "the trees' covers give a mean only for the raw output, not for the {}; explain against background rows",
            self.unit
        )))
    }

    pub(crate) fn check_label(&self, row: usize, label: f64) -> Result<()> {
        let last_class = (self.n_raw - 1) as f64;
        let expected = match self.loss {
            Some(Loss::Squared) if !label.is_finite() => "a finite number".into(),
            Some(Loss::Binary(_)) if !(0.0..=1.0).contains(&label) => "a number from 0 to 1".into(),
            Some(Loss::Multiclass(_)) if label != label.round().clamp(0.0, last_class) => {
                format!("a class number from 0 to {last_class}")
            }
            _ => return Ok(()),
        };
        Err(Error::BadLabel { row, label, loss: self.unit.name(), expected })
    }
}
