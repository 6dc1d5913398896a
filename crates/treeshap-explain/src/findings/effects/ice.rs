//! Each row's prediction as one feature is set to each of some values.

use treeshap_core::ndarray::{Array2, Array3, Axis, s};
use treeshap_plot::{Effect, Plot};

use super::partial_dependence::sweep;
use super::{EffectOptions, GridPoint, Measure, Varied, Vary};
use crate::explainer::{Chunking, for_each_run};
use crate::findings::explanation::gather_rows;
use crate::findings::record::serialize_as_records;
use crate::findings::{Field, InputValue, Kind, Records, Scope, Value};
use crate::{Data, Error, ErrorKind, Explainer, Remedy, Result, counted};

/// The most numbers in the curves of one call.
const MOST_NUMBERS: usize = 1 << 28;

/// Individual conditional expectations: a curve for each row.
#[derive(Debug, Clone)]
pub struct Ice {
    /// The rows and outputs.
    pub scope: Scope,
    /// The feature, with its values.
    pub feature: Varied,
    /// Rows by the feature's values by outputs. They include the rows' offsets.
    pub values: Array3<f64>,
    /// What the numbers are.
    pub measure: Measure,
}

impl Explainer {
    /// Each row's prediction with a feature set to each of its values, and all else as it is.
    pub fn ice<'a, 'b>(
        &self,
        data: impl Into<Data<'a>>,
        feature: impl Into<Vary<'b>>,
        options: &EffectOptions,
    ) -> Result<Ice> {
        let mut cases = self.read(data)?;
        cases.output = options.output.clone().or(cases.output);
        cases.monitor = options.monitor.clone().or(cases.monitor);
        let scope = self.scope_of_model(cases)?;
        let cases = &scope.cases;
        let measure = Measure { shown: scope.shown.clone(), ..self.measure(options)? };
        // With a background the grid is that of partial dependence, whatever the rows hold.
        let model = match self.background_table() {
            Some(_) => self.model().ensemble().clone(),
            None => cases.model_with_labels(&cases.model)?,
        };
        let feature = self.resolve_grids(&model, &scope.legend, &[feature.into()])?.remove(0);
        let sweep = sweep(std::slice::from_ref(&feature));

        let numbers_per_row = feature.points.len() * scope.outputs.count;
        let n_numbers = numbers_per_row.saturating_mul(cases.n_rows());
        if n_numbers > MOST_NUMBERS {
            let cause = format!(
                "the curves would have {n_numbers} numbers, and the limit is {MOST_NUMBERS}"
            );
            return Err(Error::new(ErrorKind::TooLarge, cause).with_remedy(Remedy::Grid));
        }
        let mut values = Array3::default((0, 0, 0));
        for_each_run(cases, Chunking::Whole, cases.n_inputs(), |first, batch| {
            let curves = treeshap_audit::ice(&model, batch, &sweep, measure.quantity)?;
            Ok(gather_rows(&mut values, curves.remove_axis(Axis(2)), first, cases.n_rows())?)
        })?;
        Ok(Ice { scope, feature, values, measure })
    }

    /// How many numbers a row's curves have, for [sizing](crate::Stream::sized_for) a stream.
    pub fn ice_numbers_per_row(&self, feature: &Vary<'_>) -> Result<usize> {
        let model = self.model().ensemble();
        let varied = self.resolve_grids(model, self.legend(), std::slice::from_ref(feature))?;
        Ok(varied[0].points.len() * model.n_outputs())
    }
}

impl Ice {
    /// The curves of some of its rows.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        Ok(Self {
            scope: Scope { cases: self.scope.cases.select(rows)?, ..self.scope.clone() },
            feature: self.feature.clone(),
            values: self.values.select(Axis(0), rows),
            measure: self.measure.clone(),
        })
    }

    /// The curves, with their own mean.
    pub fn plot(&self, output: usize) -> Result<Plot> {
        let naming = self.measure.outputs.caption_end(output)?;
        let (feature, places) = self.feature.axis(&self.scope.cases.model);
        let lines = self.lines(output, &places);
        let means = lines.mean_axis(Axis(0)).ok_or(treeshap_plot::Error::NoRows)?;
        let effect = Effect {
            feature,
            values: means.view(),
            lines: Some(lines.view()),
            quantity: self.measure.label("prediction"),
            caption: format!(
                "the curves of {}, and their mean{naming}",
                counted(lines.nrows(), "row")
            ),
        };
        Ok(effect.plot()?)
    }

    /// Rows by some of the feature's values.
    pub(super) fn lines(&self, output: usize, places: &[usize]) -> Array2<f64> {
        self.values.slice(s![.., .., output]).select(Axis(1), places)
    }
}

impl Records for Ice {
    fn fields(&self) -> Vec<Field> {
        let mut own = GridPoint::fields("", InputValue::kind(self.scope.cases.schema()));
        own.extend([Kind::Text.named("unit"), Kind::Number.named("prediction")]);
        self.scope.fields(own)
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        for (row, output) in self.scope.places() {
            let mut record = self.scope.record(row, output);
            let n_shared = record.len();
            for (at, point) in self.feature.points.iter().enumerate() {
                record.truncate(n_shared);
                record.extend(point.values(&self.feature.feature));
                record.extend([
                    self.measure.unit.name().into(),
                    self.values[[row, at, output]].into(),
                ]);
                visit(&record);
            }
        }
    }
}

serialize_as_records!(Ice);
