//! Follows the input through the graph, to find the trees and what becomes of their scores.

use std::collections::HashMap;

use treeshap_core::{Precision, Schema, Width};

use super::messages::{DOUBLE, FLOAT, Graph, Operator, Tensor, ValueInfo};
use super::{ML_DOMAIN, USE_THE_ORIGINAL};
use crate::error::excerpt;
use crate::{Error, Result};

const TREES_ALONE: &str = "convert the trees alone, or use the training library's own model file; \
    the exporter (sklearn_export.py) takes a whole scikit-learn pipeline";

/// A graph that is one tree operator, and arithmetic on its scores.
pub(super) struct TreeRoute<'a> {
    pub schema: Schema,
    pub trees: &'a Operator,
    pub tail: Tail,
}

/// What the graph does to the scores: `factor * scores`, and then perhaps `exp_factor * exp(..)`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Tail {
    pub factor: f64,
    pub exp_factor: Option<f64>,
}

impl Tail {
    pub const NONE: Self = Self { factor: 1.0, exp_factor: None };

    /// The same and then a multiplication, unless that leaves no exponential to speak of.
    fn times(self, number: f64) -> Option<Self> {
        match self.exp_factor {
            _ if !number.is_finite() => None,
            None => Some(Self { factor: self.factor * number, ..self }),
            Some(old) if number > 0.0 => Some(Self { exp_factor: Some(old * number), ..self }),
            Some(_) => None,
        }
    }
}

/// What a name in the graph stands for.
#[derive(Clone, Copy)]
enum GraphValue<'a> {
    Input(&'a ValueInfo),
    Constant(&'a Tensor),
    Label,
    Scores(Tail),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum OperatorKind {
    Classifier,
    Regressor,
    Identity,
    ZipMap,
    Cast,
    Mul,
    Div,
    Exp,
}

fn kind(operator: &Operator) -> Result<OperatorKind> {
    Ok(match (operator.domain.as_str(), operator.op_type.as_str()) {
        (ML_DOMAIN, "TreeEnsembleClassifier") => OperatorKind::Classifier,
        (ML_DOMAIN, "TreeEnsembleRegressor" | "TreeEnsemble") => OperatorKind::Regressor,
        (ML_DOMAIN, "ZipMap") => OperatorKind::ZipMap,
        ("" | "ai.onnx", "Identity") => OperatorKind::Identity,
        ("" | "ai.onnx", "Cast") => OperatorKind::Cast,
        ("" | "ai.onnx", "Mul") => OperatorKind::Mul,
        ("" | "ai.onnx", "Div") => OperatorKind::Div,
        ("" | "ai.onnx", "Exp") => OperatorKind::Exp,
        (_, name) => {
            let name = excerpt(name);
            let what = format!("this ONNX graph has the operator {name}, and only trees are read");
            return Err(Error::refused(what, TREES_ALONE));
        }
    })
}

pub(super) fn follow(graph: &Graph) -> Result<TreeRoute<'_>> {
    let kinds = graph.node.iter().map(kind).collect::<Result<Vec<_>>>()?;
    let mut values = HashMap::new();
    values.extend(graph.input.iter().map(|input| (&input.name, GraphValue::Input(input))));
    // Old files list their constants among the inputs too.
    values.extend(
        graph.initializer.iter().map(|tensor| (&tensor.name, GraphValue::Constant(tensor))),
    );

    let mut found = None;
    for (operator, kind) in graph.node.iter().zip(kinds) {
        let arguments = operator.input.iter().map(|name| look_up(&values, name));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        let results = match (kind, &arguments[..]) {
            (OperatorKind::Classifier | OperatorKind::Regressor, _) if found.is_some() => {
                let what = format!("this ONNX graph has a second {}", operator.op_type);
                return Err(Error::refused(what, TREES_ALONE));
            }
            (OperatorKind::Classifier, &[GraphValue::Input(input)]) => {
                found = Some((operator, input));
                vec![GraphValue::Label, GraphValue::Scores(Tail::NONE)]
            }
            (OperatorKind::Regressor, &[GraphValue::Input(input)]) => {
                found = Some((operator, input));
                vec![GraphValue::Scores(Tail::NONE)]
            }
            _ => vec![apply(operator, kind, &arguments).ok_or_else(|| misplaced(operator))?],
        };
        values.extend(operator.output.iter().zip(results));
    }
    let Some((trees, input)) = found else {
        return Err(Error::refused("this ONNX graph has no trees", USE_THE_ORIGINAL));
    };
    Ok(TreeRoute { schema: schema(input)?, trees, tail: tail_of_outputs(graph, &values)? })
}

fn look_up<'a>(values: &HashMap<&String, GraphValue<'a>>, name: &String) -> Result<GraphValue<'a>> {
    values.get(name).copied().ok_or_else(|| {
        Error::damaged("ONNX graph", format!("{} is used before it is defined", excerpt(name)))
    })
}

/// The result of an operator other than the trees, if it is one that can be followed exactly.
fn apply<'a>(
    operator: &Operator,
    kind: OperatorKind,
    arguments: &[GraphValue<'a>],
) -> Option<GraphValue<'a>> {
    use GraphValue::{Constant, Label, Scores};
    let scalar = |tensor: &Tensor| match tensor.numbers().ok()?[..] {
        [number] => Some(number),
        _ => None,
    };
    match (kind, arguments) {
        (OperatorKind::Identity, &[value]) => Some(value),
        (OperatorKind::ZipMap, &[scores @ Scores(_)]) => Some(scores),
        (OperatorKind::Cast, [Label]) => Some(Label),
        (OperatorKind::Cast, &[scores @ Scores(_)]) => {
            let target = i32::try_from(operator.integer("to")?).ok()?;
            matches!(target, FLOAT | DOUBLE).then_some(scores)
        }
        (
            OperatorKind::Mul,
            &([Scores(tail), Constant(factor)] | [Constant(factor), Scores(tail)]),
        ) => tail.times(scalar(factor)?).map(Scores),
        (OperatorKind::Div, &[Scores(tail), Constant(divisor)]) => {
            tail.times(1.0 / scalar(divisor)?).map(Scores)
        }
        (OperatorKind::Exp, &[Scores(tail)]) if tail.exp_factor.is_none() => {
            Some(Scores(Tail { exp_factor: Some(1.0), ..tail }))
        }
        _ => None,
    }
}

fn misplaced(operator: &Operator) -> Error {
    let name = &operator.op_type;
    let what = format!("this ONNX graph uses the operator {name:?} in a way that is not read");
    Error::refused(what, TREES_ALONE)
}

fn tail_of_outputs(graph: &Graph, values: &HashMap<&String, GraphValue<'_>>) -> Result<Tail> {
    let mut tails = Vec::new();
    let mut has_label = false;
    for output in &graph.output {
        match look_up(values, &output.name)? {
            GraphValue::Scores(tail) => tails.push(tail),
            GraphValue::Label => has_label = true,
            GraphValue::Input(_) | GraphValue::Constant(_) => {}
        }
    }
    tails.dedup();
    match tails[..] {
        [tail] => Ok(tail),
        [] if has_label => Ok(Tail::NONE),
        [] => Err(Error::damaged("ONNX graph", "none of its outputs comes from the trees")),
        _ => Err(Error::refused(
            "this ONNX graph gives the trees' scores on several scales",
            "keep only the output to explain",
        )),
    }
}

fn schema(input: &ValueInfo) -> Result<Schema> {
    let refuse = |problem| {
        let what = format!("the ONNX input {} {problem}", excerpt(&input.name));
        Error::refused(what, "convert the model with one input of floats, rows by features")
    };
    let tensor = input.r#type.as_ref().and_then(|it| it.tensor_type.as_ref());
    let tensor = tensor.ok_or_else(|| refuse("is not a tensor"))?;
    let n_features = match tensor.shape.as_ref().map(|shape| &shape.dim[..]) {
        None => 0,
        Some([features] | [_, features]) => features.dim_value,
        Some(_) => return Err(refuse("is not a table")),
    };
    let mut schema = Schema::new(match usize::try_from(n_features) {
        Ok(0) | Err(_) => Width::AtLeast(0),
        Ok(n_features) => Width::Exactly(n_features),
    });
    schema.rules.precision = match tensor.elem_type {
        FLOAT => Precision::F32,
        DOUBLE => Precision::F64,
        _ => return Err(refuse("is neither float nor double")),
    };
    Ok(schema)
}
