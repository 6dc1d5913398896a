//! The model's own predictions.

use treeshap_audit::ResponseCheck;
use treeshap_core::ndarray::{Array2, s};
use treeshap_core::{Batch, Unit, try_zeros};

use super::record::serialize_as_records;
use super::{Field, Kind, Records, Scope, Value};
use crate::explainer::{Chunking, for_each_run};
use crate::{Cases, Data, Explainer, Result};

/// Predictions, before and after the model's link.
#[derive(Debug, Clone)]
pub struct Predictions {
    /// The rows and outputs.
    pub scope: Scope,
    /// The sum of the trees: rows by outputs.
    pub raw: Array2<f64>,
    /// The same after the link.
    pub responses: Array2<f64>,
    /// The unit of the raw outputs, which mean nothing if it is [`Unit::Mixed`].
    pub unit: Unit,
}

impl Explainer {
    /// Predicts.
    pub fn predict<'a>(&self, data: impl Into<Data<'a>>) -> Result<Predictions> {
        let scope = self.scope_of_model(self.read(data)?)?;
        let model = self.model().ensemble();
        let task = model.task();
        let raw = self.for_each_row(&scope.cases, |batch| model.predict_raw(batch))?;
        let responses = if model.has_members() {
            self.predict_responses(&scope.cases)?
        } else {
            task.link.responses(raw.clone())
        };
        Ok(Predictions { scope, responses, raw, unit: task.unit })
    }

    pub(super) fn predict_responses(&self, cases: &Cases) -> Result<Array2<f64>> {
        self.for_each_row(cases, |batch| self.model().ensemble().predict(batch))
    }

    /// How far a response computed elsewhere may be from ours, if it may be off by `tolerance` times
    /// its size beside the rounding of its library: rows by outputs.
    pub fn allowed_error(&self, cases: &Cases, tolerance: f64) -> Result<Array2<f64>> {
        let check = ResponseCheck::new(self.model().ensemble(), tolerance);
        self.for_each_row(cases, |batch| check.allowed_errors(batch))
    }

    /// Gathers a number for each row and output, which `predict` gives for some rows.
    fn for_each_row(
        &self,
        cases: &Cases,
        predict: impl Fn(Batch<'_>) -> treeshap_core::Result<Array2<f64>>,
    ) -> Result<Array2<f64>> {
        let model = self.model().ensemble();
        let mut all = try_zeros((cases.n_rows(), model.n_outputs()))?;
        // Predicting cannot be stopped, so it is given a moment's work at a time.
        let numbers_per_row = cases.n_inputs().max(model.trees().len() / 4);
        for_each_run(cases, Chunking::Bounded, numbers_per_row, |first, batch| {
            all.slice_mut(s![first..first + batch.n_rows(), ..]).assign(&predict(batch)?);
            Ok(())
        })?;
        Ok(all)
    }
}

impl Records for Predictions {
    fn fields(&self) -> Vec<Field> {
        let own = vec![
            Kind::Text.named("unit"),
            Kind::Number.named("raw"),
            Kind::Number.named("response"),
        ];
        self.scope.fields(own)
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        for at @ (row, output) in self.scope.places() {
            let mut record = self.scope.record(row, output);
            record.extend([
                self.unit.name().into(),
                (self.unit != Unit::Mixed).then_some(self.raw[at]).into(),
                self.responses[at].into(),
            ]);
            visit(&record);
        }
    }
}

serialize_as_records!(Predictions);
