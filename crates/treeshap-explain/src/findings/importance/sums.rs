//! Sums of values over the rows of each cohort.

use std::collections::BTreeMap;

use treeshap_core::ndarray::{Array2, Zip};

use super::{Importance, ImportanceColumn};
use crate::findings::Scope;
use crate::table::Spellings;
use crate::{Cases, Cell, Data, Error, Explainer, Result, Roles, Series};

/// A column with more values than this holds measurements, not cohorts.
const MOST_COHORTS: usize = 1000;

/// What tells the cohorts of a table apart.
#[derive(Debug, Clone)]
pub enum Cohorts<'a> {
    /// One of its columns, which is a feature or not as it would be otherwise.
    Column(String),
    /// A cell for each row.
    Cells(Series<'a>),
}

/// Rows can be added in batches. Its size does not grow with them.
#[derive(Debug, Default)]
pub struct ImportanceSums {
    /// That of the first batch.
    scope: Option<Scope>,
    /// By the cohort's name. Without cohorts there is one, which has none.
    cohorts: BTreeMap<Option<String>, CohortSums>,
}

#[derive(Debug)]
struct CohortSums {
    n_rows: usize,
    weight: f64,
    /// Players by outputs.
    magnitudes: Array2<f64>,
    values: Array2<f64>,
}

impl Explainer {
    /// Each feature's mean absolute value in every output, over all rows or over each cohort. Rows
    /// count by their [weights](Cases::with_weights).
    pub fn importance<'a>(
        &self,
        data: impl Into<Data<'a>>,
        cohorts: Option<&Cohorts<'_>>,
    ) -> Result<Importance> {
        let mut roles = Roles::clone(&self.spec().columns);
        if let Some(Cohorts::Column(name)) = cohorts {
            roles.keys.push(name.clone());
        }
        let mut sums = ImportanceSums::default();
        sums.add(self, &self.read_with(data, roles)?, cohorts)?;
        sums.finish()
    }
}

impl ImportanceSums {
    /// Explains some rows and adds them. A column of cohorts must be among the [`Roles::keys`] that
    /// they were read with.
    pub fn add(
        &mut self,
        explainer: &Explainer,
        cases: &Cases,
        cohorts: Option<&Cohorts<'_>>,
    ) -> Result<()> {
        let scope = explainer.scope(explainer.read(cases)?)?;
        let shape = (scope.legend.players.len(), scope.outputs.count);
        let names: Vec<Option<String>> = match cohorts {
            Some(cohorts) => cohorts.of_rows(cases)?.into_iter().map(Some).collect(),
            None => vec![None; cases.n_rows()],
        };
        for name in &names {
            if !self.cohorts.contains_key(name) {
                self.cohorts.insert(name.clone(), CohortSums::new(shape));
            }
            if self.cohorts.len() > MOST_COHORTS {
                let cause =
                    format!("there are over {MOST_COHORTS} cohorts; put the values in bands");
                return Err(Error::choice(cause));
            }
        }
        explainer.for_each_explained(cases, |first, numbers| {
            for (row, values) in (first..).zip(numbers.values.outer_iter()) {
                let sums = self.cohorts.get_mut(&names[row]).expect("every cohort has sums");
                let weight = cases.weight(row);
                sums.n_rows += 1;
                sums.weight += weight;
                sums.values.scaled_add(weight, &values);
                Zip::from(&mut sums.magnitudes).and(&values).for_each(|sum, value| {
                    *sum += weight * value.abs();
                });
            }
        })?;
        self.scope.get_or_insert(scope);
        Ok(())
    }

    /// Fails if no row had any weight.
    pub fn finish(self) -> Result<Importance> {
        let mut cohorts: Vec<_> = self.cohorts.into_iter().filter(|it| it.1.weight > 0.0).collect();
        if cohorts.is_empty() {
            return Err(Error::rows("a mean needs at least one row with any weight"));
        }
        let Scope { legend, shown, .. } = self.scope.expect("rows were added");
        // Numbers come first, in their own order.
        let number = |name: &Option<String>| {
            name.as_ref().and_then(|name| name.parse().ok()).unwrap_or(f64::INFINITY)
        };
        cohorts.sort_by(|a, b| number(&a.0).total_cmp(&number(&b.0)));

        let mut spellings = Spellings::default();
        let mut columns = Vec::new();
        for (cohort, sums) in cohorts {
            cohort.iter().for_each(|name| spellings.add(name));
            for output in shown.clone() {
                let mean = |sums_of: &Array2<f64>| {
                    sums_of.column(output).iter().map(|sum| Some(sum / sums.weight)).collect()
                };
                columns.push(ImportanceColumn {
                    model: None,
                    cohort: cohort.clone(),
                    legend: legend.clone(),
                    output,
                    n_rows: sums.n_rows,
                    importances: mean(&sums.magnitudes),
                    means: mean(&sums.values),
                });
            }
        }
        let notice = |value| format!("{value} is spelt in more than one way, and each is a cohort");
        let notices = spellings.spelt_twice().map(notice).into_iter().collect();
        Ok(Importance { features: legend.players.to_vec(), columns, notices })
    }
}

impl CohortSums {
    fn new(shape: (usize, usize)) -> Self {
        Self {
            n_rows: 0,
            weight: 0.0,
            magnitudes: Array2::zeros(shape),
            values: Array2::zeros(shape),
        }
    }
}

impl Cohorts<'_> {
    /// The name of each row's cohort.
    fn of_rows(&self, cases: &Cases) -> Result<Vec<String>> {
        match self {
            Self::Column(name) => {
                let cause = || format!("the rows were not read with a column {name:?}");
                let cells = cases.consulted(name).ok_or_else(|| Error::columns(cause()))?;
                Ok(cells.iter().map(cohort_name).collect())
            }
            Self::Cells(series) => {
                cases.check_count("cohorts", series.n_rows())?;
                Ok((0..series.n_rows()).map(|row| cohort_name(&series.identity(row))).collect())
            }
        }
    }
}

fn cohort_name(cell: &Cell<'_>) -> String {
    cell.spelling().unwrap_or("missing".into()).into_owned()
}
