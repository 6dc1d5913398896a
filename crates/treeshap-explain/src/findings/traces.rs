//! The work behind TreeIG: the jumps on the path from a baseline to each row.

use treeshap_ig::Trace;
use treeshap_plot::{Jump, Plot};

use super::record::serialize_as_records;
use super::{Field, Kind, Records, Scope, Value};
use crate::explainer::Chunking;
use crate::{Data, Explainer, Result};

/// Each row's path, jump by jump.
#[derive(Debug, Clone)]
pub struct Traces {
    /// The rows and outputs.
    pub scope: Scope,
    /// Each row's trace, whose features are positions among the legend's inputs.
    pub rows: Vec<Trace>,
}

impl Explainer {
    /// TreeIG's jumps for each row. It needs one baseline, or paired ones.
    pub fn trace<'a>(&self, data: impl Into<Data<'a>>) -> Result<Traces> {
        let scope = self.scope(self.read(data)?)?;
        let kernel = self.recipe.tree_ig()?;
        let mut rows = Vec::new();
        self.for_each_chunk(&scope.cases, Chunking::Whole, |_, batch| {
            rows.extend(kernel.trace(batch)?);
            Ok(())
        })?;
        Ok(Traces { scope, rows })
    }
}

impl Traces {
    /// One row's prediction along its path, naming `top` jumps.
    pub fn staircase(&self, row: usize, output: usize, top: usize) -> Plot {
        let legend = &self.scope.legend;
        let trace = &self.rows[row];
        let jump = |(event, _): (&treeshap_ig::Event, f64)| Jump {
            name: &legend.inputs[event.feature],
            time: event.crossing.map(|crossing| crossing.time),
            size: event.jump[output],
        };
        let jumps: Vec<_> = trace.steps(output).map(jump).collect();
        let caption = format!("{}: {}", self.scope.describe(row, output), legend.caption(output));
        treeshap_plot::staircase(trace.base[output], &jumps, legend.unit, &caption, top)
    }
}

impl Records for Traces {
    fn fields(&self) -> Vec<Field> {
        let mut own = vec![Kind::Text.named("unit"), Kind::Text.named("feature")];
        own.extend(["time", "threshold", "jump", "after"].map(|name| Kind::Number.named(name)));
        self.scope.fields(own)
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        let legend = &self.scope.legend;
        for (row, output) in self.scope.places() {
            for (event, after) in self.rows[row].steps(output) {
                let mut record = self.scope.record(row, output);
                record.extend([legend.unit.name(), &legend.inputs[event.feature]].map(Value::Text));
                record.push(event.crossing.map(|crossing| crossing.time).into());
                record.push(event.crossing.map(|crossing| crossing.threshold).into());
                record.extend([event.jump[output], after].map(Value::Number));
                visit(&record);
            }
        }
    }
}

serialize_as_records!(Traces);
