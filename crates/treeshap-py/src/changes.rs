//! Actions from Python, and the changes that are found for them, as tuples.

use pyo3::prelude::*;
use treeshap_explain::{Adverse, Direction, InputValue, Scope};

use crate::cells::Name;
use crate::errors::value_error;

/// Python's `Action`.
#[derive(FromPyObject)]
pub struct Action {
    feature: Name,
    min: Option<f64>,
    max: Option<f64>,
    step: Option<f64>,
    direction: String,
    cost: Option<f64>,
}

pub fn actions(actions: Vec<Action>) -> PyResult<Vec<treeshap_explain::Action>> {
    let convert = |Action { feature, min, max, step, direction, cost }| {
        let direction = match &*direction {
            "either" => Direction::Either,
            "up" => Direction::Up,
            "down" => Direction::Down,
            other => {
                let choices = r#""either", "up" or "down""#;
                return Err(value_error(format!("direction must be {choices}, not {other:?}")));
            }
        };
        Ok(treeshap_explain::Action { feature: feature.into(), min, max, step, direction, cost })
    };
    actions.into_iter().map(convert).collect()
}

pub fn adverse(side: Option<&str>) -> PyResult<Option<Adverse>> {
    match side {
        None => Ok(None),
        Some("high") => Ok(Some(Adverse::High)),
        Some("low") => Ok(Some(Adverse::Low)),
        Some(side) => {
            Err(value_error(format!("adverse must be \"high\" or \"low\", not {side:?}")))
        }
    }
}

/// The positions of the rows that a finding kept.
pub fn kept_rows(scope: &Scope) -> Vec<usize> {
    (0..scope.cases.n_rows()).map(|row| scope.cases.row_number(row)).collect()
}

#[derive(IntoPyObject)]
pub enum Value {
    Number(f64),
    Label(String),
}

impl From<InputValue> for Value {
    fn from(value: InputValue) -> Self {
        match value {
            InputValue::Number(number) => Self::Number(number),
            InputValue::Label(label) => Self::Label(label),
        }
    }
}

/// The fields of Python's `Flip`.
#[derive(IntoPyObject)]
pub struct Flip {
    feature: String,
    current: Value,
    to: Value,
    response: f64,
    range: Option<(f64, f64)>,
    categories: Vec<Value>,
}

pub fn flips(flips: Vec<treeshap_explain::Flip>) -> Vec<Flip> {
    let convert = |flip: treeshap_explain::Flip| Flip {
        feature: flip.feature,
        current: flip.from.into(),
        to: flip.to.into(),
        response: flip.response,
        range: flip.range.map(Into::into),
        categories: flip.categories.into_iter().map(Value::from).collect(),
    };
    flips.into_iter().map(convert).collect()
}

/// Fields of Python's `Counterfactual`.
#[derive(IntoPyObject)]
pub struct Counterfactual {
    status: &'static str,
    cost: f64,
    lower_bound: f64,
    response: f64,
    flips: Vec<Flip>,
}

impl From<treeshap_explain::Counterfactual> for Counterfactual {
    fn from(answer: treeshap_explain::Counterfactual) -> Self {
        Self {
            status: answer.status.name(),
            cost: answer.cost,
            lower_bound: answer.lower_bound,
            response: answer.response.unwrap_or(f64::NAN),
            flips: flips(answer.changes),
        }
    }
}
