//! How much each feature matters over many rows: its mean absolute value.

mod sums;

use std::collections::HashMap;
use std::sync::Arc;

use treeshap_plot::{ImportanceBars, Plot};

pub use self::sums::{Cohorts, ImportanceSums};
use super::record::serialize_as_records;
use super::{Field, Kind, Records, Value};
use crate::{Legend, Result, counted};

/// A table with a line for each feature, and a column for each model, cohort and output.
#[derive(Debug, Clone)]
pub struct Importance {
    /// The players of the first model, and then any that only others have.
    pub features: Vec<String>,
    /// By model, then by cohort, then by output.
    pub columns: Vec<ImportanceColumn>,
    notices: Vec<String>,
}

/// One output of one model, over one cohort.
#[derive(Debug, Clone)]
pub struct ImportanceColumn {
    /// What the model is called, if there are several.
    pub model: Option<String>,
    /// The cohort, unless it is all the rows.
    pub cohort: Option<String>,
    /// What the model's values are about.
    pub legend: Arc<Legend>,
    /// The output.
    pub output: usize,
    /// The number of rows.
    pub n_rows: usize,
    /// For each of the table's features, its mean absolute value, if the model has that feature.
    pub importances: Vec<Option<f64>>,
    /// Its mean value, with the sign.
    pub means: Vec<Option<f64>>,
}

impl ImportanceColumn {
    /// What tells it from the other columns, such as `north, setosa`; nothing if it is alone.
    pub fn title(&self) -> String {
        let output = (self.legend.outputs.count > 1).then(|| self.legend.outputs.name(self.output));
        let parts = [self.model.clone(), self.cohort.clone(), output];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// Each feature's share of the sum over the features.
    pub fn shares(&self) -> Vec<Option<f64>> {
        let total: f64 = self.importances.iter().flatten().sum();
        let share = |importance: f64| if total > 0.0 { importance / total } else { 0.0 };
        self.importances.iter().map(|importance| importance.map(share)).collect()
    }
}

impl Importance {
    /// The tables of several models as one, such as a champion's and a challenger's. Each comes with
    /// the model's name. Features are matched by their names.
    pub fn side_by_side(tables: Vec<(String, Self)>) -> Self {
        let mut joined = Self { features: Vec::new(), columns: Vec::new(), notices: Vec::new() };
        let mut lines: HashMap<String, usize> = HashMap::new();
        for name in tables.iter().flat_map(|(_, table)| &table.features) {
            if !lines.contains_key(name) {
                lines.insert(name.clone(), joined.features.len());
                joined.features.push(name.clone());
            }
        }
        for (model, table) in tables {
            let spread = |numbers: &[Option<f64>]| {
                let mut spread = vec![None; lines.len()];
                for (name, &number) in table.features.iter().zip(numbers) {
                    spread[lines[name]] = number;
                }
                spread
            };
            for column in table.columns {
                joined.columns.push(ImportanceColumn {
                    model: Some(model.clone()),
                    importances: spread(&column.importances),
                    means: spread(&column.means),
                    ..column
                });
            }
            joined.notices.extend(table.notices);
        }
        joined.notices.dedup();
        joined
    }

    /// Whether all columns are in one unit. If they are not, only their shares can be compared.
    pub fn has_one_unit(&self) -> bool {
        self.columns.array_windows().all(|[a, b]| a.legend.unit == b.legend.unit)
    }

    /// For each column, the numbers that can be compared: the importances, or else their shares.
    pub fn comparable(&self) -> Vec<Vec<Option<f64>>> {
        if self.has_one_unit() {
            return self.columns.iter().map(|column| column.importances.clone()).collect();
        }
        self.columns.iter().map(ImportanceColumn::shares).collect()
    }

    /// Words for those numbers.
    pub fn quantity(&self) -> String {
        match self.columns.first() {
            Some(column) if self.has_one_unit() => {
                format!("mean absolute contribution ({})", column.legend.unit)
            }
            _ => "share of each model's mean absolute contributions".into(),
        }
    }

    /// The positions of the features, the most important over all columns first.
    pub fn ranking(&self) -> Vec<usize> {
        let columns = self.comparable();
        let total = |feature: usize| columns.iter().filter_map(|column| column[feature]).sum();
        let totals: Vec<f64> = (0..self.features.len()).map(total).collect();
        let mut ranking: Vec<usize> = (0..totals.len()).collect();
        ranking.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]));
        ranking
    }

    /// For each model, how its values were made and over how many rows.
    pub fn sources(&self) -> Vec<String> {
        let describe = |columns: &[ImportanceColumn]| {
            let ImportanceColumn { model, legend, output, .. } = &columns[0];
            let of_output = columns.iter().filter(|column| column.output == *output);
            let n_rows = of_output.clone().map(|column| column.n_rows).sum();
            let only_output = (of_output.count() == columns.len()).then_some(*output);
            let model = model.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
            format!("{model}{}, {}", counted(n_rows, "row"), legend.caption_of(only_output))
        };
        self.columns.chunk_by(|a, b| a.model == b.model).map(describe).collect()
    }

    /// A bar for each column and each of the `top` features.
    pub fn plot(&self, top: usize) -> Result<Plot> {
        let series = |(column, numbers): (&ImportanceColumn, Vec<Option<f64>>)| {
            let values = numbers.into_iter().map(Option::unwrap_or_default).collect();
            treeshap_plot::Series { name: column.title(), values }
        };
        let bars = ImportanceBars {
            names: self.features.clone(),
            series: self.columns.iter().zip(self.comparable()).map(series).collect(),
            quantity: self.quantity(),
            caption: self.sources().join("; "),
        };
        Ok(bars.plot(top)?)
    }

    fn has(&self, test: impl Fn(&ImportanceColumn) -> bool) -> bool {
        self.columns.iter().any(test)
    }
}

impl Records for Importance {
    fn fields(&self) -> Vec<Field> {
        let mut fields = Vec::new();
        if self.has(|column| column.model.is_some()) {
            fields.push(Kind::Text.named("model"));
        }
        if self.has(|column| column.cohort.is_some()) {
            fields.push(Kind::Text.named("cohort"));
        }
        fields.push(Kind::Integer.named("output"));
        if self.has(|column| column.legend.outputs.names.is_some()) {
            fields.push(Kind::Text.named("output_name"));
        }
        fields.push(Kind::Text.named("feature"));
        fields.extend(["importance", "share", "mean"].map(|name| Kind::Number.named(name)));
        fields.extend([Kind::Text.named("unit"), Kind::Integer.named("rows")]);
        fields
    }

    fn notices(&self) -> &[String] {
        &self.notices
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        let has_output_names = self.has(|column| column.legend.outputs.names.is_some());
        let ranking = self.ranking();
        for column in &self.columns {
            let shares = column.shares();
            let output_name = column.legend.outputs.name(column.output);
            for &feature in ranking.iter().filter(|&&it| column.importances[it].is_some()) {
                let mut record = Vec::new();
                record.extend(column.model.as_deref().map(Value::Text));
                record.extend(column.cohort.as_deref().map(Value::Text));
                record.push(column.output.into());
                if has_output_names {
                    record.push(Value::Text(&output_name));
                }
                record.push(Value::Text(&self.features[feature]));
                let numbers = [&column.importances, &shares, &column.means];
                record.extend(numbers.map(|numbers| Value::from(numbers[feature])));
                record.extend([column.legend.unit.name().into(), column.n_rows.into()]);
                visit(&record);
            }
        }
    }
}

serialize_as_records!(Importance);
