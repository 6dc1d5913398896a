//! The few features that count most against each row.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use treeshap_audit::{Bootstrap, Decision, Ranked, Ranker, Ranking, Stability};
use treeshap_core::Player;
use treeshap_core::ndarray::Array2;

use super::explanation::gather_rows;
use super::record::serialize_as_records;
use super::{Field, Kind, Records, Scope, Totals, Value};
use crate::explainer::Chunking;
use crate::{Cases, Code, Data, Error, Explainer, Result};

/// Which way a prediction is bad for a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Adverse {
    /// A high one is, as a risk of default is.
    High,
    /// A low one is, as a chance of approval is.
    Low,
}

/// Which reasons to give.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReasonOptions {
    /// Which way a prediction is bad.
    pub adverse: Adverse,
    /// The most reasons for a row.
    #[serde(default = "usual_top")]
    pub top: usize,
    /// Keeps only the rows on the adverse side of the decision `response >= cutoff`.
    pub cutoff: Option<f64>,
    /// Resamples the background, to see how often the reasons stay.
    #[serde(default, deserialize_with = "super::written::bootstrap")]
    pub bootstrap: Option<Bootstrap>,
}

fn usual_top() -> usize {
    4
}

/// A feature or a group that counts against a row.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Reason<'a> {
    /// Its position among the players.
    pub player: Player,
    /// Its name.
    pub name: &'a str,
    /// Its value.
    pub value: f64,
    /// Its reason code.
    pub code: Option<&'a str>,
    /// Its wording.
    pub text: Option<&'a str>,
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
    ranked: Vec<Ranked>,
    /// Where each row's part of `ranked` starts, and where the last ends.
    starts: Vec<usize>,
    stability: Option<Vec<Stability>>,
    codes: Arc<BTreeMap<Player, Code>>,
}

impl Explainer {
    /// Each row's `top` adverse features or groups. Ties go in the model's feature order.
    pub fn reasons<'a>(
        &self,
        data: impl Into<Data<'a>>,
        adverse: Adverse,
        top: usize,
    ) -> Result<Reasons> {
        self.reasons_with(data, &ReasonOptions { adverse, top, cutoff: None, bootstrap: None })
    }

    /// The same with a cutoff or a bootstrap.
    pub fn reasons_with<'a>(
        &self,
        data: impl Into<Data<'a>>,
        options: &ReasonOptions,
    ) -> Result<Reasons> {
        let mut scope = self.scope(self.read(data)?)?;
        let ranker = self.ranker(&scope, scope.output()?, Some(options.adverse), options.top)?;
        if let Some(cutoff) = options.cutoff {
            scope.cases = self.adverse_rows(&scope.cases, cutoff, options.adverse)?;
        }
        let n_rows = scope.cases.n_rows();
        let kernel = self.kernel(scope.cases.monitor.as_deref())?;
        let mut ranked = Vec::new();
        let mut starts = vec![0];
        let mut ends = [Array2::default((0, 0)), Array2::default((0, 0))];
        let mut found = treeshap_core::Explanation::default();
        let mut top = Vec::new();
        self.for_each_chunk(&scope.cases, Chunking::Bounded, |first, batch| {
            kernel.explain_into(batch, &mut found)?;
            for row in 0..batch.n_rows() {
                ranker.rank(&found, row, &mut top);
                ranked.extend_from_slice(&top);
                starts.push(ranked.len());
            }
            gather_rows(&mut ends[0], std::mem::take(&mut found.base_values), first, n_rows)?;
            Ok(gather_rows(&mut ends[1], std::mem::take(&mut found.predictions), first, n_rows)?)
        })?;
        let responses = self.responses_of_members(&scope.cases)?;
        let offsets = scope.cases.offsets().map(|offsets| offsets.to_owned());
        let mut reasons = Reasons {
            totals: Totals::new(&scope.legend, ends, responses, offsets),
            most: ranker.count,
            scope,
            ranked,
            starts,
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
        let ranking = match adverse {
            Some(Adverse::High) => Ranking::High,
            Some(Adverse::Low) => Ranking::Low,
            None => Ranking::Magnitude,
        };
        let count = top.min(scope.legend.players.len().saturating_sub(self.never.len()));
        Ok(Ranker { recipe: &self.recipe, ranking, count, output, never: &self.never })
    }

    fn adverse_rows(&self, cases: &Cases, cutoff: f64, adverse: Adverse) -> Result<Cases> {
        let predictions = self.predict(cases)?;
        let output = predictions.scope.output()?;
        let decision = Decision::new(self.model().ensemble(), output, cutoff)?;
        let is_adverse = |&row: &usize| {
            decision.is_high(predictions.responses[[row, output]]) == (adverse == Adverse::High)
        };
        cases.select(&(0..cases.n_rows()).filter(is_adverse).collect::<Vec<_>>())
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

impl Reasons {
    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// One row's players and their values.
    pub fn ranked(&self, row: usize) -> &[Ranked] {
        &self.ranked[self.starts[row]..self.starts[row + 1]]
    }

    /// One row's reasons, with their names and wording.
    pub fn of(&self, row: usize) -> Vec<Reason<'_>> {
        let reason = |(nth, &Ranked { player, value }): (usize, &Ranked)| Reason {
            player,
            name: self.scope.legend.name(player),
            value,
            code: self.code(player).and_then(|code| code.code.as_deref()),
            text: self.code(player).and_then(|code| code.text.as_deref()),
            cited: self.stability.as_ref().map(|rows| rows[row].cited[nth]),
        };
        self.ranked(row).iter().enumerate().map(reason).collect()
    }

    /// A player's code and wording, if it has any.
    pub fn code(&self, player: Player) -> Option<&Code> {
        self.codes.get(&player)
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
        own.insert(0, Kind::List(self.most, entry).named("reasons"));
        Totals::fields(&self.scope, own)
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        for (row, output) in self.scope.places() {
            let mut entries = Vec::new();
            for reason in self.of(row) {
                let mut entry = vec![reason.name.into(), reason.value.into()];
                if !self.codes.is_empty() {
                    entry.extend([reason.code, reason.text].map(Value::from));
                }
                entry.extend(reason.cited.map(Value::Number));
                entries.push(entry);
            }
            let mut record = self.totals.record(&self.scope, row, output);
            record.push(Value::List(entries));
            record.extend(self.stability().map(|rows| Value::Number(rows[row].same_order)));
            visit(&record);
        }
    }
}

serialize_as_records!(Reasons);
