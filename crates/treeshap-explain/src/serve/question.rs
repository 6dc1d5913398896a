//! What can be asked of each row. A new finding needs a variant, and its line in `ask`.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::strict;
use crate::{
    Action, Adverse, Cases, CounterfactualOptions, Decision, Error, ExplainOptions, Explainer,
    Name, ReasonOptions, Records, Result,
};

/// A finding, with its options.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Question {
    /// [`Explainer::predict`]
    Predict {},
    /// [`Explainer::explain_with`]
    Explain(ExplainOptions),
    /// [`Explainer::reasons_with`]
    Reasons(ReasonOptions),
    /// [`Explainer::recourse`]
    Recourse {
        /// By default the model's own.
        cutoff: Option<f64>,
        /// Keeps only a row on this side of it.
        adverse: Option<Adverse>,
        /// What may change.
        actions: Vec<Action>,
    },
    /// [`Explainer::counterfactual`]
    Counterfactual(CounterfactualOptions),
}

impl Question {
    pub(super) fn ask(&self, explainer: &Explainer, cases: Cases) -> Result<Box<dyn Records>> {
        Ok(match self {
            Self::Predict {} => Box::new(explainer.predict(cases)?),
            Self::Explain(options) => Box::new(explainer.explain_with(cases, options)?),
            Self::Reasons(options) => Box::new(explainer.reasons_with(cases, options)?),
            Self::Recourse { actions, .. } if actions.is_empty() => {
                return Err(Error::usage("recourse needs at least one action"));
            }
            &Self::Recourse { cutoff, adverse, ref actions } => {
                Box::new(explainer.recourse(cases, Decision { cutoff, adverse }, actions)?)
            }
            Self::Counterfactual(options) => Box::new(explainer.counterfactual(cases, options)?),
        })
    }
}

/// A question, with the options that every question has.
#[derive(Debug, Clone, PartialEq)]
pub struct Query {
    /// The question.
    pub question: Question,
    /// The one output to report.
    pub output: Option<Name>,
    /// Whether a key that a request leaves out is a missing value.
    pub sparse: bool,
}

impl From<Question> for Query {
    fn from(question: Question) -> Self {
        Self { question, output: None, sparse: false }
    }
}

/// A query as it is written: the question's own options stand beside the common ones.
#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct WrittenQuery {
    ask: String,
    output: Option<Name>,
    #[serde(default)]
    sparse: bool,
    #[serde(flatten)]
    options: Map<String, Value>,
}

impl Query {
    /// Reads one such as `{"ask": "reasons", "adverse": "high", "output": "default"}`. A key that is
    /// unknown or repeated is an error.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let read = || {
            let WrittenQuery { ask, output, sparse, options } =
                strict::convert(&strict::parse(json)?)?;
            let question = Value::from_iter([(ask, options)]);
            Ok(Self { question: strict::convert(&question)?, output, sparse })
        };
        read().map_err(|error: Error| error.within("the question"))
    }
}
