//! The few features that count most against each row.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use treeshap_audit::{Bootstrap, Ranked, Ranker, Ranking, Stability};
use treeshap_core::ndarray::Array2;
use treeshap_core::{Input, Player, Scale};

use super::explanation::gather_rows;
use super::record::serialize_as_records;
use super::{Adverse, Decision, Field, InputValue, Kind, Records, Scope, Totals, Value};
use crate::explainer::Chunking;
use crate::{Code, Data, Error, Explainer, Remedy, Result};

/// A group with more inputs than this is given as a reason without their values.
const MOST_INPUTS_SPELT: usize = 10;

/// Which reasons to give.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReasonOptions {
    /// Which way a response is bad. Only an isolation forest has a default: the anomalous way.
    pub adverse: Option<Adverse>,
    /// The most reasons for a row.
    pub top: usize,
    /// Keeps only the rows on the adverse side of the decision `response >= cutoff`. By default it
    /// is the model's own, if it has one and no loss is explained.
    pub cutoff: Option<f64>,
    /// Keeps every row, although the model has a cutoff of its own.
    pub all_rows: bool,
    /// Resamples the background, to see how often the reasons stay.
    #[serde(deserialize_with = "super::written::bootstrap")]
    pub bootstrap: Option<Bootstrap>,
}

impl Default for ReasonOptions {
    fn default() -> Self {
        Self { adverse: None, top: 4, cutoff: None, all_rows: false, bootstrap: None }
    }
}

/// A feature or a group that counts against a row.
#[derive(Debug, Clone, PartialEq)]
pub struct Reason<'a> {
    /// Its position among the players.
    pub player: Player,
    /// Its name.
    pub name: &'a str,
    /// Its value.
    pub value: f64,
    /// What the row has for it. For a group that is text, such as `salary = 100, bonus = missing`.
    pub input: InputValue,
    /// Its reason code.
    pub code: Option<&'a str>,
    /// Its wording, for that input.
    pub text: Option<Cow<'a, str>>,
    /// After a bootstrap, the share of resamples that cite it.
    pub cited: Option<f64>,
}

/// Each row's reasons in one output, the most adverse first.
#[derive(Debug, Clone)]
pub struct Reasons {
    /// The rows that were kept, and the output.
    pub scope: Scope,
    /// Their base values and predictions.
    pub totals: Totals,
    /// The most reasons that a row can have.
    pub most: usize,
    ranked: Lists<Ranked>,
    withheld: Lists<Player>,
    stability: Option<Vec<Stability>>,
    codes: Arc<BTreeMap<Player, Code>>,
}

/// A short list for each row.
#[derive(Debug, Clone)]
struct Lists<T> {
    items: Vec<T>,
    ends: Vec<usize>,
}

impl<T> Lists<T> {
    fn new() -> Self {
        Self { items: Vec::new(), ends: Vec::new() }
    }

    fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.ends.push(self.items.len());
    }

    fn of(&self, row: usize) -> &[T] {
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.items[start..self.ends[row]]
    }
}

impl Explainer {
    /// Each row's `top` adverse features or groups. Ties go in the model's feature order.
    pub fn reasons<'a>(
        &self,
        data: impl Into<Data<'a>>,
        adverse: Adverse,
        top: usize,
    ) -> Result<Reasons> {
        self.reasons_with(
            data,
            &ReasonOptions { adverse: Some(adverse), top, ..Default::default() },
        )
    }

    /// The same with a cutoff or a bootstrap.
    pub fn reasons_with<'a>(
        &self,
        data: impl Into<Data<'a>>,
        options: &ReasonOptions,
    ) -> Result<Reasons> {
        let mut scope = self.scope(self.read(data)?)?;
        let adverse = options.adverse.or(scope.outputs.anomalous_side()).ok_or_else(|| {
            Error::usage("reasons depend on which way a prediction is bad")
                .with_remedy(Remedy::Adverse)
        })?;
        let ranker = self.ranker(&scope, scope.output()?, Some(adverse), options.top)?;
        if options.all_rows && options.cutoff.is_some() {
            return Err(Error::usage("a cutoff keeps only some rows, so all cannot be kept too"));
        }
        if !options.all_rows && self.has_cutoff_for_reasons(options.cutoff) {
            let decision = Decision { cutoff: options.cutoff, adverse: Some(adverse) };
            scope.cases = self.decide(&scope.cases, decision)?.scope.cases;
        }
        let n_rows = scope.cases.n_rows();
        let kernel = self.kernel(scope.cases.monitor.as_deref())?;
        let mut ranked = Lists::new();
        let mut withheld = Lists::new();
        let mut ends = [Array2::default((0, 0)), Array2::default((0, 0))];
        let mut found = treeshap_core::Explanation::default();
        let mut top = Vec::new();
        self.for_each_chunk(&scope.cases, Chunking::Bounded, |first, batch| {
            kernel.explain_into(batch, &mut found)?;
            for row in 0..batch.n_rows() {
                ranker.rank(&found, row, &mut top);
                ranked.push(top.iter().copied());
                withheld.push(ranker.withheld(&found, row));
            }
            gather_rows(&mut ends[0], std::mem::take(&mut found.base_values), first, n_rows)?;
            Ok(gather_rows(&mut ends[1], std::mem::take(&mut found.predictions), first, n_rows)?)
        })?;
        let responses = self.responses_of_members(&scope.cases)?;
        let offsets = scope.cases.offsets().map(|offsets| offsets.to_owned());
        let mut reasons = Reasons {
            totals: Totals::new(&scope.legend, ends, responses, offsets),
            most: ranker.most(scope.legend.players.len()),
            scope,
            ranked,
            withheld,
            stability: None,
            codes: self.codes.clone(),
        };
        if let Some(bootstrap) = options.bootstrap {
            reasons.stability = Some(self.stability(&reasons, &ranker, bootstrap)?);
        }
        Ok(reasons)
    }

    /// Without an adverse side, values are ranked by magnitude.
    pub(crate) fn ranker(
        &self,
        scope: &Scope,
        output: usize,
        adverse: Option<Adverse>,
        top: usize,
    ) -> Result<Ranker<'_>> {
        if top == 0 {
            return Err(Error::usage("top must be at least 1"));
        }
        // The side is that of the response, and the values may be those of the raw output.
        let is_reversed = scope.legend.scale == Scale::Raw
            && scope.legend.link.falls(scope.outputs.count, output);
        let ranking = match adverse.map(|side| if is_reversed { side.opposite() } else { side }) {
            Some(Adverse::High) => Ranking::High,
            Some(Adverse::Low) => Ranking::Low,
            None => Ranking::Magnitude,
        };
        Ok(Ranker { recipe: &self.recipe, ranking, count: top, output, never: &self.never })
    }

    /// Whether reasons are only for one side of a cutoff: the one given, or else the model's own.
    pub(crate) fn has_cutoff_for_reasons(&self, given: Option<f64>) -> bool {
        given.is_some() || (self.has_own_cutoff() && self.legend().scale != Scale::Loss)
    }

    fn stability(
        &self,
        reasons: &Reasons,
        ranker: &Ranker<'_>,
        bootstrap: Bootstrap,
    ) -> Result<Vec<Stability>> {
        let players = |row| reasons.ranked(row).iter().map(|ranked| ranked.player).collect();
        let mut stability = Vec::new();
        self.for_each_chunk(&reasons.scope.cases, Chunking::Whole, |first, batch| {
            let players: Vec<_> = (first..first + batch.n_rows()).map(players).collect();
            stability.extend(bootstrap.run(ranker, batch, &players)?);
            Ok(())
        })?;
        Ok(stability)
    }
}

impl<'a> Reason<'a> {
    pub(crate) fn new(
        scope: &'a Scope,
        codes: &'a BTreeMap<Player, Code>,
        row: usize,
        Ranked { player, value }: Ranked,
    ) -> Self {
        let Scope { legend, cases, .. } = scope;
        let input_value = |input| InputValue::of(cases, input, cases.value(row, input));
        let spell = |input: Input| {
            format!("{} = {}", legend.inputs[input.0], input_value(input).spell(cases, input))
        };
        let input = match legend.input_of(player) {
            Some(input) => input_value(input),
            None if legend.inputs_of(player).count() > MOST_INPUTS_SPELT => {
                InputValue::Number(f64::NAN)
            }
            None => InputValue::Label(
                legend.inputs_of(player).map(spell).collect::<Vec<_>>().join(", "),
            ),
        };
        let words =
            codes.get(&player).map(|code| code.words(scope, row, player)).unwrap_or_default();
        let name = legend.name(player);
        Self { player, name, value, input, code: words.code, text: words.text, cited: None }
    }
}

impl Reasons {
    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.scope.cases.n_rows()
    }

    /// One row's players and their values.
    pub fn ranked(&self, row: usize) -> &[Ranked] {
        self.ranked.of(row)
    }

    /// One row's reasons, with their names and wording.
    pub fn of(&self, row: usize) -> Vec<Reason<'_>> {
        let reason = |(nth, &ranked): (usize, &Ranked)| Reason {
            cited: self.stability.as_ref().map(|rows| rows[row].cited[nth]),
            ..Reason::new(&self.scope, &self.codes, row, ranked)
        };
        self.ranked(row).iter().enumerate().map(reason).collect()
    }

    /// The names that would be among one row's reasons if they were not [never](crate::Spec::never) cited.
    pub fn withheld(&self, row: usize) -> Vec<&str> {
        self.withheld_players(row).iter().map(|&player| self.scope.legend.name(player)).collect()
    }

    /// The same by their positions.
    pub fn withheld_players(&self, row: usize) -> &[Player] {
        self.withheld.of(row)
    }

    /// After a bootstrap, how often each row's reasons came back.
    pub fn stability(&self) -> Option<&[Stability]> {
        self.stability.as_deref()
    }
}

impl Records for Reasons {
    fn fields(&self) -> Vec<Field> {
        let mut entry = vec![Kind::Text.named("name"), Kind::Number.named("value")];
        if !self.codes.is_empty() {
            entry.extend([Kind::Text.named("code"), Kind::Text.named("text")]);
        }
        let mut own = Vec::new();
        if self.stability.is_some() {
            entry.push(Kind::Number.named("cited"));
            own.push(Kind::Number.named("same_order"));
        }
        let Scope { legend, cases, .. } = &self.scope;
        let input = if legend.has_groups() { Kind::Text } else { InputValue::kind(cases.schema()) };
        entry.push(input.named("input"));
        own.insert(0, Kind::List(self.most, entry).named("reasons"));
        own.push(Kind::Names.named("withheld"));
        Totals::fields(&self.scope, own)
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        for (row, output) in self.scope.places() {
            let reasons = self.of(row);
            let mut entries = Vec::new();
            for reason in &reasons {
                let mut entry = vec![reason.name.into(), reason.value.into()];
                if !self.codes.is_empty() {
                    entry.extend([reason.code, reason.text.as_deref()].map(Value::from));
                }
                entry.extend(reason.cited.map(Value::Number));
                entry.push((&reason.input).into());
                entries.push(entry);
            }
            let mut record = self.totals.record(&self.scope, row, output);
            record.push(Value::List(entries));
            record.extend(self.stability().map(|rows| Value::Number(rows[row].same_order)));
            record.push(Value::Names(self.withheld(row)));
            visit(&record);
        }
    }
}

serialize_as_records!(Reasons);
