//! The report's content. The template escapes all of it but the plots, which escape their own text.

use anyhow::Result;
use askama::Template;
use treeshap_audit::{Ranker, Recourse, Setup};
use treeshap_core::{Digits, Explanation, Method, Unit};
use treeshap_plot::{Overview, Plot};

use crate::commands::compare::Comparison;
use crate::data::Chunk;
use crate::job::{Job, describe_flip};

#[derive(Template)]
#[template(path = "report.html")]
pub struct Page<'a> {
    pub title: &'a str,
    pub facts: Vec<(&'static str, String)>,
    pub outputs: Vec<Output>,
    pub reasons_title: &'static str,
    pub verification: Vec<String>,
    pub meaning: Vec<&'static str>,
}

pub struct Output {
    /// Empty if the model has only one.
    name: String,
    overview: Vec<Plot>,
    dependence: Vec<Plot>,
    rows: Vec<Row>,
    sensitivities: Vec<Sensitivity>,
}

struct Row {
    title: String,
    plots: Vec<Plot>,
    /// The name, the input, the value and the wording.
    reasons: Vec<[String; 4]>,
    decision: Option<String>,
    /// The feature, from, to, the response and the range.
    flips: Vec<[String; 5]>,
    comparisons: Vec<Plot>,
}

struct Sensitivity {
    titles: [String; 2],
    verdict: String,
    lines: Vec<[String; 4]>,
}

pub struct Sections<'a> {
    pub job: &'a Job,
    pub ranker: &'a Ranker,
    pub comparison: &'a Comparison<'a>,
    /// With its cutoff.
    pub recourse: Option<(&'a Recourse, f64)>,
}

const PLAYERS_IN_A_ROW: usize = 10;

impl Sections<'_> {
    /// `chosen` has single rows, each with its explanation under the setup and each alternative.
    pub fn output(
        &self,
        output: usize,
        overview: &Overview,
        chosen: &[(&Chunk, Vec<Explanation>)],
    ) -> Result<Output> {
        let job = self.job;
        // Dots make up most of the file.
        let (n_players, n_dependence) = if job.keys.outputs.len() > 3 { (7, 2) } else { (15, 4) };
        let sensitivity = |(nth, _, shift): &(usize, usize, _)| {
            let other = &job.alternatives[*nth];
            let titles = [(&job.title, &job.setup), (&other.title, &other.setup)]
                .map(|(title, setup)| format!("{title} ({})", setup.reference()));
            Sensitivity {
                titles,
                verdict: self.comparison.verdict(shift),
                lines: self.comparison.lines(shift),
            }
        };
        Ok(Output {
            name: job
                .keys
                .describe_output(output)
                .map(|name| format!(": {name}"))
                .unwrap_or_default(),
            overview: vec![overview.bar(n_players)?, overview.beeswarm(n_players)?],
            dependence: overview
                .plottable()
                .take(n_dependence)
                .map(|player| overview.dependence(player))
                .collect::<Result<_, _>>()?,
            rows: chosen
                .iter()
                .map(|(chunk, found)| self.row(chunk, found, output))
                .collect::<Result<_>>()?,
            sensitivities: self
                .comparison
                .shifts
                .iter()
                .filter(|shift| shift.1 == output)
                .map(sensitivity)
                .collect(),
        })
    }

    fn row(&self, chunk: &Chunk, found: &[Explanation], output: usize) -> Result<Row> {
        let (job, subject) = (self.job, self.job.subject(chunk, &found[0], output)?);
        let reasons = self.ranker.top(&found[0], 0, output);
        let digits = Digits::suiting(subject.values.iter().copied());
        let reason = |(player, value): (usize, f64)| {
            let wording: Vec<&str> = self
                .ranker
                .code(player)
                .iter()
                .flat_map(|code| [&code.code, &code.text])
                .flatten()
                .map(String::as_str)
                .collect();
            [
                job.names()[player].clone(),
                job.input(chunk, 0, player),
                digits.signed(value),
                wording.join(": "),
            ]
        };
        let compare = |(other, theirs): (&crate::job::Alternative, &Explanation)| {
            let sides = [
                (&*job.title, &job.subject(chunk, &found[0], output)?),
                (&*other.title, &job.other_subject(chunk, theirs, output)?),
            ];
            Ok(treeshap_plot::side_by_side(sides, 0, PLAYERS_IN_A_ROW)?)
        };
        let mut row = Row {
            title: job.keys.describe(chunk, 0, output),
            plots: subject
                .is_additive
                .then(|| subject.waterfall(0, PLAYERS_IN_A_ROW))
                .transpose()?
                .into_iter()
                .collect(),
            reasons: reasons.into_iter().map(reason).collect(),
            decision: None,
            flips: Vec::new(),
            comparisons: job
                .alternatives
                .iter()
                .zip(&found[1..])
                .map(compare)
                .collect::<Result<_>>()?,
        };
        if let Some((recourse, cutoff)) = self.recourse {
            let (model, schema, unit) =
                (&job.setup.model, job.setup.schema(), job.setup.model.task().response_unit());
            let now = model.predict(chunk.values.view())?[[0, output]];
            let side = if now >= cutoff { "at or above" } else { "below" };
            row.decision = Some(format!(
                "The response is {}, {side} the cutoff of {}.",
                unit.show(now),
                unit.show(cutoff)
            ));
            for flip in recourse.find(chunk.values.view(), output)?.into_iter().flatten() {
                let [to, range] = describe_flip(&schema, &flip);
                row.flips.push([
                    schema.name(flip.feature).into(),
                    chunk.describe(&schema, 0, flip.feature),
                    to,
                    unit.show(flip.response),
                    range,
                ]);
            }
        }
        Ok(row)
    }
}

/// What the numbers do and do not mean.
pub fn meaning(setup: &Setup) -> Vec<&'static str> {
    let method = match setup.method {
        Method::TreeIg => {
            "A feature's contribution is the sum of the jumps that it causes in the prediction as the inputs move in a straight line from the background to the row."
        }
        Method::Rescaled => {
            "A feature's contribution is its share of the raw output, rescaled to add up in this unit. It is not a Shapley value in this unit, and the ranking can differ from the exact one."
        }
        Method::PathDependentBanzhaf | Method::InterventionalBanzhaf => {
            "A feature's contribution is how much learning its value moves the prediction, averaged over every set of the other features. These need not add up to the prediction."
        }
        _ => {
            "A feature's contribution is how much learning its value moves the prediction, averaged over every order of learning the features. The base value plus the contributions is the prediction."
        }
    };
    let log_odds = setup.unit().is_ok_and(|unit| unit == Unit::LogOdds);
    let mut sentences = vec![method];
    sentences.extend(log_odds.then_some("Contributions add up in log-odds, not in probability: the same contribution moves a probability near 50% more than one near 0% or 100%."));
    sentences.extend([
        "Every number is relative to the background. Another background gives another base value and other contributions, and may give other reasons.",
        "The numbers describe the model, not the world. They do not show that a feature causes the outcome, that changing it would help, or that the model is accurate or fair.",
        "Features that carry the same information share their credit according to how the model happens to use them.",
    ]);
    sentences
}
