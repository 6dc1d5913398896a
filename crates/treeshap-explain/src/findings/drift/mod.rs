//! Why the mean prediction differs between two tables.
//!
//! Each row of the second is explained against all of the first. The values of a row add up to its
//! prediction less the first table's mean, so their means add up to the change in the mean.

mod movement;
mod profile;

use std::ops::Range;
use std::sync::Arc;

use treeshap_core::Player;
use treeshap_core::ndarray::{Array1, Array2};
use treeshap_plot::{DriftPart, DriftSteps, Plot};

pub use self::movement::{CategoryShift, Movement};
use self::profile::Profile;
pub use self::profile::TableMeans;
use super::record::serialize_as_records;
use super::{Field, Kind, Records, Scope, Value};
use crate::{
    Data, DataFile, Error, Explainer, Legend, MethodName, Result, ScaleName, Spec, Stream, Weights,
    counted,
};

/// The change in the mean prediction from one table to another, split among the features.
#[derive(Debug, Clone)]
pub struct Drift {
    /// The players, the outputs and the unit.
    pub legend: Arc<Legend>,
    /// The outputs that are reported.
    pub shown: Range<usize>,
    /// Players by outputs. With [`Drift::of_offsets`] they add up to the change.
    pub values: Array2<f64>,
    /// For each output, the part that is due to the rows' offsets, if they have any.
    pub of_offsets: Option<Array1<f64>>,
    /// The first table.
    pub before: TableMeans,
    /// The second.
    pub after: TableMeans,
    /// How each input moved.
    pub movements: Vec<Movement>,
}

/// A first table, against which the rows of a second are added in batches.
#[derive(Debug)]
pub struct DriftMeter {
    /// Interventional, with the first table as its background.
    explainer: Explainer,
    before: Profile,
    after: Profile,
    /// That of the first batch.
    scope: Option<Scope>,
    /// Weighted sums over the second table: players by outputs, and the base values.
    values: Array2<f64>,
    base_values: Array1<f64>,
    has_offsets: bool,
}

impl Explainer {
    /// How much of the change in the mean prediction is due to each feature. The explainer's groups
    /// and scale apply, but its own method and background do not. Rows count by their
    /// [weights](crate::Cases::with_weights).
    pub fn drift<'a, 'b>(
        &self,
        before: impl Into<Data<'a>>,
        after: impl Into<Data<'b>>,
    ) -> Result<Drift> {
        let mut meter = self.drift_from(before, None)?;
        meter.add(after)?;
        meter.finish()
    }

    /// The same for a second table that comes in batches, and on another scale if one is given.
    pub fn drift_from<'a>(
        &self,
        before: impl Into<Data<'a>>,
        scale: Option<ScaleName>,
    ) -> Result<DriftMeter> {
        let scale = scale.or(self.spec().scale);
        if scale == Some(ScaleName::Loss) {
            return Err(Error::usage("drift is a change in the prediction, not in a loss"));
        }
        if self.spec().banzhaf {
            return Err(Error::usage(
                "Banzhaf values do not add up, so they cannot split a change",
            ));
        }
        let cases = self.read(before)?;
        self.check_has_offsets(cases.offsets.is_some())?;
        if cases.n_rows() == 0 {
            return Err(Error::rows("the first table has no rows"));
        }
        let changes = Spec {
            method: Some(MethodName::Interventional),
            scale,
            rescale: self.spec().rescale && scale == self.spec().scale,
            weights: cases.weights.as_ref().map(|weights| Weights::Values(weights.to_vec())),
            ..Spec::default()
        };
        let explainer = self.changed(&changes, Some((&cases).into()))?;
        let mut before = Profile::default();
        before.add(&explainer, &cases)?;
        Ok(DriftMeter {
            explainer,
            before,
            after: Profile::default(),
            scope: None,
            values: Array2::default((0, 0)),
            base_values: Array1::default(0),
            has_offsets: cases.offsets.is_some(),
        })
    }
}

impl DriftMeter {
    /// Reads a file of the second table's rows in batches that suit [`DriftMeter::add`].
    pub fn stream(&self, after: DataFile) -> Result<Stream> {
        self.explainer.stream(after, None)
    }

    /// Adds rows of the second table.
    pub fn add<'a>(&mut self, after: impl Into<Data<'a>>) -> Result<()> {
        let scope = self.explainer.scope(self.explainer.read(after)?)?;
        let cases = &scope.cases;
        if cases.offsets.is_some() != self.has_offsets {
            return Err(Error::rows("one table has offsets, and the other has none"));
        }
        if self.scope.is_none() {
            self.values = Array2::zeros((scope.legend.players.len(), scope.outputs.count));
            self.base_values = Array1::zeros(scope.outputs.count);
        }
        self.explainer.for_each_explained(cases, |first, numbers| {
            for (row, values) in numbers.values.outer_iter().enumerate() {
                let weight = cases.weight(first + row);
                self.values.scaled_add(weight, &values);
                self.base_values.scaled_add(weight, &numbers.base_values.row(row));
            }
        })?;
        self.after.add(&self.explainer, cases)?;
        self.scope.get_or_insert(scope);
        Ok(())
    }

    /// Fails if the second table had no rows with any weight.
    pub fn finish(self) -> Result<Drift> {
        let total = self.after.weight;
        if total == 0.0 {
            return Err(Error::rows("the second table has no rows with any weight"));
        }
        let Scope { legend, shown, .. } = self.scope.expect("rows were added");
        let before = self.before.means(&legend);
        let of_offsets = self.has_offsets.then(|| self.base_values / total - &before.predictions);
        Ok(Drift {
            values: self.values / total,
            of_offsets,
            before,
            after: self.after.means(&legend),
            movements: self.before.movements_to(&self.after),
            legend,
            shown,
        })
    }
}

impl Drift {
    /// The parts of one output's change, the largest first: the players', and any offsets'.
    pub fn parts(&self, output: usize) -> Vec<DriftPart> {
        let part = |player: Player| DriftPart {
            name: self.legend.name(player).into(),
            value: self.values[[player.0, output]],
            movement: self.describe_movement(player),
        };
        let mut parts: Vec<_> = (0..self.legend.players.len()).map(Player).map(part).collect();
        if let Some(of_offsets) = &self.of_offsets {
            let value = of_offsets[output];
            parts.push(DriftPart { name: "offset".into(), value, movement: String::new() });
        }
        parts.sort_by(|a, b| b.value.abs().total_cmp(&a.value.abs()));
        parts
    }

    /// How a player's inputs moved, such as `mean 10.4 to 10.9`.
    pub fn describe_movement(&self, player: Player) -> String {
        if let Some(input) = self.legend.input_of(player) {
            return self.movements[input.0].to_string();
        }
        let inputs = self.legend.inputs_of(player);
        let named =
            inputs.map(|it| format!("{}: {}", self.legend.inputs[it.0], self.movements[it.0]));
        named.collect::<Vec<_>>().join("; ")
    }

    /// The steps from the first table's mean prediction to the second's, for the `top` largest parts.
    pub fn plot(&self, output: usize, top: usize) -> Result<Plot> {
        let outputs = &self.legend.outputs;
        let steps = DriftSteps {
            caption: format!(
                "{} after against {} before{}",
                counted(self.after.n_rows, "row"),
                self.before.n_rows,
                outputs.caption_end(output)?,
            ),
            parts: self.parts(output),
            before: self.before.predictions[output],
            quantity: format!("mean prediction ({})", self.legend.unit),
        };
        Ok(steps.plot(top)?)
    }
}

impl Records for Drift {
    fn fields(&self) -> Vec<Field> {
        let mut fields = self.legend.outputs.fields();
        fields.extend([Kind::Text.named("feature"), Kind::Number.named("value")]);
        fields.push(Kind::Text.named("unit"));
        fields.extend(["prediction_before", "prediction_after"].map(|it| Kind::Number.named(it)));
        fields.push(Kind::Text.named("movement"));
        fields.extend(Movement::fields());
        fields
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        let legend = &self.legend;
        for output in self.shown.clone() {
            let mut visit_part = |name: &str, value: f64, text: &str, moved: Option<&Movement>| {
                let mut record: Vec<_> = legend.outputs.values(output).collect();
                record.extend([name.into(), value.into(), legend.unit.name().into()]);
                record.extend([&self.before, &self.after].map(|it| it.predictions[output].into()));
                record.push(text.into());
                record.extend(Movement::values(moved));
                visit(&record);
            };
            for (player, &value) in (0..).map(Player).zip(self.values.column(output)) {
                let moved = legend.input_of(player).map(|input| &self.movements[input.0]);
                visit_part(legend.name(player), value, &self.describe_movement(player), moved);
            }
            if let Some(of_offsets) = &self.of_offsets {
                visit_part("offset", of_offsets[output], "", None);
            }
        }
    }
}

serialize_as_records!(Drift);
