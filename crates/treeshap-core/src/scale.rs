//! The quantity that attributions add up to.

use ndarray::{Array2, ArrayView2, aview1};

use crate::model::link::Secant;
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

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Loss {
    Squared,
    /// Of the raw outputs of a sigmoid with this factor.
    Binary(f64),
    /// Of those of a softmax.
    Multiclass(f64),
    /// Of the probabilities that any other link gives, for this many responses.
    OfProbabilities(usize),
}

impl Loss {
    fn of(model: &Ensemble) -> Result<Self> {
        let link = &model.task().link;
        let unit = model.task().response_unit();
        let n_responses = link.n_responses(model.n_outputs());
        Ok(match (link, unit, n_responses) {
            (&Link::Softmax(factor), ..) => Self::Multiclass(factor),
            (&Link::Sigmoid(factor), _, 1) => Self::Binary(factor),
            (_, Unit::LogOdds, 1) => Self::Binary(1.0),
            (_, Unit::Target, 1) => Self::Squared,
            (_, Unit::Probability, 1) => Self::OfProbabilities(1),
            _ if link.gives_classes() => Self::OfProbabilities(n_responses),
            _ => {
                return Err(Error::Unsupported(format!(
                    "the loss is defined for a regression with one output and for a classifier with \
                     a sigmoid, a softmax or a calibration; this model has {n_responses} output(s) \
                     in {unit}, with the link {link}"
                )));
            }
        })
    }

    /// The output that it is a function of, after any link. A softmax's loss has none.
    pub fn output(self, label: f64) -> usize {
        if matches!(self, Self::OfProbabilities(2..)) { label as usize } else { 0 }
    }

    /// The loss, given that output.
    pub fn of_one(self, output: f64, label: f64) -> f64 {
        // A calibrator can be certain. scikit-learn's log loss holds it back by as much.
        let surprise = |probability: f64| -probability.clamp(f64::EPSILON, 1.0).ln();
        match self {
            Self::Squared => (output - label).powi(2),
            Self::Binary(factor) => {
                label * softplus(-factor * output) + (1.0 - label) * softplus(factor * output)
            }
            Self::OfProbabilities(1) => {
                label * surprise(output) + (1.0 - label) * surprise(1.0 - output)
            }
            _ => surprise(output),
        }
    }
}

/// A [`Scale`] as a function of raw outputs. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Transform {
    scale: Scale,
    given: Ensemble,
    model: Ensemble,
    /// What the outputs of `given` were multiplied by, if its link went into the leaves.
    factors: Option<Vec<f64>>,
    /// What comes before any loss.
    link: Link,
    loss: Option<Loss>,
    unit: Unit,
    n_outputs: usize,
}

impl Transform {
    /// Fails if the model has no loss that one label for each row defines.
    pub fn new(given: &Ensemble, scale: Scale) -> Result<Self> {
        let mut model = if scale == Scale::Raw { given } else { given.members() }.clone();
        let mut factors = None;
        if scale == Scale::Response
            && let Some((scaled, scaled_by)) = model.with_link_in_leaves()
        {
            model = scaled;
            factors = Some(scaled_by);
        }
        let loss = (scale == Scale::Loss).then(|| Loss::of(&model)).transpose()?;
        let task = model.task();
        let (link, unit) = match loss {
            None if scale == Scale::Raw => (Link::Identity, task.unit),
            None => (task.link.clone(), task.response_unit()),
            Some(Loss::Squared) => (task.link.clone(), Unit::SquaredError),
            Some(Loss::OfProbabilities(_)) => (task.link.clone(), Unit::LogLoss),
            Some(Loss::Binary(_) | Loss::Multiclass(_)) => (Link::Identity, Unit::LogLoss),
        };
        let n_outputs = if loss.is_some() { 1 } else { given.n_outputs() };
        Ok(Self { scale, given: given.clone(), model, factors, link, loss, unit, n_outputs })
    }

    /// The model that it was made for.
    pub fn given_model(&self) -> &Ensemble {
        &self.given
    }

    /// The model whose raw outputs it takes. That has the same splits, but may have an output for
    /// each member, or a link's factor in its leaves.
    pub fn model(&self) -> &Ensemble {
        &self.model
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
        self.loss.is_none() && self.link == Link::Identity
    }

    /// The number of results for each row.
    pub fn n_outputs(&self) -> usize {
        self.n_outputs
    }

    /// By how much a calibrator can magnify an error in what it is given; at least 1.
    pub fn steepness(&self) -> f64 {
        self.link.steepness()
    }

    pub(crate) fn link(&self) -> &Link {
        &self.link
    }

    pub(crate) fn loss(&self) -> Option<Loss> {
        self.loss
    }

    /// Replaces the first [`Transform::n_outputs`] raw outputs by the results. Only a loss reads
    /// `label`.
    pub fn apply(&self, outputs: &mut [f64], label: f64) {
        self.link.apply(outputs);
        match self.loss {
            None => {}
            Some(Loss::Multiclass(factor)) => {
                outputs[0] = log_sum_exp(factor, outputs) - factor * outputs[label as usize];
            }
            Some(loss) => outputs[0] = loss.of_one(outputs[loss.output(label)], label),
        }
    }

    /// The same for the slopes between two rows.
    pub(crate) fn pass(&self, secant: &mut Secant, label: f64) {
        secant.pass(&self.link);
        match self.loss {
            None => {}
            Some(Loss::Multiclass(factor)) => {
                secant.pass_log_softmax(factor);
                secant.pass(&Link::Affine([-1.0, 0.0]));
                secant.keep(label as usize);
            }
            Some(loss) => {
                secant.keep(loss.output(label));
                secant.pass_function(|output| loss.of_one(output, label));
            }
        }
    }

    /// How far checked offsets move the raw outputs that it takes: rows by those.
    pub(crate) fn shifts(&self, offsets: ArrayView2<'_, f64>) -> Array2<f64> {
        match &self.factors {
            Some(factors) => self.given.shifts(offsets) * aview1(factors),
            None => self.model.shifts(offsets),
        }
    }

    /// Fails for the raw outputs of members that have no unit in common.
    pub fn check_unit(&self) -> Result<()> {
        match self.unit {
            Unit::Mixed => Err(Error::NoRawScale(self.given.task().response_unit())),
            _ => Ok(()),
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
        let last_class = (self.given.n_outputs() - 1) as f64;
        let expected = match self.loss {
            Some(Loss::Squared) if !label.is_finite() => "a finite number".into(),
            Some(Loss::Binary(_) | Loss::OfProbabilities(1)) if !(0.0..=1.0).contains(&label) => {
                "a number from 0 to 1".into()
            }
            Some(Loss::Multiclass(_) | Loss::OfProbabilities(2..))
                if label != label.round().clamp(0.0, last_class) =>
            {
                format!("a class number from 0 to {last_class}")
            }
            _ => return Ok(()),
        };
        Err(Error::BadLabel { row, label, loss: self.unit.name(), expected })
    }
}
