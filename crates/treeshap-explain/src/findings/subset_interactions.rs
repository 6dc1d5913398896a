//! Interactions of any order (k-SII), for each row. A pair has its whole interaction here, where a
//! cell of the matrix has half.

use std::num::NonZeroUsize;

use treeshap_core::ndarray::{Array2, Axis};
use treeshap_core::{Player, Selection, SubsetValues, largest_places};

use super::record::serialize_as_records;
use super::{Field, Kind, Records, Scope, Totals, Value};
use crate::explainer::Chunking;
use crate::{Data, Error, Explainer, Legend, Result};

/// Which interactions to give.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OrderOptions {
    /// The most players in a set. It changes the values of the smaller sets too.
    pub order: usize,
    /// The fewest players in a set that is given. By default a row's values start from single
    /// players, and a ranking from pairs.
    pub min_order: Option<usize>,
    /// Only this many of the largest.
    pub top: Option<NonZeroUsize>,
}

impl OrderOptions {
    /// Everything up to an order.
    pub fn up_to(order: usize) -> Self {
        Self { order, min_order: None, top: None }
    }

    /// Fails if they contradict each other.
    pub fn check(&self) -> Result<()> {
        match self.min_order {
            _ if self.order == 0 => {
                Err(Error::usage("the order of interactions must be 1 or more"))
            }
            Some(least) if !(1..=self.order).contains(&least) => Err(Error::usage(format!(
                "the least order is {least}, but it must be from 1 to the order, which is {}",
                self.order
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn most_given(&self) -> usize {
        self.top.map_or(usize::MAX, NonZeroUsize::get)
    }
}

/// A set of players, and its value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Interaction<'a> {
    /// The players, in order.
    pub players: &'a [Player],
    /// Its k-SII value, or in a ranking the mean magnitude of that.
    pub value: f64,
}

impl Interaction<'_> {
    /// The fields of [`Interaction::record`], the last of which has this name.
    pub(super) fn fields(value: &str) -> [Field; 3] {
        [Kind::Names.named("features"), Kind::Integer.named("order"), Kind::Number.named(value)]
    }

    pub(super) fn record<'a>(&self, legend: &'a Legend) -> [Value<'a>; 3] {
        let names = self.players.iter().map(|&player| legend.name(player));
        [Value::Names(names.collect()), self.players.len().into(), self.value.into()]
    }
}

/// Each row's prediction, split among sets of players.
#[derive(Debug, Clone)]
pub struct Interactions {
    /// The rows and outputs, with their names.
    pub scope: Scope,
    /// What was asked for.
    pub options: OrderOptions,
    /// The values, base values and predictions, in every output.
    pub numbers: SubsetValues,
    responses: Option<Array2<f64>>,
}

impl Explainer {
    /// Each row's k-SII values, which add up to its raw prediction less its base value.
    pub fn interactions<'a>(
        &self,
        data: impl Into<Data<'a>>,
        options: &OrderOptions,
    ) -> Result<Interactions> {
        options.check()?;
        let scope = self.scope(self.read(data)?)?;
        let cases = &scope.cases;
        let kernel = self.subset_kernel(options.order, cases.monitor.as_deref())?;
        let selection = Selection {
            min_order: options.min_order.unwrap_or(1),
            top: options.top.map(NonZeroUsize::get),
            outputs: Some(scope.shown.clone()),
        };
        kernel.check_size(cases.n_rows(), &selection)?;
        let mut numbers: Option<SubsetValues> = None;
        self.for_each_chunk(cases, Chunking::Whole, |_, batch| {
            let part = kernel.explain(batch, &selection)?;
            match &mut numbers {
                Some(numbers) => append(numbers, part),
                None => numbers = Some(part),
            }
            Ok(())
        })?;
        let numbers = numbers.expect("there is always a chunk");
        self.check_sum(&as_one_player(&numbers))?;
        let responses = self.responses_of_members(cases)?;
        Ok(Interactions { scope, options: *options, numbers, responses })
    }

    /// The most values that [`Explainer::interactions`] gives a row. It compiles the model for the
    /// order, and fails if that is too high.
    pub fn interactions_per_row(&self, options: &OrderOptions) -> Result<usize> {
        options.check()?;
        let n_outputs = self.legend().outputs.count;
        let n_subsets = self.subset_kernel(options.order, None)?.subsets().len();
        Ok(n_subsets.min(options.most_given().saturating_mul(n_outputs)) * n_outputs)
    }
}

/// An explanation in which one player has the sum of each row's values.
fn as_one_player(numbers: &SubsetValues) -> treeshap_core::Explanation {
    let sums = Array2::from_shape_fn(numbers.predictions.dim(), |(row, output)| {
        let row = &numbers.rows[row];
        row.values.column(output).sum() + row.rest[output]
    });
    let mut explanation = treeshap_core::Explanation::default();
    explanation.values = sums.insert_axis(Axis(1));
    explanation.base_values = numbers.base_values.clone();
    explanation.predictions = numbers.predictions.clone();
    explanation
}

fn append(whole: &mut SubsetValues, part: SubsetValues) {
    const SAME_OUTPUTS: &str = "chunks have the same outputs";
    whole.rows.extend(part.rows);
    whole.base_values.append(Axis(0), part.base_values.view()).expect(SAME_OUTPUTS);
    whole.predictions.append(Axis(0), part.predictions.view()).expect(SAME_OUTPUTS);
}

impl Interactions {
    /// The value of a set of players, which are in order. It is 0 for a set that is not held.
    pub fn value(&self, row: usize, output: usize, players: &[Player]) -> f64 {
        let row = &self.numbers.rows[row];
        let subset = self.numbers.subsets.find(players);
        let place = subset.and_then(|subset| row.subsets.binary_search(&(subset as u32)).ok());
        place.map_or(0.0, |place| row.values[[place, output]])
    }

    /// Up to `count` of a row's values, the largest in magnitude first, and the sum of all others.
    pub fn largest(&self, row: usize, output: usize, count: usize) -> (Vec<Interaction<'_>>, f64) {
        let row = &self.numbers.rows[row];
        let mut values = row.values.column(output).to_vec();
        let places = largest_places(&values, count.min(self.options.most_given()));
        let take = |place: usize| Interaction {
            players: self.numbers.subsets.players(row.subsets[place] as usize),
            value: std::mem::take(&mut values[place]),
        };
        let largest = places.into_iter().map(take).collect();
        (largest, row.rest[output] + values.iter().sum::<f64>())
    }

    /// The base values and predictions, before and after the link.
    pub fn totals(&self) -> Totals {
        let ends = [self.numbers.base_values.clone(), self.numbers.predictions.clone()];
        let offsets = self.scope.cases.offsets().map(|offsets| offsets.to_owned());
        Totals::new(&self.scope.legend, ends, self.responses.clone(), offsets)
    }

    /// Whether any values were left out on request.
    fn has_rest(&self) -> bool {
        self.options.top.is_some() || self.options.min_order > Some(1)
    }
}

/// A record for each set that is not zero, the largest of each row and output first.
impl Records for Interactions {
    fn fields(&self) -> Vec<Field> {
        let mut own = Vec::from(Interaction::fields("value"));
        if self.has_rest() {
            own.push(Kind::Number.named("rest"));
        }
        Totals::fields(&self.scope, own)
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        let totals = self.totals();
        for (row, output) in self.scope.places() {
            let (largest, rest) = self.largest(row, output, usize::MAX);
            let mut record = totals.record(&self.scope, row, output);
            let n_shared = record.len();
            for interaction in largest {
                record.truncate(n_shared);
                record.extend(interaction.record(&self.scope.legend));
                if self.has_rest() {
                    record.push(rest.into());
                }
                visit(&record);
            }
        }
    }
}

serialize_as_records!(Interactions);
