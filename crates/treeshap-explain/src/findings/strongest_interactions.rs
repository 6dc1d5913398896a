//! Sets of players, ranked by the mean magnitude of their k-SII values over some rows.

use std::sync::Arc;

use treeshap_core::ndarray::{Array2, Axis, s};
use treeshap_core::{Subsets, largest_places};

use super::record::serialize_as_records;
use super::{Field, Interaction, Kind, OrderOptions, Records, Scope, Value};
use crate::explainer::Chunking;
use crate::{Data, Error, Explainer, Result};

/// The strongest interactions, over rows that can be added in batches.
#[derive(Debug, Clone)]
pub struct StrongestInteractions {
    /// The outputs, and the first batch of rows.
    pub scope: Scope,
    /// What was asked for.
    pub options: OrderOptions,
    subsets: Arc<Subsets>,
    /// The sums of the magnitudes: outputs by subsets.
    sums: Array2<f64>,
    n_rows: usize,
}

impl Explainer {
    /// Ranks sets of players by the mean magnitude of their [`Explainer::interactions`]. Its memory
    /// does not grow with the rows.
    pub fn strongest_interactions<'a>(
        &self,
        data: impl Into<Data<'a>>,
        options: &OrderOptions,
    ) -> Result<StrongestInteractions> {
        options.check()?;
        let scope = self.scope(self.read(data)?)?;
        let n_rows = scope.cases.n_rows();
        if n_rows == 0 {
            return Err(Error::rows("a mean needs at least one row"));
        }
        let kernel = self.subset_kernel(options.order, scope.cases.monitor.as_deref())?;
        let subsets = kernel.subsets().clone();
        let mut sums = Array2::zeros((scope.outputs.count, subsets.len()));
        self.for_each_chunk(&scope.cases, Chunking::Whole, |_, batch| {
            sums += &kernel.absolute_sums(batch)?;
            Ok(())
        })?;
        Ok(StrongestInteractions { scope, options: *options, subsets, sums, n_rows })
    }
}

impl StrongestInteractions {
    /// Adds the rows of another batch from the same explainer, with the same options.
    pub fn add(&mut self, other: &Self) -> Result<()> {
        let is_alike = self.options == other.options
            && self.subsets == other.subsets
            && self.sums.dim() == other.sums.dim();
        if !is_alike {
            return Err(treeshap_audit::Error::NotComparable.into());
        }
        self.sums += &other.sums;
        self.n_rows += other.n_rows;
        Ok(())
    }

    /// The rows that the means are over.
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// The ranking in one output, the strongest first. Sets that are always zero are left out.
    pub fn ranked(&self, output: usize) -> Vec<Interaction<'_>> {
        let subsets = self.strongest(&self.sums.row(output).to_vec());
        subsets.into_iter().map(|subset| self.mean(subset, output)).collect()
    }

    /// One ranking by the sum over the reported outputs. Each set comes with its mean in each.
    pub fn ranked_overall(&self) -> Vec<Vec<Interaction<'_>>> {
        let shown = &self.scope.shown;
        let totals = self.sums.slice(s![shown.clone(), ..]).sum_axis(Axis(0));
        let in_each = |subset| shown.clone().map(|output| self.mean(subset, output)).collect();
        self.strongest(&totals.to_vec()).into_iter().map(in_each).collect()
    }

    /// The numbers of the subsets that were asked for, by their `strengths`.
    fn strongest(&self, strengths: &[f64]) -> Vec<usize> {
        let min_order = self.options.min_order.unwrap_or(self.options.order.min(2));
        let first = self.subsets.of_size(min_order).start;
        let places = largest_places(&strengths[first..], self.options.most_given());
        places.into_iter().map(|place| first + place).collect()
    }

    fn mean(&self, subset: usize, output: usize) -> Interaction<'_> {
        let value = self.sums[[output, subset]] / self.n_rows as f64;
        Interaction { players: self.subsets.players(subset), value }
    }
}

impl Records for StrongestInteractions {
    fn fields(&self) -> Vec<Field> {
        let mut fields = vec![Kind::Integer.named("output")];
        if self.scope.outputs.names.is_some() {
            fields.push(Kind::Text.named("output_name"));
        }
        if self.scope.legend.fingerprint.is_some() {
            fields.push(Kind::Text.named("fingerprint"));
        }
        fields.extend([Kind::Text.named("unit"), Kind::Integer.named("rank")]);
        fields.extend(Interaction::fields("mean_absolute"));
        fields
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        let legend = &self.scope.legend;
        for output in self.scope.shown.clone() {
            let name = self.scope.outputs.names.as_ref().map(|names| names[output].as_str());
            for (rank, interaction) in (1..).zip(self.ranked(output)) {
                let mut record = vec![output.into()];
                record.extend(name.map(Value::Text));
                record.extend(legend.fingerprint.as_deref().map(Value::Text));
                record.extend([Value::Text(legend.unit.name()), Value::Integer(rank)]);
                record.extend(interaction.record(legend));
                visit(&record);
            }
        }
    }
}

serialize_as_records!(StrongestInteractions);
