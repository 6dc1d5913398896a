//! The model's own predictions.

use treeshap_audit::ResponseCheck;
use treeshap_core::ndarray::{Array2, ArrayView2, s};
use treeshap_core::{Unit, try_zeros};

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
    /// The unit of the raw outputs.
    pub unit: Unit,
}

impl Explainer {
    /// Predicts.
    pub fn predict<'a>(&self, data: impl Into<Data<'a>>) -> Result<Predictions> {
        let scope = self.scope_of_model(self.read(data)?)?;
        let task = self.model().ensemble().task();
        let raw = self.predict_raw(&scope.cases)?;
        Ok(Predictions { scope, responses: task.link.responses(raw.clone()), raw, unit: task.unit })
    }

    pub(super) fn predict_raw(&self, cases: &Cases) -> Result<Array2<f64>> {
        let model = self.model().ensemble();
        let mut raw = try_zeros((cases.n_rows(), model.n_outputs()))?;
        // Predicting cannot be stopped, so it is given a moment's work at a time.
        let numbers_per_row = cases.n_inputs().max(model.trees().len() / 4);
        for_each_run(cases, Chunking::Bounded, numbers_per_row, |first, batch| {
            raw.slice_mut(s![first..first + batch.n_rows(), ..])
                .assign(&model.predict_raw(batch.rows)?);
            Ok(())
        })?;
        Ok(raw)
    }

    /// For raw outputs, rows by outputs: how far a response computed elsewhere may be from ours, if
    /// it may be off by `tolerance` times its size beside the rounding of its library.
    pub fn allowed_error(&self, raw: ArrayView2<'_, f64>, tolerance: f64) -> Array2<f64> {
        let check = ResponseCheck::new(&self.recipe, tolerance);
        let mut allowed = raw.to_owned();
        for mut row in allowed.rows_mut() {
            let errors = check.allowed_errors(&row.to_vec());
            row.assign(&treeshap_core::ndarray::aview1(&errors));
        }
        allowed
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
                self.raw[at].into(),
                self.responses[at].into(),
            ]);
            visit(&record);
        }
    }
}

serialize_as_records!(Predictions);
