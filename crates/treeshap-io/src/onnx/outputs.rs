//! What a tree operator's outputs are, and what they mean.
//!
//! Where onnxruntime and the standard differ this follows onnxruntime, which converters are tested
//! against.

use treeshap_core::{Link, Task, Unit};

use super::USE_THE_ORIGINAL;
use super::forest::OperatorNodes;
use super::messages::Operator;
use crate::arrays::for_each_output;
use crate::error::excerpt;
use crate::{Error, Result};

pub(super) struct OperatorOutputs {
    pub offsets: Vec<f64>,
    /// What the sum of the trees is multiplied by, before the offsets are added.
    pub factor: f64,
    pub task: Task,
    pub notices: Vec<String>,
}

/// An attribute that picks one of several options: by name, or in `TreeEnsemble` by position.
struct OptionAttribute {
    attribute: &'static str,
    options: &'static [&'static str],
    default: &'static str,
}

const AGGREGATE: OptionAttribute = OptionAttribute {
    attribute: "aggregate_function",
    options: &["AVERAGE", "SUM", "MIN", "MAX"],
    default: "SUM",
};
const TRANSFORM: OptionAttribute = OptionAttribute {
    attribute: "post_transform",
    // This is onnxruntime's order. The standard has SOFTMAX before LOGISTIC.
    options: &["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"],
    default: "NONE",
};

impl OptionAttribute {
    fn of(&self, operator: &Operator) -> Result<&'static str> {
        let unknown = |found| operator.fault(self.attribute, format!("{found} is unknown"));
        if operator.op_type == "TreeEnsemble" {
            let Some(number) = operator.integer(self.attribute) else { return Ok(self.default) };
            let option = usize::try_from(number).ok().and_then(|number| self.options.get(number));
            return option.copied().ok_or_else(|| unknown(number.to_string()));
        }
        let Some(name) = operator.string(self.attribute) else { return Ok(self.default) };
        let option = self.options.iter().find(|option| option.as_bytes() == name);
        option.copied().ok_or_else(|| unknown(excerpt(&String::from_utf8_lossy(name))))
    }
}

fn link(operator: &Operator) -> Result<Link> {
    match TRANSFORM.of(operator)? {
        "NONE" => Ok(Link::Identity),
        "LOGISTIC" => Ok(Link::Sigmoid(1.0)),
        "SOFTMAX" => Ok(Link::Softmax(1.0)),
        other => Err(Error::refused(
            format!("this ONNX model has the post_transform {other}, which is not read"),
            "set it to NONE, to explain the scores before it",
        )),
    }
}

fn offsets(operator: &Operator, n_outputs: usize) -> Result<Vec<f64>> {
    let values = operator.numbers("base_values")?;
    match values.len() {
        0 => for_each_output("base_values", &[0.0], n_outputs),
        found if found == n_outputs => Ok(values),
        found => {
            Err(operator
                .fault("base_values", format!("has {found} values for {n_outputs} outputs")))
        }
    }
}

/// For a row whose leaves have no weight for an output, onnxruntime may give other than the sum: it
/// drops a base value, or treats two classes' scores as one.
fn require_weights(forest: &OperatorNodes, output: usize) -> Result<()> {
    if forest.always_weighted.contains(&output) {
        return Ok(());
    }
    let what = format!(
        "a row may reach no weight for output {output} of this ONNX model, and onnxruntime then does \
         not predict the sum of its trees"
    );
    Err(Error::refused(what, "list a weight in every leaf, even if it is zero"))
}

fn require_weights_beside_offsets(forest: &OperatorNodes, offsets: &[f64]) -> Result<()> {
    for (output, &offset) in offsets.iter().enumerate() {
        if offset != 0.0 {
            require_weights(forest, output)?;
        }
    }
    Ok(())
}

pub(super) fn of_regressor(operator: &Operator, forest: &OperatorNodes) -> Result<OperatorOutputs> {
    let n_outputs = operator.integer("n_targets").and_then(|count| usize::try_from(count).ok());
    let n_outputs = n_outputs.ok_or_else(|| operator.fault("n_targets", "should be a count"))?;
    let factor = match AGGREGATE.of(operator)? {
        "SUM" => 1.0,
        "AVERAGE" => 1.0 / forest.roots.len() as f64,
        other => {
            let what =
                format!("this ONNX model takes the {other} of its trees, which is not a sum");
            return Err(Error::refused(what, "use an explainer that takes any function"));
        }
    };
    let mut link = link(operator)?;
    let mut notices = Vec::new();
    if n_outputs == 1 && link != Link::Identity {
        link = Link::Identity;
        notices.push("ignoring post_transform, as onnxruntime does for a single target".into());
    }
    if operator.op_type == "TreeEnsemble" && link != Link::Identity {
        notices.push(
            "reading post_transform as onnxruntime does, where 1 is logistic and 2 is softmax; the \
             ONNX standard has them the other way round"
                .into(),
        );
    }
    let offsets = offsets(operator, n_outputs)?;
    if n_outputs > 1 {
        require_weights_beside_offsets(forest, &offsets)?;
    }
    Ok(OperatorOutputs { offsets, factor, task: link.into(), notices })
}

pub(super) fn of_classifier(
    operator: &Operator,
    forest: &OperatorNodes,
) -> Result<OperatorOutputs> {
    let texts = operator.strings("classlabels_strings");
    let classes: Vec<String> = if texts.is_empty() {
        operator.integers("classlabels_int64s").iter().map(i64::to_string).collect()
    } else {
        texts.iter().map(|text| String::from_utf8_lossy(text).into_owned()).collect()
    };
    if classes.len() < 2 {
        return Err(operator.fault("classlabels", "should list two classes or more"));
    }
    let link = link(operator)?;
    let mut n_outputs = classes.len();
    if n_outputs == 2 {
        n_outputs = outputs_of_two_classes(operator, &link)?;
    }
    let offsets = offsets(operator, n_outputs)?;
    match n_outputs {
        1 => require_weights_beside_offsets(forest, &offsets)?,
        2 => require_weights(forest, 1)?,
        _ => {}
    }

    let mut task = Task::from(link);
    if task.link == Link::Identity {
        // A forest's leaves are shares of the vote; a booster's are of either sign.
        let are_shares = forest.weights.iter().all(|weight| weight.value >= 0.0);
        task.unit = if are_shares { Unit::Probability } else { Unit::Margin };
    }
    if n_outputs > 1 {
        task.output_names = Some(classes);
    } else if classes != ["0", "1"] {
        task.classes = Some(classes);
    }
    Ok(OperatorOutputs { offsets, factor: 1.0, task, notices: Vec::new() })
}

/// Weights that are all for class 0 make one output, which is that of the *second* class.
fn outputs_of_two_classes(operator: &Operator, link: &Link) -> Result<usize> {
    let weighted = operator.integers("class_ids");
    let n_base_values = operator.numbers("base_values")?.len();
    let has_first = weighted.contains(&0);
    let has_second = weighted.contains(&1);
    if has_first && !has_second && n_base_values <= 1 && !link.gives_classes() {
        return Ok(1);
    }
    if has_first && has_second && n_base_values == 0 {
        return Ok(2);
    }
    Err(Error::refused(
        "this two-class ONNX model combines class_ids, base_values and post_transform in a way \
         that onnxruntime does not predict as written",
        USE_THE_ORIGINAL,
    ))
}
