//! One self-contained HTML file to hand over: a first page in plain words, the findings, and an
//! appendix. Each sentence must be true of every model and method that can reach it.

mod all_rows;
mod appendix;
mod checks;
mod page;
mod phrases;
mod single_rows;
mod summary;
mod tallies;

use askama::Template;
use treeshap_plot::Overview;

use self::checks::Checks;
use self::page::Page;
use self::tallies::{Citations, Responses, Sides, Sums};
use crate::{
    Action, Adverse, Cases, Comparison, Data, Drift, DriftMeter, Error, Explainer, Explanation,
    Remedy, Result, Scope,
};

const ROWS_BY_DEFAULT: usize = 3;
const MOST_ROWS: usize = 100;
const MOST_OUTPUTS: usize = 10;
/// Below this share of the numbers that it comes from, a number is rounding and gets no sentence.
const ROUNDING: f64 = 1e-9;

/// What a report shows beside the plots of all rows.
#[derive(Debug, Clone, PartialEq)]
pub struct ReportOptions {
    /// The heading of the page.
    pub title: String,
    /// A date to put under it, as it should be written. There is none by default, so that the same
    /// inputs give the same file.
    pub date: Option<String>,
    /// The name of what the model predicts, which model files rarely hold.
    pub target: Option<String>,
    /// What the rows of [`Report::since`] are called.
    pub before_name: Option<String>,
    /// What the rows are called, such as their file's name.
    pub data_name: Option<String>,
    /// The rows to show and verify one by one, by their first id or else by their number; by
    /// default the first three.
    pub rows: Vec<String>,
    /// Which way a prediction is bad. Without it, rows get their largest values instead of reasons,
    /// unless the model is an isolation forest.
    pub adverse: Option<Adverse>,
    /// The most reasons for a row.
    pub top: usize,
    /// The decision is `response >= cutoff`; by default the model's own. With `adverse`, only the rows
    /// on that side of it get reasons and recourse.
    pub cutoff: Option<f64>,
    /// The features that can be changed, for the rows' cheapest plans and single changes.
    pub actions: Vec<Action>,
}

impl Default for ReportOptions {
    fn default() -> Self {
        Self {
            title: "Model explanation report".into(),
            date: None,
            target: None,
            before_name: None,
            data_name: None,
            rows: Vec::new(),
            adverse: None,
            top: 4,
            cutoff: None,
            actions: Vec::new(),
        }
    }
}

/// A report on rows that are added in batches. It keeps one number for each row.
pub struct Report<'a> {
    explainer: &'a Explainer,
    others: Vec<&'a Explainer>,
    options: &'a ReportOptions,
    adverse: Option<Adverse>,
    comparison: Comparison,
    /// One for each output that is shown.
    overviews: Vec<Overview>,
    /// For each row to show, once it is found, its explanation by each explainer.
    chosen: Vec<Option<Vec<Explanation>>>,
    /// The latest batch, without its rows.
    latest: Option<Cases>,
    responses: Responses,
    /// None without a cutoff.
    sides: Option<Sides>,
    citations: Citations,
    sums: Sums,
    drift: Option<DriftMeter>,
}

/// A report with all its rows, from which the page's sections are written.
struct Findings<'a> {
    report: Report<'a>,
    scope: Scope,
    /// Single rows, each as every explainer explained it.
    chosen: Vec<Vec<Explanation>>,
    checks: Checks,
    drift: Option<Drift>,
}

/// A finished report.
#[derive(Debug, Clone)]
pub struct ReportPage {
    /// The page.
    pub html: String,
    /// Why the rows that it shows are not verified, if they are not.
    pub doubt: Option<String>,
    /// Whether any of their values differs from brute force.
    pub has_wrong_values: bool,
}

impl Explainer {
    /// A report on some rows. For sensitivity or drift, or to stream the rows, use [`Report`].
    pub fn report<'a>(
        &self,
        data: impl Into<Data<'a>>,
        options: &ReportOptions,
    ) -> Result<ReportPage> {
        let mut report = Report::new(self, Vec::new(), options)?;
        report.add(&self.read(data)?)?;
        report.finish()
    }
}

impl<'a> Report<'a> {
    /// No rows yet. Each of `others` adds the sensitivity to its choices.
    pub fn new(
        explainer: &'a Explainer,
        others: Vec<&'a Explainer>,
        options: &'a ReportOptions,
    ) -> Result<Self> {
        if options.rows.len() > MOST_ROWS {
            return Err(Error::usage(format!(
                "a report shows at most {MOST_ROWS} rows one by one"
            )));
        }
        let adverse = options.adverse.or(explainer.legend().outputs.anomalous_side());
        let has_decision = options.cutoff.is_some()
            || !options.actions.is_empty()
            || (adverse.is_some() && explainer.has_cutoff_for_reasons(None));
        let n_chosen = if options.rows.is_empty() { ROWS_BY_DEFAULT } else { options.rows.len() };
        Ok(Self {
            comparison: Comparison::new(explainer, &others, adverse, options.top),
            explainer,
            others,
            options,
            adverse,
            overviews: Vec::new(),
            chosen: vec![None; n_chosen],
            latest: None,
            responses: Responses::default(),
            sides: has_decision.then(Sides::default),
            citations: Citations::default(),
            sums: Sums::default(),
            drift: None,
        })
    }

    /// Adds the drift from an earlier table to the report's rows. Call it before adding those.
    pub fn since<'b>(mut self, before: impl Into<Data<'b>>) -> Result<Self> {
        if self.latest.is_some() {
            return Err(Error::usage("the earlier table must be given before any rows"));
        }
        self.drift = Some(self.explainer.drift_from(before, None)?);
        Ok(self)
    }

    /// Explains and adds a batch of rows.
    pub fn add(&mut self, cases: &Cases) -> Result<()> {
        let none = cases.select(&[])?;
        if self.latest.is_none() {
            self.start(&none)?;
        }
        self.latest = Some(none);
        let explainers = [self.explainer].into_iter().chain(self.others.iter().copied());
        let explanations = explainers.map(|it| it.explain(cases)).collect::<Result<Vec<_>>>()?;
        let ours = &explanations[0];
        self.sums.add(ours);
        self.responses.add(self.explainer, cases)?;
        self.count_sides_and_reasons(ours)?;
        if let Some(drift) = &mut self.drift {
            drift.add(cases)?;
        }
        for (output, overview) in ours.scope.shown.clone().zip(&mut self.overviews) {
            ours.add_to(overview, output)?;
        }
        for (nth, slot) in self.chosen.iter_mut().enumerate() {
            if slot.is_some() {
                continue;
            }
            let row = match self.options.rows.get(nth) {
                Some(name) => cases.find_row(name),
                None => (0..cases.n_rows()).find(|&row| cases.row_number(row) == nth),
            };
            if let Some(row) = row {
                *slot =
                    Some(explanations.iter().map(|all| all.select(&[row])).collect::<Result<_>>()?);
            }
        }
        self.comparison.add(self.explainer, explanations).map(drop)
    }

    fn count_sides_and_reasons(&mut self, explanation: &Explanation) -> Result<()> {
        let Scope { cases, shown, .. } = &explanation.scope;
        let mut rows_with_reasons: Vec<usize> = (0..cases.n_rows()).collect();
        if let Some(sides) = &mut self.sides {
            let decided = self.explainer.decide(cases, self.options.cutoff.into())?;
            sides.add(&decided);
            rows_with_reasons.retain(|&row| Some(decided.side(row)) == self.adverse);
        }
        if self.adverse.is_some() {
            let top = self.options.top;
            let ranker =
                self.explainer.ranker(&explanation.scope, shown.start, self.adverse, top)?;
            self.citations.add(&ranker, explanation, &rows_with_reasons);
        }
        Ok(())
    }

    /// Refuses what would otherwise fail only after all the rows.
    fn start(&mut self, none: &Cases) -> Result<()> {
        let scope = self.explainer.scope(none.clone())?;
        if self.adverse.is_some() {
            scope.output()?;
        }
        if !self.options.actions.is_empty() {
            self.explainer.recourse(none, self.options.cutoff, &self.options.actions)?;
        }
        if self.sides.is_some() {
            self.explainer.decide(none, self.options.cutoff.into())?;
        }
        if scope.shown.len() > MOST_OUTPUTS {
            let cause = format!(
                "the model has {} outputs, and a report shows at most {MOST_OUTPUTS}",
                scope.shown.len()
            );
            return Err(Error::choice(cause).with_remedy(Remedy::Output));
        }
        self.overviews = vec![Overview::default(); scope.shown.len()];
        Ok(())
    }

    /// Verifies the chosen rows, with the very values that the page shows, and writes the page.
    pub fn finish(mut self) -> Result<ReportPage> {
        let latest = self.latest.take().ok_or(treeshap_plot::Error::NoRows)?;
        if let Some((name, _)) =
            self.options.rows.iter().zip(&self.chosen).find(|(_, row)| row.is_none())
        {
            return Err(latest.no_such_row(name));
        }
        let chosen: Vec<Vec<Explanation>> =
            std::mem::take(&mut self.chosen).into_iter().flatten().collect();
        if chosen.is_empty() {
            return Err(treeshap_plot::Error::NoRows.into());
        }
        let findings = Findings {
            checks: checks::run(self.explainer, chosen.iter().map(|row| &row[0]))?,
            scope: self.explainer.scope(latest)?,
            drift: self.drift.take().map(DriftMeter::finish).transpose()?,
            chosen,
            report: self,
        };
        Ok(ReportPage {
            html: findings.render()?,
            doubt: findings.checks.doubts.into_iter().next(),
            has_wrong_values: findings.checks.has_wrong_values,
        })
    }
}

impl Findings<'_> {
    fn render(&self) -> Result<String> {
        let mut findings = vec![self.distribution()?, self.influence()?, self.effects()?];
        findings.extend(self.citations());
        findings.push(self.single_rows()?);
        findings.push(self.sensitivity());
        if let Some(drift) = &self.drift {
            findings.push(self.drift(drift)?);
        }
        let options = self.report.options;
        let page = Page {
            title: &options.title,
            date: options.date.as_deref(),
            summary: self.summary(),
            findings,
            appendix: self.appendix(),
        };
        page.render().map_err(Error::choice)
    }

    fn n_rows(&self) -> usize {
        self.report.overviews[0].n_rows()
    }

    /// Each player's mean absolute value, summed over the outputs that are shown.
    fn importance(&self) -> Vec<f64> {
        let mut sums = vec![0.0; self.scope.legend.players.len()];
        for overview in &self.report.overviews {
            for (sum, importance) in sums.iter_mut().zip(overview.importance()) {
                *sum += importance;
            }
        }
        sums
    }
}

/// Up to `count` players, the most important first, without any whose importance is only rounding.
fn strongest(importance: &[f64], count: usize) -> Vec<usize> {
    let least = ROUNDING * importance.iter().sum::<f64>();
    let mut players: Vec<usize> =
        (0..importance.len()).filter(|&at| importance[at] > least).collect();
    players.sort_by(|&a, &b| importance[b].total_cmp(&importance[a]));
    players.truncate(count);
    players
}
