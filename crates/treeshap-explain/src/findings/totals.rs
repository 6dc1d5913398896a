//! The two ends of an explanation, which its values lead between.

use std::sync::Arc;

use treeshap_core::Scale;
use treeshap_core::ndarray::Array2;
use treeshap_plot::in_unit;

use super::{Field, Kind, Scope, Value};
use crate::{Cases, Explainer, Legend, Result};

/// Either end of an explanation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// The prediction when nothing is known.
    Base,
    /// The prediction for the row.
    Prediction,
}

/// Base values and predictions, before and after the model's link.
#[derive(Debug, Clone)]
pub struct Totals {
    legend: Arc<Legend>,
    ends: [Array2<f64>; 2],
    responses: [Option<Array2<f64>>; 2],
    offsets: Option<Array2<f64>>,
}

impl Explainer {
    /// The rows' responses, if they are shown beside raw outputs that do not determine them.
    pub(super) fn responses_of_members(&self, cases: &Cases) -> Result<Option<Array2<f64>>> {
        let is_needed = self.legend().is_linked() && self.model().ensemble().has_members();
        is_needed.then(|| self.predict_responses(cases)).transpose()
    }
}

impl Totals {
    /// All are rows by outputs. `ends` are the base values and the predictions. `responses` are the
    /// rows' own, where the model has members; a base value then has none.
    pub fn new(
        legend: &Arc<Legend>,
        ends: [Array2<f64>; 2],
        responses: Option<Array2<f64>>,
        offsets: Option<Array2<f64>>,
    ) -> Self {
        let responses = match responses {
            _ if !legend.is_linked() => [None, None],
            Some(responses) => [None, Some(responses)],
            None => ends.clone().map(|raw| Some(legend.link.responses(raw))),
        };
        Self { legend: legend.clone(), ends, responses, offsets }
    }

    /// Rows by outputs, in the unit of the values.
    pub fn at(&self, end: End) -> &Array2<f64> {
        &self.ends[end as usize]
    }

    /// The same after the link, if that differs and is known.
    pub fn responses(&self, end: End) -> Option<&Array2<f64>> {
        self.responses[end as usize].as_ref()
    }

    /// The rows' offsets, if they have any.
    pub fn offsets(&self) -> Option<&Array2<f64>> {
        self.offsets.as_ref()
    }

    /// The same, if they are terms of the base values. On any but the raw scale they are not.
    pub fn added_offsets(&self) -> Option<&Array2<f64>> {
        if self.legend.scale == Scale::Raw { self.offsets() } else { None }
    }

    /// A response in words, such as `probability 34.3%`.
    pub fn describe_response(&self, end: End, row: usize, output: usize) -> Option<String> {
        let unit = self.legend.response_unit;
        Some(format!("{unit} {}", in_unit(unit, self.responses(end)?[[row, output]])))
    }

    /// The scope's fields, the method, the unit and the totals, and then `own`.
    pub(super) fn fields(scope: &Scope, own: Vec<Field>) -> Vec<Field> {
        let mut fields = vec![Kind::Text.named("method"), Kind::Text.named("unit")];
        fields.extend(["base", "prediction"].map(|name| Kind::Number.named(name)));
        if scope.legend.is_linked() {
            fields.extend(["base_response", "response"].map(|name| Kind::Number.named(name)));
        }
        if scope.cases.offsets.is_some() {
            fields.push(Kind::Number.named("offset"));
        }
        scope.fields([fields, own].concat())
    }

    /// The start of a record with those fields.
    pub(super) fn record<'a>(&self, scope: &'a Scope, row: usize, output: usize) -> Vec<Value<'a>> {
        let number = |numbers: &Array2<f64>| numbers[[row, output]];
        let mut record = scope.record(row, output);
        record.extend([self.legend.method.name(), self.legend.unit.name()].map(Value::Text));
        record.extend(self.ends.iter().map(number).map(Value::Number));
        if self.legend.is_linked() {
            record.extend(self.responses.iter().map(|it| Value::from(it.as_ref().map(number))));
        }
        // A loss has one output, and may have an offset for each class.
        let offset = |all: &Array2<f64>| (all.ncols() == scope.outputs.count).then(|| number(all));
        record.extend(self.offsets().map(offset).map(Value::from));
        record
    }
}
