//! How much the answer depends on the background or the method.

use std::sync::Arc;

use treeshap_audit::{Change, Shift};
use treeshap_core::Player;
use treeshap_core::ndarray::s;
use treeshap_plot::Digits;

use super::record::serialize_as_records;
use super::{Adverse, Explanation, Field, Kind, Records, Totals, Value};
use crate::words::file_name;
use crate::{Data, Error, Explainer, Legend, Remedy, Result, counted};

const PLAYERS_LISTED: usize = 15;
const EXAMPLES_KEPT: usize = 10;

/// One explainer against some others, over rows that are added in batches.
#[derive(Debug, Clone)]
pub struct Comparison {
    titles: Vec<String>,
    adverse: Option<Adverse>,
    top: usize,
    /// One for each of the others and each output, once rows have been added.
    pub summaries: Vec<Summary>,
}

/// What shifts toward one other explainer, in one output.
#[derive(Debug, Clone)]
pub struct Summary {
    /// What tells the two apart, each with what it compares rows with.
    pub titles: [String; 2],
    /// The first one's legend.
    pub legend: Arc<Legend>,
    /// The output.
    pub output: usize,
    /// How many of each row's top players were compared.
    pub top: usize,
    /// The means.
    pub shift: Shift,
    /// The first rows whose top players change.
    pub examples: Vec<Example>,
    other: usize,
}

/// A row whose top players change.
#[derive(Debug, Clone)]
pub struct Example {
    /// Which row it is.
    pub row: String,
    /// Its top players on either side.
    pub tops: [Vec<Player>; 2],
}

/// A line of a [`Summary`] as people read it.
#[derive(Debug, Clone)]
pub struct ShiftLine {
    /// The player's name, or `base value`.
    pub name: String,
    /// Its mean on either side.
    pub means: [String; 2],
    /// Its mean change.
    pub change: String,
}

/// What shifts in each row of a batch.
#[derive(Debug, Clone)]
pub struct Shifts {
    explanations: Vec<Explanation>,
    titles: Vec<String>,
    /// For each summary and row, the top players on either side.
    tops: Vec<Vec<[Vec<Player>; 2]>>,
}

impl Explainer {
    /// What shifts when `other` explains the same rows. Without an adverse side, each row's `top`
    /// features are its largest of either sign.
    pub fn compare<'a>(
        &self,
        other: &Self,
        data: impl Into<Data<'a>>,
        adverse: Option<Adverse>,
        top: usize,
    ) -> Result<Comparison> {
        let cases = self.read(data)?;
        let mut comparison = Comparison::new(self, &[other], adverse, top);
        comparison.add(self, vec![self.explain(&cases)?, other.explain(&cases)?])?;
        comparison.check_rows()?;
        Ok(comparison)
    }
}

impl Comparison {
    /// No rows yet.
    pub fn new(
        first: &Explainer,
        others: &[&Explainer],
        adverse: Option<Adverse>,
        top: usize,
    ) -> Self {
        let method = |explainer: &Explainer| explainer.legend().method;
        let n_other_methods = others.iter().filter(|other| method(other) != method(first)).count();
        let mut titles = vec![match first.describe_source() {
            Some(source) if n_other_methods == 0 => source,
            Some(source) if n_other_methods < others.len() => {
                format!("{}, {source}", method(first))
            }
            _ => method(first).to_string(),
        }];
        for other in others {
            let source = other.describe_source();
            let is_new_source =
                source != first.describe_background() || method(other) == method(first);
            titles.push(match source {
                Some(source) if is_new_source => source,
                _ => method(other).to_string(),
            });
        }
        // Models that differ go by their files' names.
        let model_name = |explainer: &Explainer| explainer.model().path().map(file_name);
        if others.iter().any(|other| other.model().path() != first.model().path()) {
            for (title, explainer) in titles.iter_mut().zip([first].iter().chain(others)) {
                if let Some(name) = model_name(explainer).filter(|name| name != title) {
                    *title = format!("{name}, {title}");
                }
            }
        }
        Self { titles, adverse, top, summaries: Vec::new() }
    }

    /// What tells the explainers apart: the first, and then the others.
    pub fn titles(&self) -> &[String] {
        &self.titles
    }

    /// Adds a batch of rows, as the `first` explainer and then each of the others explained them.
    pub fn add(&mut self, first: &Explainer, explanations: Vec<Explanation>) -> Result<Shifts> {
        if explanations.len() != self.titles.len() {
            return Err(treeshap_audit::Error::NotComparable.into());
        }
        let scope = &explanations[0].scope;
        if explanations.iter().any(|theirs| theirs.scope.legend.players != scope.legend.players) {
            return Err(Error::choice(
                "the explainers must have the same features and groups, in the same order",
            ));
        }
        let unit_of = |explanation: &Explanation| explanation.scope.legend.unit;
        if let Some(unit) = explanations.iter().map(unit_of).find(|&it| it != scope.legend.unit) {
            let cause =
                format!("values in {} cannot be compared with values in {unit}", scope.legend.unit);
            return Err(Error::choice(cause).with_remedy(Remedy::ResponseScale));
        }
        // One class's adverse side is the other's favourable side.
        if self.adverse.is_some() {
            scope.output()?;
        }
        if self.summaries.is_empty() {
            self.start(first, &explanations)?;
        }
        let mut all_tops = Vec::new();
        for summary in &mut self.summaries {
            let ranker = first.ranker(scope, summary.output, self.adverse, self.top)?;
            let pair = [&explanations[0].numbers, &explanations[summary.other].numbers];
            let tops = summary.shift.add(&ranker, pair)?;
            let changed = tops.iter().enumerate().filter(|(_, [ours, theirs])| ours != theirs);
            for (row, tops) in changed.take(EXAMPLES_KEPT - summary.examples.len()) {
                summary
                    .examples
                    .push(Example { row: scope.describe(row, summary.output), tops: tops.clone() });
            }
            all_tops.push(tops);
        }
        Ok(Shifts { explanations, titles: self.titles.clone(), tops: all_tops })
    }

    fn start(&mut self, first: &Explainer, explanations: &[Explanation]) -> Result<()> {
        let scope = &explanations[0].scope;
        let title = |nth: usize| {
            format!("{} ({})", self.titles[nth], explanations[nth].scope.legend.reference)
        };
        for other in 1..explanations.len() {
            for output in scope.shown.clone() {
                self.summaries.push(Summary {
                    titles: [title(0), title(other)],
                    legend: scope.legend.clone(),
                    output,
                    top: first
                        .ranker(scope, output, self.adverse, self.top)?
                        .most(scope.legend.players.len()),
                    shift: Shift::new(scope.legend.players.len()),
                    examples: Vec::new(),
                    other,
                });
            }
        }
        Ok(())
    }

    /// Fails if no rows were added.
    pub fn check_rows(&self) -> Result<()> {
        let is_empty = self.summaries.iter().all(|summary| summary.shift.n_rows() == 0);
        if is_empty { Err(Error::rows("there are no rows to compare")) } else { Ok(()) }
    }
}

impl Summary {
    /// A sentence on how many rows' top players change.
    pub fn verdict(&self) -> String {
        format!(
            "The top {} or their order change for {:.1}% of {}; for {:.1}% the features themselves change.",
            self.top,
            100.0 * self.shift.share_changed(),
            counted(self.shift.n_rows(), "row"),
            100.0 * self.shift.share_replaced()
        )
    }

    /// The base value, and then the players that move most.
    pub fn lines(&self) -> Vec<ShiftLine> {
        let shift = &self.shift;
        let mut players: Vec<Player> = (0..self.legend.players.len()).map(Player).collect();
        players.sort_by(|&a, &b| shift.mean_distance(b).total_cmp(&shift.mean_distance(a)));
        players.truncate(PLAYERS_LISTED);
        let numbers = |&player: &Player| {
            shift.mean_values(player).into_iter().chain([shift.mean_distance(player)])
        };
        let digits = Digits::suiting(players.iter().flat_map(numbers));

        let bases = shift.base_values();
        let mut lines = vec![ShiftLine {
            name: "base value".into(),
            means: bases.map(|base| digits.plain(base)),
            change: digits.signed(bases[1] - bases[0]),
        }];
        lines.extend(players.into_iter().map(|player| ShiftLine {
            name: self.legend.name(player).into(),
            means: shift.mean_values(player).map(|mean| digits.signed(mean)),
            change: digits.plain(shift.mean_distance(player)),
        }));
        lines
    }
}

impl Records for Comparison {
    fn fields(&self) -> Vec<Field> {
        let names = self.summaries.first().map(|it| it.legend.players.clone()).unwrap_or_default();
        let mut fields = vec![
            Kind::Integer.named("output"),
            Kind::Text.named("against"),
            Kind::Integer.named("rows"),
        ];
        let numbers = ["base", "other_base", "share_changed", "share_replaced"];
        fields.extend(numbers.map(|name| Kind::Number.named(name)));
        fields.extend(
            ["means", "other_means", "mean_changes"]
                .map(|name| Kind::Named(names.clone()).named(name)),
        );
        fields
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        for Summary { legend, output, shift, other, .. } in &self.summaries {
            let of_each = |number: &dyn Fn(Player) -> f64| {
                treeshap_core::ndarray::Array1::from_iter(
                    (0..legend.players.len()).map(Player).map(number),
                )
            };
            let named = [
                of_each(&|player| shift.mean_values(player)[0]),
                of_each(&|player| shift.mean_values(player)[1]),
                of_each(&|player| shift.mean_distance(player)),
            ];
            let mut record =
                vec![(*output).into(), Value::Text(&self.titles[*other]), shift.n_rows().into()];
            record.extend(shift.base_values().map(Value::Number));
            record.extend([shift.share_changed(), shift.share_replaced()].map(Value::Number));
            record.extend(named.iter().map(|numbers| Value::Named(numbers.view())));
            visit(&record);
        }
    }
}

impl Shifts {
    /// The batch as the first explainer and then each of the others explained it.
    pub fn explanations(&self) -> &[Explanation] {
        &self.explanations
    }
}

impl Records for Shifts {
    fn fields(&self) -> Vec<Field> {
        let scope = &self.explanations[0].scope;
        let own = vec![
            Kind::Text.named("against"),
            Kind::Text.named("change"),
            Kind::Names.named("top"),
            Kind::Names.named("other_top"),
            Kind::Number.named("base_shift"),
            Kind::Named(scope.legend.players.clone()).named("shifts"),
        ];
        Totals::fields(scope, own)
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        let Explanation { scope, numbers: ours, .. } = &self.explanations[0];
        let totals = self.explanations[0].totals();
        for at @ (row, output) in scope.places() {
            for (nth, other) in self.explanations[1..].iter().enumerate() {
                let tops = &self.tops[nth * scope.shown.len() + output - scope.shown.start][row];
                let theirs = &other.numbers;
                let shifts = &theirs.values.slice(s![row, .., output])
                    - &ours.values.slice(s![row, .., output]);
                let mut record = totals.record(scope, row, output);
                record.push(Value::Text(&self.titles[nth + 1]));
                record.push(Change::between(&tops[0], &tops[1]).name().into());
                record.extend(tops.iter().map(|top| {
                    Value::Names(top.iter().map(|&player| scope.legend.name(player)).collect())
                }));
                record.push((theirs.base_values[at] - ours.base_values[at]).into());
                record.push(Value::Named(shifts.view()));
                visit(&record);
            }
        }
    }
}

serialize_as_records!(Comparison);
serialize_as_records!(Shifts);
