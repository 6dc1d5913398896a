//! What every finding shares: the rows and outputs that it covers, and how its records start.

use std::ops::Range;
use std::sync::Arc;

use treeshap_core::Player;

use super::{Field, Kind, Value};
use crate::{Cases, Explainer, Id, Legend, Outputs, Result};

/// The rows and outputs that a finding covers.
#[derive(Debug, Clone)]
pub struct Scope {
    /// What the explainer's results are about.
    pub legend: Arc<Legend>,
    /// The rows.
    pub cases: Cases,
    /// The outputs that there are: the legend's, or for predictions and recourse the model's own.
    pub outputs: Outputs,
    /// Those of them that are reported.
    pub shown: Range<usize>,
}

impl Explainer {
    /// For a finding about values, in all outputs or the one that the rows were read for.
    pub(crate) fn scope(&self, cases: Cases) -> Result<Scope> {
        self.check_has_offsets(cases.offsets.is_some())?;
        Scope::new(self.legend_for(&cases), cases, self.legend().outputs.clone())
    }

    /// The same for a finding about the model's own outputs, whatever scale is explained.
    pub(crate) fn scope_of_model(&self, cases: Cases) -> Result<Scope> {
        self.check_has_offsets(cases.offsets.is_some())?;
        let outputs = Outputs::of_model(self.model().ensemble(), self.model().classes.as_deref());
        Scope::new(self.legend_for(&cases), cases, outputs)
    }
}

impl Scope {
    fn new(legend: Arc<Legend>, cases: Cases, outputs: Outputs) -> Result<Self> {
        let shown = outputs.shown(cases.output.as_ref())?;
        Ok(Self { legend, cases, outputs, shown })
    }

    /// The one output that is reported. It fails if there are several.
    pub fn output(&self) -> Result<usize> {
        if self.shown.len() == 1 { Ok(self.shown.start) } else { self.outputs.one(None) }
    }

    /// Words for what is explained, such as `the class "repaid"`.
    pub fn explained(&self) -> String {
        self.outputs.explained((self.shown.len() == 1).then_some(self.shown.start))
    }

    /// Each row and output that is reported.
    pub fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.cases.n_rows()).flat_map(|row| self.shown.clone().map(move |output| (row, output)))
    }

    /// Such as `row 3, account 1001, output setosa`.
    pub fn describe(&self, row: usize, output: usize) -> String {
        let mut parts = vec![format!("row {}", self.cases.row_number(row))];
        for (name, id) in self.cases.id_names().zip(self.cases.ids(row)) {
            parts.push(match id {
                Id::Null => format!("no {name}"),
                id => format!("{name} {}", id.text()),
            });
        }
        parts.extend(self.outputs.describe(output));
        parts.join(", ")
    }

    /// A player's input as a person would write it; nothing for a group.
    pub fn describe_input(&self, row: usize, player: Player) -> String {
        self.legend
            .input_of(player)
            .map(|input| self.cases.describe(row, input))
            .unwrap_or_default()
    }

    /// The fields that say which row and output a record is for, and then `own`.
    pub(super) fn fields(&self, own: Vec<Field>) -> Vec<Field> {
        let mut fields = vec![Kind::Integer.named("row")];
        fields.extend(self.outputs.fields());
        if self.legend.fingerprint.is_some() {
            fields.push(Kind::Text.named("fingerprint"));
        }
        let layout = &self.cases.layout;
        for (name, column) in self.cases.id_names().zip(&layout.ids) {
            let mut name = name.to_owned();
            while fields.iter().chain(&own).any(|field| field.name == name) {
                name.insert_str(0, "id.");
            }
            let kind =
                if layout.header.integers.contains(column) { Kind::Integer } else { Kind::Text };
            fields.push(kind.named(name));
        }
        [fields, own].concat()
    }

    /// The start of a record.
    pub(super) fn record(&self, row: usize, output: usize) -> Vec<Value<'_>> {
        let mut values = Vec::with_capacity(16);
        values.push(self.cases.row_number(row).into());
        values.extend(self.outputs.values(output));
        values.extend(self.legend.fingerprint.as_deref().map(Value::Text));
        values.extend(self.cases.ids(row).map(Value::from));
        values
    }
}

impl Outputs {
    /// The fields that say which output a record is for.
    pub(super) fn fields(&self) -> Vec<Field> {
        let mut fields = vec![Kind::Integer.named("output")];
        if self.names.is_some() {
            fields.push(Kind::Text.named("output_name"));
        }
        fields
    }

    /// The values of those fields.
    pub(super) fn values(&self, output: usize) -> impl Iterator<Item = Value<'_>> {
        let name = self.names.as_ref().map(|names| Value::Text(&names[output]));
        std::iter::once(output.into()).chain(name)
    }
}
