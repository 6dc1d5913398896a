//! The first page, for a reader who knows nothing of machine learning. It names no method or unit.

use treeshap_core::{Reference, Scale, Unit};
use treeshap_plot::{Pattern, Side, Tally, in_unit, thousands};

use super::page::{Block, Entry, Section, Table};
use super::phrases::{count_and_share, percent, quoted, rows};
use super::{Findings, ROUNDING, strongest};
use crate::Adverse;
use crate::words::some_names;

const N_DRIVERS: usize = 4;
/// A category in fewer of the rows than this is too rare to sum up a feature by.
const COMMON: f64 = 0.02;

impl Findings<'_> {
    pub(super) fn summary(&self) -> Vec<Section> {
        let mut facts = vec![("The model", self.what_is_predicted()), ("The data", self.on_whom())];
        facts.push(("Compared with", self.compared_with()));
        facts.extend(self.typical_response().map(|text| ("The results", text)));
        facts.extend(self.decision().map(|text| ("The decision", text)));
        facts.extend(self.commonest_reason().map(|text| ("The reasons", text)));
        facts.extend(self.change().map(|text| ("The change", text)));
        vec![
            Section::new("In short", [vec![Block::Facts(facts)]]),
            Section::new("What drives the model", [self.drivers()]),
            Section::new("Checks", [self.check_results()]),
        ]
    }

    fn what_is_predicted(&self) -> String {
        let responses = &self.report.responses;
        let outputs = responses.outputs.as_ref().unwrap_or(&self.scope.outputs);
        let target = self.report.options.target.as_deref().map(quoted);
        let output = responses.shown.start;
        let name = outputs.names.as_ref().map(|names| quoted(&names[output]));
        let count = outputs.count;
        let listed = outputs.names.as_ref().map(|names| format!(": {}", some_names(names)));
        let listed = listed.unwrap_or_default();
        let is_one = responses.shown.len() == 1;

        let mut sentence = if let Some(side) = outputs.anomalous_side() {
            let way = if side == Adverse::High { "higher" } else { "lower" };
            format!("It rates how unusual each row is. A {way} prediction is more unusual.")
        } else if outputs.are_classes() {
            let outcome = target.unwrap_or("the outcome".into());
            let verb = if self.response_noun() == "probability" { "estimates" } else { "rates" };
            if is_one {
                // A binary classifier's one output is its second class.
                let class = name.unwrap_or(if count == 1 { 1 } else { output }.to_string());
                format!("It {verb} how likely it is that {outcome} is {class}.")
            } else {
                format!("It {verb} how likely {outcome} is to be each of {count} classes{listed}.")
            }
        } else if count > 1 {
            let of = target.map(|target| format!(" for {target}")).unwrap_or_default();
            let name = name.unwrap_or(format!("number {output}, counted from 0"));
            let shown = if is_one { format!(" This report is on {name}.") } else { String::new() };
            format!("It predicts {count} numbers{of}{listed}.{shown}")
        } else if self.scope.legend.response_unit == Unit::Score {
            let by = target.map(|target| format!(" by {target}")).unwrap_or_default();
            format!("It gives each row a number that serves only to put rows in order{by}.")
        } else {
            match target.or(name) {
                Some(target) => format!("It predicts {target}."),
                None => "It predicts a number, whose name was not given.".into(),
            }
        };
        if self.scope.legend.scale == Scale::Loss {
            sentence += " This report explains its errors against the known outcomes.";
        }
        sentence
    }

    fn on_whom(&self) -> String {
        let name = self.report.options.data_name.as_ref().map(|name| format!(" of {name}"));
        let n_features = self.scope.legend.inputs.len();
        let features = if n_features == 1 {
            "one fact, called a feature".into()
        } else {
            format!("{} facts, called features", thousands(n_features))
        };
        let rows = rows(self.n_rows());
        format!("{rows}{}. Each row is one case with {features}.", name.unwrap_or_default())
    }

    fn compared_with(&self) -> String {
        let explainer = self.report.explainer;
        let source = explainer.describe_background().map(|source| format!(" ({source})"));
        let source = source.unwrap_or_default();
        let whom = match self.scope.legend.reference {
            Reference::Table { rows: count, weighted: true } => {
                format!("a weighted reference group of {}{source}", rows(count))
            }
            Reference::Table { rows: count, .. }
            | Reference::OtherCovers { counted_rows: Some(count), .. } => {
                format!("a reference group of {}{source}", rows(count))
            }
            Reference::Paired => format!("a reference row of its own{source}"),
            Reference::Matched => format!("the rows of a reference group that match it{source}"),
            _ => "the data that the model was trained on".into(),
        };
        let mut sentence = format!("Each row is explained by how it differs from {whom}.");
        if let Some(note) = &explainer.spec().note {
            sentence += &format!(" Note: {note}");
        }
        sentence
    }

    fn typical_response(&self) -> Option<String> {
        let responses = &self.report.responses;
        let unit = self.scope.legend.response_unit;
        let noun = self.response_noun();
        if let [only] = responses.each[..] {
            return Some(format!("The {noun} is {}.", in_unit(unit, only)));
        }
        let least = in_unit(unit, responses.each.iter().copied().reduce(f64::min)?);
        let most = in_unit(unit, responses.each.iter().copied().reduce(f64::max)?);
        let mean = in_unit(unit, responses.sums[responses.shown.start] / self.n_rows() as f64);
        Some(format!("The {noun} averages {mean}, and runs from {least} to {most}."))
    }

    fn decision(&self) -> Option<String> {
        let sides = self.report.sides.as_ref()?;
        let cutoff = in_unit(self.scope.legend.response_unit, sides.cutoff);
        let noun = self.response_noun();
        let (count, side) = match self.report.adverse {
            Some(Adverse::Low) => (sides.n_low, format!("below the cutoff of {cutoff}")),
            _ => (sides.n_high, format!("at or above the cutoff of {cutoff}")),
        };
        let share = percent(count as f64 / self.n_rows() as f64);
        let how_many = format!("{} of {} ({share})", thousands(count), rows(self.n_rows()));
        let adverse =
            if self.report.adverse.is_some() { ", which is the adverse side" } else { "" };
        Some(format!("In {how_many}, the {noun} is {side}{adverse}."))
    }

    fn commonest_reason(&self) -> Option<String> {
        let citations = &self.report.citations;
        let most = citations.as_first.iter().copied().max().filter(|&most| most > 0)?;
        let players = self.scope.legend.players.iter().zip(&citations.as_first);
        let commonest: Vec<&str> =
            players.filter(|&(_, &count)| count == most).map(|(name, _)| name.as_str()).collect();
        let whom = self.rows_with_reasons();
        let count = count_and_share(most, citations.n_rows);
        Some(match commonest[..] {
            [name] if citations.n_rows == 1 => format!("For {whom}, the main reason is {name}."),
            [name] => format!("Among {whom}, the main reason is most often {name}: in {count}."),
            _ => format!(
                "Among {whom}, the main reason is most often one of {}: each in {count}.",
                some_names(&commonest)
            ),
        })
    }

    fn change(&self) -> Option<String> {
        let drift = self.drift.as_ref()?;
        let output = self.scope.output().ok()?;
        let legend = &self.scope.legend;
        let [before, after] = [&drift.before, &drift.after].map(|table| {
            let means = table.responses.as_ref().unwrap_or(&table.predictions);
            in_unit(legend.response_unit, means[output])
        });
        let mut sentence = format!(
            "The average {} was {before} in {}, and is {after} here.",
            self.response_noun(),
            self.earlier_rows(drift)
        );
        let parts = drift.parts(output);
        let size = drift.before.predictions[output].abs() + self.importance().iter().sum::<f64>();
        if let Some(part) = parts.first().filter(|part| part.value.abs() > ROUNDING * size) {
            let verb = if part.value > 0.0 { "raised" } else { "lowered" };
            let noun = self.explained_noun();
            sentence +=
                &format!(" The largest part is due to {}, which {verb} the {noun}.", part.name);
        }
        Some(sentence)
    }

    fn drivers(&self) -> Vec<Block> {
        let importance = self.importance();
        let total: f64 = importance.iter().sum();
        let noun = self.explained_noun();
        let drivers = strongest(&importance, N_DRIVERS);
        if drivers.is_empty() {
            return vec![Block::Text(format!("No feature moves the {noun} in these rows."))];
        }
        let overview = self.scope.output().ok().map(|_| &self.report.overviews[0]);
        let mut heads = vec![Entry::words("Feature"), Entry::number("Influence")];
        if overview.is_some() {
            heads.extend(
                ["Raises", "Lowers"].map(|verb| Entry::words(format!("{verb} the {noun}"))),
            );
        }
        let mut table = Table::new(heads);
        for player in drivers {
            let mut line = vec![self.scope.legend.players[player].clone()];
            line.push(percent(importance[player] / total));
            if let Some(overview) = overview {
                line.extend(self.where_it_acts(overview.pattern(player)));
            }
            table.line(line);
        }

        let mut opening = String::new();
        if self.scope.legend.is_linked() {
            opening = self.what_the_score_is();
        }
        opening += &format!(
            "A feature's influence is its share of how far the features move a row's {noun}, up or \
             down, on average{}.",
            if overview.is_some() { "" } else { ", summed over all that the model predicts" }
        );
        vec![Block::Text(opening), Block::Table(table)]
    }

    fn what_the_score_is(&self) -> String {
        let legend = &self.scope.legend;
        let noun = self.response_noun();
        if legend.outputs.count > 1 {
            return format!("The model adds up a score for each {noun} that it gives. ");
        }
        if self.report.explainer.model().ensemble().has_members() {
            return format!(
                "The model is made of several, each of which adds up a score and turns it into a \
                 {noun}. The score here is their average. "
            );
        }
        let way = if legend.link.falls(1, 0) { "lower" } else { "higher" };
        format!("The model adds up a score for each row, and a higher score means a {way} {noun}. ")
    }

    /// Where a player raises the prediction, and where it lowers it.
    fn where_it_acts(&self, pattern: Option<Pattern>) -> [String; 2] {
        match pattern {
            None => ["a group, which the appendix lists".into(), String::new()],
            Some(Pattern::Numbers { raising, lowering }) => [raising, lowering].map(describe_side),
            Some(Pattern::Categories(mut categories)) => {
                let least_count = COMMON * self.n_rows() as f64;
                categories.retain(|(_, values)| values.count as f64 >= least_count);
                [1.0, -1.0].map(|sign| strongest_category(&categories, sign))
            }
        }
    }

    fn check_results(&self) -> Vec<Block> {
        let noun = self.explained_noun();
        let is_additive = self.scope.legend.method.is_additive();
        let adds_up = self.report.sums.agree();
        let sums = match (is_additive, adds_up) {
            (false, _) => "Not run: this method's parts need not add up",
            (true, true) => "Passed",
            (true, false) => "Failed",
        };
        let n_shown = self.chosen.len();
        let n_verified = self.checks.n_verified;
        let second = if self.checks.has_wrong_values {
            "Failed".into()
        } else if n_verified == n_shown {
            "Passed".into()
        } else if n_verified == 0 {
            "Not completed: the appendix says why".into()
        } else {
            format!("Completed for only {}: the appendix says why", rows(n_verified))
        };
        let verdict = if self.checks.has_wrong_values || (is_additive && !adds_up) {
            "A check failed. Do not rely on this report."
        } else if is_additive && n_verified == n_shown {
            "Both checks passed."
        } else {
            "Not every check was completed. None found a fault."
        };

        let mut table = Table::new([Entry::words("Check"), Entry::words("Result")]);
        let sum_check =
            format!("In every row, the features' parts add up to the model's own {noun}.");
        table.line([sum_check, sums.into()]);
        let second_check = format!(
            "A second, independent calculation gives the same parts for the {} shown one by one.",
            rows(n_shown)
        );
        table.line([second_check, second]);
        let limits = "These check the report's arithmetic. The report says what the model does, and \
                      not whether it is accurate or fair, or what causes the outcome.";
        vec![Block::Verdict(verdict.into()), Block::Table(table), Block::Text(limits.into())]
    }
}

/// Such as `in 12 rows, where its value averages 2.300`.
fn describe_side(side: Side) -> String {
    if side.n_rows == 0 {
        return "in no row".into();
    }
    let rows = rows(side.n_rows);
    if side.inputs.count == 0 {
        return format!("in {rows}, where it is missing");
    }
    let mean = in_unit(Unit::Target, side.inputs.mean());
    let missing = if side.inputs.count < side.n_rows { " or is missing" } else { "" };
    format!("in {rows}, where its value averages {mean}{missing}")
}

/// The one of the common categories whose mean value is furthest toward a sign.
fn strongest_category(common: &[(String, Tally)], sign: f64) -> String {
    let force = |values: &Tally| sign * values.mean();
    match common.iter().max_by(|a, b| force(&a.1).total_cmp(&force(&b.1))) {
        Some((label, values)) if force(values) > 0.0 => {
            format!("most for {}, of its common values", quoted(label))
        }
        _ => "for no common value, on average".into(),
    }
}
