//! The report's content. The template escapes all of it but the plots, which escape their own text.

use askama::Template;
use treeshap_audit::Ranker;
use treeshap_core::{Method, Unit};
use treeshap_plot::{Digits, Overview, Plot, in_unit};

use super::Report;
use super::checks::Checks;
use crate::words::file_name;
use crate::{Error, Explanation, Flip, Legend, Reason, Recourse, Result, Scope, Summary, counted};

const PLAYERS_IN_A_ROW: usize = 10;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    title: &'a str,
    facts: Vec<(&'static str, String)>,
    outputs: Vec<Output<'a>>,
    reasons_title: &'static str,
    verification: Vec<String>,
    meaning: Vec<&'static str>,
}

struct Output<'a> {
    /// Empty if the model has only one.
    name: String,
    overview: Vec<Plot>,
    dependence: Vec<Plot>,
    rows: Vec<Row>,
    sensitivities: Vec<&'a Summary>,
}

struct Row {
    title: String,
    waterfall: Option<Plot>,
    decision: Option<String>,
    /// None for a row on the favourable side of the cutoff.
    reasons: Option<Vec<ReasonLine>>,
    /// The names that were kept out of the reasons.
    withheld: Vec<String>,
    /// None unless recourse is asked for, and applies to the row.
    flips: Option<Vec<FlipLine>>,
    comparisons: Vec<Plot>,
}

struct ReasonLine {
    name: String,
    input: String,
    value: String,
    wording: String,
}

struct FlipLine {
    feature: String,
    from: String,
    to: String,
    response: String,
    range: String,
}

/// `chosen` has single rows, each as every explainer explained it.
pub(super) fn render(
    report: &Report<'_>,
    scope: &Scope,
    chosen: &[Vec<Explanation>],
    checks: &Checks,
) -> Result<String> {
    let outputs = scope.shown.clone().zip(&report.overviews);
    let page = Page {
        title: &report.options.title,
        facts: facts(report, scope),
        outputs: outputs
            .map(|(at, overview)| output(report, scope, at, overview, chosen))
            .collect::<Result<_>>()?,
        reasons_title: match report.adverse {
            Some(_) => "What counts against it, the most adverse reason first",
            None => "Largest contributions",
        },
        verification: verification(report, checks),
        meaning: meaning(&scope.legend),
    };
    page.render().map_err(Error::choice)
}

fn facts(report: &Report<'_>, scope: &Scope) -> Vec<(&'static str, String)> {
    let explainer = report.explainer;
    let legend = &scope.legend;
    let model = explainer.model().ensemble();
    let origin = model.origin();
    let named = |name: Option<String>, text: String| {
        name.map_or(text.clone(), |name| format!("{name}: {text}"))
    };

    let made_by =
        [&origin.library, &origin.version, &origin.objective].map(String::as_str).join(" ");
    let size = format!(
        "{}, {}",
        counted(model.trees().len(), "tree"),
        counted(legend.inputs.len(), "feature")
    );
    let n_rows = report.overviews.first().map_or(0, Overview::n_rows);
    let source = explainer.describe_background().map(|source| format!(" ({source})"));
    let fingerprint = match &legend.fingerprint {
        Some(fingerprint) => fingerprint.to_string(),
        None => explainer
            .pin(None)
            .map_or_else(|error| format!("none: {error}"), |pin| pin.fingerprint().into()),
    };
    let mut facts = vec![
        (
            "Model",
            named(explainer.model().path().map(file_name), format!("{}, {size}", made_by.trim())),
        ),
        ("Explains", scope.explained()),
        ("Data", named(report.options.data_name.clone(), counted(n_rows, "row"))),
        ("Method", legend.method.to_string()),
        ("Unit", legend.unit.to_string()),
        ("Background", format!("{}{}", legend.reference, source.unwrap_or_default())),
        ("Fingerprint", fingerprint),
    ];
    facts.extend(explainer.spec().note.clone().map(|note| ("Note", note)));
    facts.extend(
        legend.groups().map(|(name, members)| ("Group", format!("{name}: {}", members.join(", ")))),
    );
    if !explainer.never.is_empty() {
        let names: Vec<&str> = explainer.never.iter().map(|&player| legend.name(player)).collect();
        facts.push(("Never cited", names.join(", ")));
    }
    facts.extend(origin.notices.iter().map(|notice| ("Note", notice.clone())));
    facts.push(("Made with", concat!("treeshap ", env!("CARGO_PKG_VERSION")).into()));
    facts
}

fn verification(report: &Report<'_>, checks: &Checks) -> Vec<String> {
    let mut sentences = checks.doubts.clone();
    if checks.n_verified > 0 && !checks.has_wrong_values {
        let which = if checks.doubts.is_empty() { "the" } else { "the other" };
        sentences.push(format!(
            "Verified: every value agrees to within {:.0e} with a second computation, by brute force, \
             for {which} {} shown above.",
            checks.largest_difference,
            counted(checks.n_verified, "row")
        ));
    }
    if report.explainer.legend().method.is_additive() {
        sentences.push(format!(
            "To within {:.0e}, the base value plus the contributions gives the model's own prediction \
             in every row of the data.",
            report.gap
        ));
    }
    sentences
}

fn output<'a>(
    report: &'a Report<'_>,
    scope: &Scope,
    output: usize,
    overview: &Overview,
    chosen: &[Vec<Explanation>],
) -> Result<Output<'a>> {
    // Dots make up most of the file.
    let (n_players, n_dependence) = if scope.shown.len() > 3 { (7, 2) } else { (15, 4) };
    let dependence =
        overview.plottable().take(n_dependence).map(|player| overview.dependence(player));
    Ok(Output {
        name: scope.outputs.describe(output).map(|name| format!(": {name}")).unwrap_or_default(),
        overview: vec![overview.bar(n_players)?, overview.beeswarm(n_players)?],
        dependence: dependence.collect::<Result<_, _>>()?,
        rows: chosen
            .iter()
            .map(|explanations| row(report, explanations, output))
            .collect::<Result<_>>()?,
        sensitivities: report
            .comparison
            .summaries
            .iter()
            .filter(|it| it.output == output)
            .collect(),
    })
}

fn row(report: &Report<'_>, explanations: &[Explanation], output: usize) -> Result<Row> {
    let ours = &explanations[0];
    let titles = report.comparison.titles();
    let compare = |(title, theirs): (&String, &Explanation)| {
        ours.side_by_side(theirs, [&titles[0], title], 0, output, PLAYERS_IN_A_ROW)
    };
    let mut row = Row {
        title: ours.scope.describe(0, output),
        waterfall: None,
        decision: None,
        reasons: None,
        withheld: Vec::new(),
        flips: None,
        comparisons: titles.iter().zip(explanations).skip(1).map(compare).collect::<Result<_>>()?,
    };
    if ours.scope.legend.method.is_additive() {
        row.waterfall =
            Some(ours.with_subject(output, |subject| subject.waterfall(0, PLAYERS_IN_A_ROW))?);
    }
    let Report { explainer, options, .. } = report;
    if report.has_decision() {
        let decided = explainer.decide(ours.cases(), options.cutoff.into())?;
        row.decision = Some(format!("The response is {}.", decided.describe(0)));
        if report.adverse.is_some_and(|adverse| decided.side(0) != adverse) {
            return Ok(row);
        }
    }
    let ranker = explainer.ranker(&ours.scope, output, report.adverse, options.top)?;
    row.reasons = Some(reasons(report, ours, &ranker));
    for player in ranker.withheld(&ours.numbers, 0) {
        row.withheld.push(ours.scope.legend.name(player).into());
    }
    if !options.actions.is_empty() {
        row.flips =
            Some(flips(&explainer.recourse(ours.cases(), options.cutoff, &options.actions)?));
    }
    Ok(row)
}

fn reasons(report: &Report<'_>, row: &Explanation, ranker: &Ranker<'_>) -> Vec<ReasonLine> {
    let mut top = Vec::new();
    ranker.rank(&row.numbers, 0, &mut top);
    let digits = Digits::suiting(row.values(0, ranker.output).map(|(_, value)| value));
    let line = |ranked| {
        let reason = Reason::new(&row.scope, &report.explainer.codes, 0, ranked);
        // The wording says what is wrong, which is not true of every large value.
        let wording = match report.adverse {
            Some(_) => [reason.code, reason.text.as_deref()].into_iter().flatten().collect(),
            None => Vec::new(),
        };
        ReasonLine {
            name: reason.name.into(),
            input: row.scope.describe_input(0, reason.player),
            value: digits.signed(reason.value),
            wording: wording.join(": "),
        }
    };
    top.into_iter().map(line).collect()
}

fn flips(recourse: &Recourse) -> Vec<FlipLine> {
    let Scope { legend, cases, .. } = &recourse.rows.scope;
    let line = |flip: &Flip| FlipLine {
        feature: flip.feature.clone(),
        from: cases.describe(0, flip.input),
        to: flip.to.spell(cases, flip.input),
        response: in_unit(legend.response_unit, flip.response),
        range: flip.describe_range(cases),
    };
    recourse.flips[0].iter().map(line).collect()
}

/// What the numbers do and do not mean.
fn meaning(legend: &Legend) -> Vec<&'static str> {
    let method = match legend.method {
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
    let mut sentences = vec![method];
    if legend.unit == Unit::LogOdds {
        sentences.push("Contributions add up in log-odds, not in probability: the same contribution moves a probability near 50% more than one near 0% or 100%.");
    }
    sentences.extend([
        "Every number is relative to the background. Another background gives another base value and other contributions, and may give other reasons.",
        "The numbers describe the model, not the world. They do not show that a feature causes the outcome, that changing it would help, or that the model is accurate or fair.",
        "Features that carry the same information share their credit according to how the model happens to use them.",
    ]);
    sentences
}
