//! The rows that are shown one by one, with their reasons and what would change their decision.

use treeshap_plot::{Digits, in_unit};

use super::page::{Block, Entry, Part, Section, Table};
use super::tallies::largest;
use super::{Findings, Report};
use crate::{
    Cases, Counterfactual, CounterfactualOptions, ErrorKind, Explanation, Flip, InputValue,
    RECOURSE_CAVEAT, Reason, Result, Status,
};

const PLAYERS_IN_A_ROW: usize = 8;

impl Findings<'_> {
    pub(super) fn single_rows(&self) -> Result<Section> {
        let mut parts = Vec::new();
        for explanations in &self.chosen {
            for output in self.outputs_for(&explanations[0])? {
                parts.extend(self.row(explanations, output)?);
            }
        }
        let noun = self.explained_noun();
        let mut reading = format!(
            "Read each plot from the bottom. It leads from the base value, the {noun} to expect when \
             nothing is known of a row, to the row's own. Red arrows raise it, and blue arrows lower it."
        );
        if !self.scope.legend.method.is_additive() {
            reading = format!("A contribution above zero raises the row's {noun}.");
        }
        if self.shows_likeliest_class() {
            reading += " Each row is shown for the class that the model finds likeliest.";
        }
        if let Some(first) = parts.first_mut() {
            first.insert(0, Block::Aside(reading));
        }
        if !self.report.options.actions.is_empty() {
            parts.push(vec![Block::Aside(format!("On changing a decision: {RECOURSE_CAVEAT}"))]);
        }
        Ok(Section::new("Single rows", parts))
    }

    fn shows_likeliest_class(&self) -> bool {
        self.scope.shown.len() > 1 && self.scope.outputs.are_classes()
    }

    fn outputs_for(&self, row: &Explanation) -> Result<Vec<usize>> {
        if !self.shows_likeliest_class() {
            return Ok(self.scope.shown.clone().collect());
        }
        let responses = self.report.explainer.predict(row.cases())?.responses;
        Ok(vec![largest(responses.row(0))])
    }

    /// `explanations` has one row, as each explainer explained it.
    fn row(&self, explanations: &[Explanation], output: usize) -> Result<Vec<Part>> {
        let Report { explainer, options, adverse, .. } = &self.report;
        let ours = &explanations[0];
        let mut opening = vec![Block::Heading(ours.scope.describe(0, output))];
        let mut is_favoured = false;
        if self.report.sides.is_some() {
            let decided = explainer.decide(ours.cases(), options.cutoff.into())?;
            is_favoured = adverse.is_some_and(|adverse| decided.side(0) != adverse);
            let mut sentence = format!("The {} is {}.", self.response_noun(), decided.describe(0));
            if is_favoured {
                sentence += " That is the favourable side, so there are no adverse reasons.";
            }
            opening.push(Block::Text(sentence));
        }
        if ours.scope.legend.method.is_additive() {
            let plot =
                ours.with_subject(output, |subject| subject.waterfall(0, PLAYERS_IN_A_ROW))?;
            opening.push(Block::Figure(plot));
        }

        let mut parts = vec![opening];
        if !is_favoured {
            parts.push(self.reasons(ours, output)?);
            if !options.actions.is_empty() {
                let mut changes = self.cheapest_plan(ours.cases())?;
                changes.extend(self.single_changes(ours.cases())?);
                parts.push(changes);
            }
        }
        let titles = self.report.comparison.titles();
        for (title, theirs) in titles.iter().zip(explanations).skip(1) {
            let plot =
                ours.side_by_side(theirs, [&titles[0], title], 0, output, PLAYERS_IN_A_ROW)?;
            parts.push(vec![Block::Subheading("Under another choice".into()), Block::Figure(plot)]);
        }
        Ok(parts)
    }

    fn reasons(&self, row: &Explanation, output: usize) -> Result<Part> {
        let Report { explainer, options, adverse, .. } = &self.report;
        let ranker = explainer.ranker(&row.scope, output, *adverse, options.top)?;
        let mut top = Vec::new();
        ranker.rank(&row.numbers, 0, &mut top);
        let digits = Digits::suiting(row.values(0, output).map(|(_, value)| value));

        let mut heads = vec![Entry::words("Feature"), Entry::words("Value")];
        heads.push(Entry::number("Contribution"));
        // The wording says what is wrong, which is not true of every large value.
        if adverse.is_some() && !explainer.codes.is_empty() {
            heads.push(Entry::words("Wording"));
        }
        let mut table = Table::new(heads);
        for &ranked in &top {
            let reason = Reason::new(&row.scope, &explainer.codes, 0, ranked);
            let wording: Vec<&str> =
                reason.code.into_iter().chain(reason.text.as_deref()).collect();
            // A group's label lists its members' values.
            let input = match &reason.input {
                InputValue::Label(label) => label.clone(),
                _ => row.scope.describe_input(0, reason.player),
            };
            table.line([
                reason.name.into(),
                input,
                digits.signed(reason.value),
                wording.join(": "),
            ]);
        }

        // The row's own heading may be on the page before.
        let number = row.cases().row_number(0);
        let heading = match adverse {
            Some(_) => format!("What counts against row {number}, the main reason first"),
            None => format!("Largest contributions in row {number}"),
        };
        let mut part = vec![Block::Subheading(heading)];
        part.push(if top.is_empty() {
            Block::Text("There are none.".into())
        } else {
            Block::Table(table)
        });
        let withheld = ranker.withheld(&row.numbers, 0);
        if !withheld.is_empty() {
            let names: Vec<&str> = withheld.iter().map(|&it| row.scope.legend.name(it)).collect();
            let names = names.join(", ");
            let text = format!("Withheld: {names} would be in this list, but may never be cited.");
            part.push(Block::Verdict(text));
        }
        Ok(part)
    }

    fn cheapest_plan(&self, row: &Cases) -> Result<Part> {
        let Report { explainer, options, .. } = &self.report;
        let wanted = CounterfactualOptions {
            cutoff: options.cutoff,
            actions: options.actions.clone(),
            ..CounterfactualOptions::default()
        };
        let heading = format!("What would change the decision on row {}", row.row_number(0));
        let mut part = vec![Block::Subheading(heading)];
        let found = match explainer.counterfactual(row, &wanted) {
            Ok(found) => found,
            Err(error) if error.kind() == ErrorKind::Stopped => return Err(error),
            // Single changes need no costs, and still follow.
            Err(error) => {
                part.push(Block::Text(format!("No cheapest plan was looked for: {error}.")));
                return Ok(part);
            }
        };
        let plan = &found.answers[0][0];
        part.push(Block::Text(self.verdict_on(plan)));
        if !plan.changes.is_empty() {
            let mut table = Table::new(["Feature", "From", "To", "Works for"].map(Entry::words));
            for change in &plan.changes {
                table.line(describe(change, &found.rows.scope.cases));
            }
            part.push(Block::Table(table));
        }
        let notices = crate::Records::notices(&found);
        part.extend(notices.iter().map(|notice| Block::Aside(format!("Note: {notice}."))));
        Ok(part)
    }

    fn verdict_on(&self, plan: &Counterfactual) -> String {
        let Some(response) = plan.response else {
            return match plan.status {
                Status::Infeasible => {
                    "No allowed change, alone or with others, would do so.".into()
                }
                _ => "No plan was found in the time allowed, though one may exist.".into(),
            };
        };
        let noun = self.response_noun();
        let response = in_unit(self.scope.legend.response_unit, response);
        let cost = in_unit(treeshap_core::Unit::Target, plan.cost);
        match plan.status {
            Status::Optimal => format!(
                "The cheapest plan brings the {noun} to {response}. It costs {cost}, and no allowed \
                 plan costs less."
            ),
            _ => format!(
                "The best plan found in the time allowed brings the {noun} to {response}. It costs \
                 {cost}, and a cheaper one may exist."
            ),
        }
    }

    fn single_changes(&self, row: &Cases) -> Result<Part> {
        let Report { explainer, options, .. } = &self.report;
        let recourse = explainer.recourse(row, options.cutoff, &options.actions)?;
        let flips = &recourse.flips[0];
        if flips.is_empty() {
            let none = "None of the features that can be changed would do so by itself.";
            return Ok(vec![Block::Text(none.into())]);
        }
        let mut heads = Vec::from(["Feature", "From", "To", "Works for"].map(Entry::words));
        heads.push(Entry::number(format!("New {}", self.response_noun())));
        let mut table = Table::new(heads);
        for flip in flips {
            let response = in_unit(self.scope.legend.response_unit, flip.response);
            table.line(describe(flip, &recourse.rows.scope.cases).into_iter().chain([response]));
        }
        Ok(vec![
            Block::Text("Each of the following changes would be enough by itself.".into()),
            Block::Table(table),
        ])
    }
}

/// The feature, its value now, its new value, and the others that would do as well.
fn describe(flip: &Flip, row: &Cases) -> [String; 4] {
    [
        flip.feature.clone(),
        row.describe(0, flip.input),
        flip.to.spell(row, flip.input),
        flip.describe_range(row),
    ]
}
