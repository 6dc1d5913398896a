//! What a validator needs to repeat the work: the method, the groups, the fingerprint and the checks.

use treeshap_core::{Method, Unit};
use treeshap_plot::Overview;

use super::checks::Checks;
use super::page::{Block, Section};
use super::{Findings, Report};
use crate::words::file_name;
use crate::{Legend, Scope, counted};

const COSTS: &str = "A plan's cost is the sum over its changes. Unless costs were given, a change of \
    one standard deviation of the background costs 1, and so does a change of category.";

impl Findings<'_> {
    pub(super) fn appendix(&self) -> Vec<Section> {
        let facts = Block::Facts(facts(&self.report, &self.scope));
        let checks = verification(&self.report, &self.checks).into_iter().map(Block::Text);
        let mut meaning = meaning(&self.scope.legend);
        if !self.report.options.actions.is_empty() {
            meaning.push(COSTS);
        }
        vec![
            Section::new("Appendix: how this report was made", [vec![facts]]),
            Section::new("Verification", [checks.collect()]),
            Section::new("What these numbers do and do not mean", [vec![Block::List(meaning)]]),
        ]
    }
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
            report.sums.largest_gap
        ));
    }
    sentences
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
        "Every number is relative to the background, or reference group. Another background gives another base value and other contributions, and may give other reasons.",
        "The numbers describe the model, not the world. They do not show that a feature causes the outcome, that changing it would help, or that the model is accurate or fair.",
        "Features that carry the same information share their credit according to how the model happens to use them.",
    ]);
    sentences
}
