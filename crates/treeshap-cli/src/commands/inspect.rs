//! `treeshap inspect`

use anyhow::Result;
use treeshap_core::{Categories, Ensemble, Link, Missing, Precision, Tree};

use crate::model::ModelArgs;
use crate::output::table::{Grid, text, title};
use crate::output::{Kind, OutputArgs, Sink, Value};
use crate::terminal::printable;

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

impl Args {
    pub fn run(self) -> Result<()> {
        let (destination, format) = self.output.plan_text(&self.model.files())?;
        let (model, pin) = self.model.load()?;
        let (origin, task, trees) = (model.origin(), model.task(), model.trees());
        let link = format!("{:?}", task.link).to_lowercase();
        let mut facts = vec![
            ("library", Value::Text(&origin.library)),
            ("version", Value::Text(&origin.version)),
            ("objective", Value::Text(&origin.objective)),
            ("unit", Value::Text(task.unit.name())),
            ("link", Value::Text(if task.link == Link::Sigmoid(1.0) { "sigmoid" } else { &link })),
            ("outputs", model.n_outputs().into()),
            ("trees", trees.len().into()),
            ("leaves", trees.iter().map(Tree::n_leaves).sum::<usize>().into()),
            ("depth", trees.iter().map(Tree::depth).max().unwrap_or(0).into()),
            ("features", model.n_features().into()),
            (
                "categorical",
                (0..model.n_features())
                    .filter(|&feature| is_categorical(&model, feature))
                    .count()
                    .into(),
            ),
            (
                "precision",
                Value::Text(if model.schema().rules.precision == Precision::F32 {
                    "f32"
                } else {
                    "f64"
                }),
            ),
            ("covers", Value::Text(if model.has_covers() { "yes" } else { "no" })),
        ];
        let background =
            pin.as_ref().map(|pin| pin.setup().reference().to_string()).unwrap_or_default();
        if let Some(pin) = &pin {
            facts.extend([
                ("fingerprint", Value::Text(pin.fingerprint())),
                ("method", Value::Text(pin.setup().method.name())),
                ("explained_unit", Value::Text(pin.setup().unit()?.name())),
                ("background", Value::Text(&background)),
                ("players", pin.setup().player_names().len().into()),
            ]);
            facts.extend(pin.setup().note.as_deref().map(|note| ("note", Value::Text(note))));
        }
        let kind = |value: &Value<'_>| {
            if matches!(value, Value::Text(_)) { Kind::Text } else { Kind::Integer }
        };
        let mut sink = Sink::open(
            &destination,
            format,
            facts.iter().map(|(name, value)| kind(value).named(*name)).collect(),
        )?;
        sink.write(
            || describe(&model, &facts),
            |records| {
                records.write(&facts.iter().map(|(_, value)| value.clone()).collect::<Vec<_>>())
            },
        )?;
        sink.finish()
    }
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
    for labels in &model.schema().unplaced_labels {
        summary.row(["labels of no known column".into(), list(labels)]);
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
        Some(Categories::Labels { labels, .. }) => format!("categories: {}", list(labels)),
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
    let unused = if model.used_features().any(|used| used == feature) { "" } else { "; unused" };
    kind + missing + unused
}

fn list(items: &[impl ToString]) -> String {
    let shown: Vec<String> =
        items.iter().take(MOST_LABELS_SHOWN).map(|item| text(&item.to_string())).collect();
    let more = items.len() - shown.len();
    shown.join(" | ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}
