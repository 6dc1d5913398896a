//! Each row's values.

use std::num::NonZeroUsize;

use treeshap_core::ndarray::{Array2, Array4, ArrayView2, Axis, s};
use treeshap_core::{Player, try_zeros};
use treeshap_plot::{Overview, Plot, Subject};

use super::record::serialize_as_records;
use super::{Field, Kind, Records, Scope, Totals, Value};
use crate::explainer::Chunking;
use crate::{Cases, Data, Error, ErrorKind, Explainer, Legend, Remedy, Result};

type Numbers = treeshap_core::Explanation;

/// The most cells in one row's matrices of interactions.
const MOST_CELLS: usize = 1 << 24;

/// What an explanation's records hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExplainOptions {
    /// Each row's SHAP interaction values too.
    pub interactions: bool,
    /// Under a log link, what each feature multiplies the response by too.
    pub factors: bool,
    /// Only this many of the largest values, and the sum of the rest.
    pub top: Option<NonZeroUsize>,
}

impl ExplainOptions {
    /// How many values a row gets. It fails if that is more than a record should hold.
    pub fn numbers_per_row(&self, legend: &Legend) -> Result<usize> {
        let n_values = legend.players.len().saturating_mul(legend.outputs.count);
        if !self.interactions {
            return Ok(n_values);
        }
        let cells = n_values.saturating_mul(legend.players.len());
        if cells > MOST_CELLS {
            let cause = format!(
                "each row would have {cells} interaction values, and the limit is {MOST_CELLS}"
            );
            let error = Error::new(ErrorKind::TooLarge, cause);
            return Err(error.with_remedy(Remedy::Groups).with_remedy(Remedy::InteractionMeans));
        }
        Ok(cells)
    }
}

/// Each row's prediction, split among the features.
#[derive(Debug, Clone)]
pub struct Explanation {
    /// The rows and outputs, with their names.
    pub scope: Scope,
    /// The values, base values and predictions, in every output.
    pub numbers: Numbers,
    /// The rows' responses, if the model has members; [`Explanation::totals`] has any model's.
    pub responses: Option<Array2<f64>>,
    /// Rows by players by players by outputs, if interaction values were asked for.
    pub interactions: Option<Array4<f64>>,
    /// If set, each record has only this many of the largest values, and the sum of the rest.
    pub top: Option<usize>,
    /// Whether records and waterfalls show factors; see [`Explanation::with_factors`].
    pub as_factors: bool,
}

impl Explainer {
    /// Explains each row.
    pub fn explain<'a>(&self, data: impl Into<Data<'a>>) -> Result<Explanation> {
        let scope = self.scope(self.read(data)?)?;
        let cases = &scope.cases;
        let kernel = self.kernel(cases.monitor.as_deref())?;
        let mut numbers = Numbers::default();
        self.for_each_chunk(cases, Chunking::Whole, |first, batch| {
            let mut part = Numbers::default();
            kernel.explain_into(batch, &mut part)?;
            Ok(gather(&mut numbers, part, first, cases.n_rows())?)
        })?;
        self.check_sum(&numbers)?;
        self.explanation(scope, numbers)
    }

    /// The same with options.
    pub fn explain_with<'a>(
        &self,
        data: impl Into<Data<'a>>,
        options: &ExplainOptions,
    ) -> Result<Explanation> {
        let cases = self.read(data)?;
        options.numbers_per_row(&self.legend_for(&cases))?;
        let mut found = if options.interactions {
            self.explain_interactions(cases)?
        } else {
            self.explain(cases)?
        };
        found.top = options.top.map(NonZeroUsize::get);
        if options.factors { found.with_factors() } else { Ok(found) }
    }

    /// Explains each row, with its SHAP interaction values.
    pub fn explain_interactions<'a>(&self, data: impl Into<Data<'a>>) -> Result<Explanation> {
        let scope = self.scope(self.read(data)?)?;
        let cases = &scope.cases;
        let kernel = self.interaction_kernel(cases.monitor.as_deref())?;
        let mut numbers = Numbers::default();
        let mut matrices = Array4::default((0, 0, 0, 0));
        self.for_each_chunk(cases, Chunking::Whole, |first, batch| {
            let part = kernel.explain(batch)?;
            gather(&mut numbers, part.explanation, first, cases.n_rows())?;
            Ok(gather_rows(&mut matrices, part.matrices, first, cases.n_rows())?)
        })?;
        Ok(Explanation { interactions: Some(matrices), ..self.explanation(scope, numbers)? })
    }

    /// For TreeIG, one explanation for each baseline, in order, instead of their mean.
    pub fn explain_each_baseline<'a>(&self, data: impl Into<Data<'a>>) -> Result<Vec<Explanation>> {
        let scope = self.scope(self.read(data)?)?;
        let kernel = self.recipe.tree_ig()?;
        let mut all = Vec::new();
        self.for_each_chunk(&scope.cases, Chunking::Whole, |first, batch| {
            let parts = kernel.explain_each_baseline(batch)?;
            all.resize_with(parts.len(), Numbers::default);
            let mut pairs = all.iter_mut().zip(parts);
            Ok(pairs
                .try_for_each(|(whole, part)| gather(whole, part, first, scope.cases.n_rows()))?)
        })?;
        all.into_iter().map(|numbers| self.explanation(scope.clone(), numbers)).collect()
    }

    /// Gives `take` the position of each chunk's first row and its values, which are not kept.
    pub(super) fn for_each_explained(
        &self,
        cases: &Cases,
        mut take: impl FnMut(usize, &Numbers),
    ) -> Result<()> {
        let kernel = self.kernel(cases.monitor.as_deref())?;
        let mut numbers = Numbers::default();
        let mut checked = Ok(());
        self.for_each_chunk(cases, Chunking::Bounded, |first, batch| {
            kernel.explain_into(batch, &mut numbers)?;
            if checked.is_ok() {
                checked = self.check_sum(&numbers);
            }
            take(first, &numbers);
            Ok(())
        })?;
        checked
    }

    fn explanation(&self, scope: Scope, numbers: Numbers) -> Result<Explanation> {
        let responses = self.responses_of_members(&scope.cases)?;
        Ok(Explanation { responses, ..Explanation::new(scope, numbers) })
    }
}

/// Puts the results of a chunk that starts at row `first` among those of `n_rows` rows.
fn gather(
    whole: &mut Numbers,
    mut part: Numbers,
    first: usize,
    n_rows: usize,
) -> treeshap_core::Result<()> {
    use std::mem::take;
    gather_rows(&mut whole.values, take(&mut part.values), first, n_rows)?;
    gather_rows(&mut whole.base_values, take(&mut part.base_values), first, n_rows)?;
    gather_rows(&mut whole.predictions, take(&mut part.predictions), first, n_rows)?;
    whole.method = part.method;
    whole.scale = part.scale;
    whole.unit = part.unit;
    whole.reference = part.reference;
    Ok(())
}

/// The same for one array, which is not copied if it has all the rows.
pub(super) fn gather_rows<D: treeshap_core::ndarray::Dimension>(
    whole: &mut treeshap_core::ndarray::Array<f64, D>,
    part: treeshap_core::ndarray::Array<f64, D>,
    first: usize,
    n_rows: usize,
) -> treeshap_core::Result<()> {
    let n_part = part.len_of(Axis(0));
    if n_part == n_rows {
        *whole = part;
        return Ok(());
    }
    if first == 0 {
        let mut shape = part.raw_dim();
        shape[0] = n_rows;
        *whole = try_zeros(shape)?;
    }
    whole.slice_axis_mut(Axis(0), (first..first + n_part).into()).assign(&part);
    Ok(())
}

impl Explanation {
    fn new(scope: Scope, mut numbers: Numbers) -> Self {
        numbers.feature_names = Some(scope.legend.players.clone());
        numbers.fingerprint = scope.legend.fingerprint.clone();
        Self { scope, numbers, responses: None, interactions: None, top: None, as_factors: false }
    }

    /// The same, with each value also given as what it multiplies the response by. It fails unless
    /// the model has a log link.
    pub fn with_factors(self) -> Result<Self> {
        self.scope.legend.check_factors()?;
        Ok(Self { as_factors: true, ..self })
    }

    /// The rows.
    pub fn cases(&self) -> &Cases {
        &self.scope.cases
    }

    /// One row's values in one output, each with its player's name.
    pub fn values(&self, row: usize, output: usize) -> impl Iterator<Item = (&str, f64)> {
        let values = self.numbers.values.slice(s![row, .., output]);
        self.scope.legend.players.iter().map(String::as_str).zip(values.into_iter().copied())
    }

    /// The base values and predictions, before and after the link.
    pub fn totals(&self) -> Totals {
        let Numbers { base_values, predictions, .. } = &self.numbers;
        let ends = [base_values.clone(), predictions.clone()];
        let offsets = self.cases().offsets().map(|offsets| offsets.to_owned());
        Totals::new(&self.scope.legend, ends, self.responses.clone(), offsets)
    }

    /// Some of the rows, with the very numbers that they have here.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        let mut numbers = Numbers::default();
        numbers.values = self.numbers.values.select(Axis(0), rows);
        numbers.base_values = self.numbers.base_values.select(Axis(0), rows);
        numbers.predictions = self.numbers.predictions.select(Axis(0), rows);
        numbers.method = self.numbers.method;
        numbers.scale = self.numbers.scale;
        numbers.unit = self.numbers.unit;
        numbers.reference = self.numbers.reference;
        Ok(Self {
            interactions: self.interactions.as_ref().map(|all| all.select(Axis(0), rows)),
            responses: self.responses.as_ref().map(|all| all.select(Axis(0), rows)),
            top: self.top,
            as_factors: self.as_factors,
            ..Self::new(Scope { cases: self.cases().select(rows)?, ..self.scope.clone() }, numbers)
        })
    }

    /// Calls `draw` with one output, ready for plotting.
    pub fn with_subject<T>(
        &self,
        output: usize,
        draw: impl FnOnce(Subject<'_>) -> treeshap_plot::Result<T>,
    ) -> Result<T> {
        let rows = self.cases().values()?;
        Ok(draw(self.subject(rows.view(), &self.totals(), output))?)
    }

    fn subject<'a>(
        &'a self,
        rows: ArrayView2<'a, f64>,
        totals: &'a Totals,
        output: usize,
    ) -> Subject<'a> {
        let Scope { legend, cases, .. } = &self.scope;
        let input_values = |player| {
            let input = legend.input_of(Player(player))?;
            Some(cases.labelled(input, rows.index_axis_move(Axis(1), input.0)))
        };
        let inputs = (0..legend.players.len()).map(input_values).collect();
        let subject = legend.subject(self.numbers.values.view(), totals, inputs, output);
        Subject { as_factors: self.as_factors, members: cases.members(legend, rows), ..subject }
    }

    /// One row, from its base value to its prediction, naming `top` features.
    pub fn waterfall(&self, row: usize, output: usize, top: usize) -> Result<Plot> {
        self.with_subject(output, |mut subject| {
            if row < self.cases().n_rows() {
                subject.caption =
                    format!("{}: {}", self.scope.describe(row, output), subject.caption);
            }
            subject.waterfall(row, top)
        })
    }

    /// One row here and in another explanation of it, under two titles.
    pub fn side_by_side(
        &self,
        other: &Self,
        titles: [&str; 2],
        row: usize,
        output: usize,
        top: usize,
    ) -> Result<Plot> {
        let rows = [self.cases().values()?, other.cases().values()?];
        let totals = [self.totals(), other.totals()];
        let ours = self.subject(rows[0].view(), &totals[0], output);
        let theirs = other.subject(rows[1].view(), &totals[1], output);
        Ok(treeshap_plot::side_by_side([(titles[0], &ours), (titles[1], &theirs)], row, top)?)
    }

    /// Adds the rows to those that the plots of many rows are drawn from.
    pub fn add_to(&self, overview: &mut Overview, output: usize) -> Result<()> {
        self.with_subject(output, |subject| overview.add(&subject))
    }

    fn n_kept(&self) -> Option<usize> {
        self.top.map(|top| top.min(self.scope.legend.players.len()))
    }
}

impl Records for Explanation {
    fn fields(&self) -> Vec<Field> {
        let names = &self.scope.legend.players;
        let mut own = Vec::new();
        match self.n_kept() {
            None => {
                own.push(Kind::Named(names.clone()).named("values"));
                own.extend(self.as_factors.then(|| Kind::Named(names.clone()).named("factors")));
            }
            Some(top) => {
                let mut entry = vec![Kind::Text.named("name"), Kind::Number.named("value")];
                entry.extend(self.as_factors.then(|| Kind::Number.named("factor")));
                own.extend([Kind::List(top, entry).named("top"), Kind::Number.named("rest")]);
            }
        }
        if self.interactions.is_some() {
            own.push(Kind::Pairs(names.clone()).named("interactions"));
        }
        Totals::fields(&self.scope, own)
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        let totals = self.totals();
        let names = &self.scope.legend.players;
        let factors = self.as_factors.then(|| self.numbers.values.mapv(f64::exp));
        for (row, output) in self.scope.places() {
            let mut record = totals.record(&self.scope, row, output);
            match self.n_kept() {
                None => {
                    let arrays = std::iter::once(&self.numbers.values).chain(&factors);
                    record.extend(arrays.map(|all| Value::Named(all.slice(s![row, .., output]))));
                }
                Some(top) => {
                    let (largest, rest) = self.numbers.largest(row, output, top);
                    let entry = |(player, value): (usize, f64)| {
                        let mut entry = vec![Value::Text(&names[player]), value.into()];
                        entry.extend(self.as_factors.then(|| value.exp().into()));
                        entry
                    };
                    record.push(Value::List(largest.into_iter().map(entry).collect()));
                    record.push(rest.into());
                }
            }
            if let Some(matrices) = &self.interactions {
                record.push(Value::Pairs(matrices.slice(s![row, .., .., output])));
            }
            visit(&record);
        }
    }
}

serialize_as_records!(Explanation);
