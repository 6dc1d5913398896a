//! ONNX graphs that are one `TreeEnsembleRegressor`, `TreeEnsembleClassifier` or `TreeEnsemble`.
//!
//! The files have no covers and no feature names. A constant factor after the trees is folded into
//! the leaves, or after `Exp` into the offset, so that the raw output is the training library's.

mod attributes;
mod directory;
mod forest;
mod graph;
mod messages;
mod outputs;
mod trees;

use prost::Message;
use treeshap_core::{EnsembleBuilder, Link, Origin};

use self::forest::OperatorNodes;
use self::graph::{Tail, TreeRoute};
use self::messages::Model;
use self::outputs::OperatorOutputs;
use crate::{Error, LoadOptions, Result, Rounds};

const ML_DOMAIN: &str = "ai.onnx.ml";
const CLASSIFIER: &str = "TreeEnsembleClassifier";
const USE_THE_ORIGINAL: &str = "use the training library's own model file";

pub(crate) fn build(bytes: &[u8], options: &LoadOptions) -> Result<EnsembleBuilder> {
    if !matches!(options.rounds, Rounds::AsSaved | Rounds::All) {
        return Err(Error::Option("an ONNX file does not say which trees make a round".into()));
    }
    let model = Model::decode(bytes).map_err(|error| {
        Error::damaged("ONNX", format!("the file is cut short or damaged ({error})"))
    })?;
    let graph = model.graph.as_ref().ok_or_else(|| Error::damaged("ONNX", "it has no graph"))?;
    let TreeRoute { mut schema, trees: operator, tail } = graph::follow(graph)?;
    if !model.opset_import.iter().any(|set| set.domain == ML_DOMAIN) {
        let cause = format!("it lacks {ML_DOMAIN}, so the file is cut short or damaged");
        return Err(Error::damaged("ONNX, opset_import", cause));
    }

    let forest = match operator.op_type.as_str() {
        "TreeEnsemble" => OperatorNodes::with_leaves_apart(operator)?,
        CLASSIFIER => OperatorNodes::with_numbered_nodes(operator, "class")?,
        _ => OperatorNodes::with_numbered_nodes(operator, "target")?,
    };
    if forest.roots.is_empty() {
        return Err(Error::damaged(&operator.op_type, "it has no trees"));
    }
    let is_classifier = operator.op_type == CLASSIFIER;
    let mut outputs = if is_classifier {
        outputs::of_classifier(operator, &forest)?
    } else {
        outputs::of_regressor(operator, &forest)?
    };
    if tail != Tail::NONE {
        if is_classifier || outputs.task.link != Link::Identity {
            let name = if tail.exp_factor.is_some() { "Exp" } else { "Mul or Div" };
            let what = format!("this ONNX graph applies {name} to the scores of classes");
            return Err(Error::refused(what, USE_THE_ORIGINAL));
        }
        fold(tail, &mut outputs);
    }

    // Numbers that are categories take neither labels nor a marker for missing values.
    if options.labels.is_empty() && options.missing.is_none() {
        trees::find_categories(&forest, &mut schema);
    }
    let mut builder = EnsembleBuilder::new(schema, outputs.offsets);
    trees::add_all(&forest, outputs.factor, &mut builder)?;
    builder.task = outputs.task;
    builder.origin = Origin {
        library: "ONNX".into(),
        version: producer(&model),
        objective: operator.op_type.clone(),
        notices: outputs.notices,
    };
    Ok(builder)
}

/// The converter and its version. CatBoost puts a page about its build where the version should be.
fn producer(model: &Model) -> String {
    let version = &model.producer_version;
    if version.is_empty() || version.contains(char::is_whitespace) {
        return model.producer_name.clone();
    }
    format!("{} {version}", model.producer_name)
}

/// Makes what follows a regressor a part of it.
fn fold(tail: Tail, outputs: &mut OperatorOutputs) {
    let shift = tail.exp_factor.map_or(0.0, f64::ln);
    for offset in &mut outputs.offsets {
        *offset = tail.factor * *offset + shift;
    }
    outputs.factor *= tail.factor;
    if tail.exp_factor.is_some() {
        outputs.task = Link::Exp.into();
    }
}
