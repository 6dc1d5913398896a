//! `treeshap inspect`

use anyhow::Result;
use treeshap_core::{Categories, Ensemble, Input, Label, Missing, Precision, Tree};
use treeshap_explain::{Explainer, Field, Kind, Records, Spec, Value};

use crate::args::ModelArgs;
use crate::output::OutputArgs;
use crate::output::table::{Grid, text, title};
use crate::terminal::{notices, printable};

/// Describe a model: its library, objective, unit, trees and features
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  treeshap inspect model.ubj")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    output: OutputArgs,
}

const MOST_FEATURES_SHOWN: usize = 100;
const MOST_LABELS_SHOWN: usize = 8;

/// One record of named facts.
struct Facts<'a>(Vec<(&'static str, Value<'a>)>);

impl Records for Facts<'_> {
    fn fields(&self) -> Vec<Field> {
        let kind = |value: &Value<'_>| {
            if matches!(value, Value::Text(_)) { Kind::Text } else { Kind::Integer }
        };
        self.0.iter().map(|(name, value)| kind(value).named(*name)).collect()
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        visit(&self.0.iter().map(|(_, value)| value.clone()).collect::<Vec<_>>());
    }
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut sink = self.output.summary_sink(&self.model.paths())?;
        let opened = self.model.open()?;
        let model = opened.ensemble();
        notices(&model.origin().notices);
        let link = model.task().link.to_string();
        let mut facts = facts(model, &link);
        let pinned = opened
            .fingerprint()
            .map(|_| Explainer::uncompiled(&opened, &Spec::default(), None))
            .transpose()?;
        let background = pinned.as_ref().map(|pinned| pinned.legend().reference.to_string());
        if let Some(pinned) = &pinned {
            let legend = pinned.legend();
            facts.extend([
                ("fingerprint", opened.fingerprint().into()),
                ("method", legend.method.name().into()),
                ("explained_unit", legend.unit.name().into()),
                ("background", background.as_deref().into()),
                ("players", legend.players.len().into()),
            ]);
            facts.extend(pinned.spec().note.as_deref().map(|note| ("note", note.into())));
        }
        let facts = Facts(facts);
        sink.write(&facts, || describe(model, &facts.0))?;
        sink.finish()
    }
}

fn facts<'a>(model: &'a Ensemble, link: &'a str) -> Vec<(&'static str, Value<'a>)> {
    let origin = model.origin();
    let trees = model.trees();
    let n_categorical =
        (0..model.n_features()).filter(|&feature| is_categorical(model, feature)).count();
    let precision = match model.schema().rules.precision {
        Precision::F32 => "f32",
        Precision::F64 => "f64",
    };
    vec![
        ("library", Value::Text(&origin.library)),
        ("version", Value::Text(&origin.version)),
        ("objective", Value::Text(&origin.objective)),
        ("unit", model.task().unit.name().into()),
        ("link", link.into()),
        ("outputs", model.n_outputs().into()),
        ("trees", trees.len().into()),
        ("leaves", trees.iter().map(Tree::n_leaves).sum::<usize>().into()),
        ("depth", trees.iter().map(Tree::depth).max().unwrap_or(0).into()),
        ("features", model.n_features().into()),
        ("categorical", n_categorical.into()),
        ("precision", precision.into()),
        ("covers", if model.has_covers() { "yes" } else { "no" }.into()),
    ]
}

fn is_categorical(model: &Ensemble, feature: usize) -> bool {
    model.is_categorical(feature) || model.schema().feature(feature).categories.is_some()
}

fn describe(model: &Ensemble, facts: &[(&str, Value<'_>)]) -> String {
    let mut summary = Grid::new("<<");
    for (name, value) in facts {
        let value = match value {
            _ if *name == "features" => model.schema().width.to_string(),
            Value::Text(value) => printable(value).into_owned(),
            Value::Integer(count) => count.to_string(),
            _ => String::new(),
        };
        summary.row([name.to_string(), if value.is_empty() { "unknown".into() } else { value }]);
    }
    if let Some(names) = &model.task().output_names {
        summary.row(["output names".into(), list(names)]);
    }
    if let Some(classes) = &model.task().classes {
        summary.row(["classes".into(), list(classes)]);
    }
    if let Some(cutoffs) = &model.task().cutoffs {
        summary.row(["cutoff".into(), list(cutoffs)]);
    }
    for labels in &model.schema().unplaced_labels {
        summary.row(["labels of no known column".into(), list_labels(labels)]);
    }

    let mut features = Grid::new("><<");
    for feature in 0..model.n_features().min(MOST_FEATURES_SHOWN) {
        features.row([
            feature.to_string(),
            text(&model.schema().name(feature)),
            describe_feature(model, feature),
        ]);
    }
    if model.n_features() > MOST_FEATURES_SHOWN {
        features
            .row([String::new(), format!("and {} more", model.n_features() - MOST_FEATURES_SHOWN)]);
    }
    let heading = if model.schema().names.is_some() {
        "Features"
    } else {
        "Features (no names: columns go by position)"
    };
    title("Model") + &summary.render() + &title(heading) + &features.render()
}

fn describe_feature(model: &Ensemble, feature: usize) -> String {
    let description = model.schema().feature(feature);
    let kind = match &description.categories {
        _ if description.dropped => return "dropped by the pipeline".into(),
        Some(Categories::Labels { labels, .. }) => format!("categories: {}", list_labels(labels)),
        Some(Categories::Numbers(numbers)) => format!("categories: {}", list(numbers)),
        Some(Categories::Hashes { .. }) => "categories, by hashed label".into(),
        _ if is_categorical(model, feature) => "categories, by code".into(),
        _ => "number".into(),
    };
    let missing = match description.missing {
        Missing::Routed => "",
        Missing::IncludesZero => "; zero counts as missing",
        Missing::Refused => "; may not be missing",
    };
    let unused = if model.columns_of(Input(feature)).is_empty() { "; unused" } else { "" };
    kind + missing + unused
}

fn list_labels(labels: &[Label]) -> String {
    list(&labels.iter().map(Label::spelling).collect::<Vec<_>>())
}

fn list(items: &[impl ToString]) -> String {
    let shown: Vec<String> =
        items.iter().take(MOST_LABELS_SHOWN).map(|item| text(&item.to_string())).collect();
    let more = items.len() - shown.len();
    shown.join(" | ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}
