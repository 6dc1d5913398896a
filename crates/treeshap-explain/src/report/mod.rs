//! One self-contained HTML file to hand over.

mod checks;
mod page;

use treeshap_plot::Overview;

use crate::{
    Action, Adverse, Cases, Comparison, Data, Error, Explainer, Explanation, Remedy, Result,
};

const ROWS_BY_DEFAULT: usize = 3;
const MOST_ROWS: usize = 100;
const MOST_OUTPUTS: usize = 10;

/// What a report shows beside the plots of all rows.
#[derive(Debug, Clone, PartialEq)]
pub struct ReportOptions {
    /// The heading of the page.
    pub title: String,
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
    /// The features that can be changed, for the rows' recourse.
    pub actions: Vec<Action>,
}

impl Default for ReportOptions {
    fn default() -> Self {
        Self {
            title: "Model explanation report".into(),
            data_name: None,
            rows: Vec::new(),
            adverse: None,
            top: 4,
            cutoff: None,
            actions: Vec::new(),
        }
    }
}

/// A report on rows that are added in batches, in constant memory.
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
    /// The largest gap between a prediction and its base value plus values.
    gap: f64,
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
    /// A report on some rows. To add other explainers or to stream the rows, use [`Report`].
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
        if options.cutoff.is_some() && options.actions.is_empty() && adverse.is_none() {
            return Err(Error::usage(
                "a cutoff needs the adverse side, or the features that can be changed",
            ));
        }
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
            gap: 0.0,
        })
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
        self.gap = self.gap.max(ours.numbers.additivity_error());
        for (output, overview) in ours.scope.shown.clone().zip(&mut self.overviews) {
            ours.add_to(overview, output)?;
        }
        for (nth, slot) in self.chosen.iter_mut().enumerate().filter(|(_, slot)| slot.is_none()) {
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

    /// Whether rows are shown with their side of a cutoff.
    fn has_decision(&self) -> bool {
        let ReportOptions { cutoff, actions, .. } = self.options;
        !actions.is_empty()
            || (self.adverse.is_some() && self.explainer.has_cutoff_for_reasons(*cutoff))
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
        if self.has_decision() {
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
        let checks = checks::run(self.explainer, chosen.iter().map(|row| &row[0]))?;
        let html = page::render(&self, &self.explainer.scope(latest)?, &chosen, &checks)?;
        Ok(ReportPage {
            html,
            doubt: checks.doubts.into_iter().next(),
            has_wrong_values: checks.has_wrong_values,
        })
    }
}
