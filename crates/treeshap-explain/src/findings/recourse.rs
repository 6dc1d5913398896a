//! The nearest change in one feature that flips a decision.

use treeshap_audit::{Decision, Direction};
use treeshap_core::{Categories, Input, Name};
use treeshap_plot::{in_unit, spell_input};

use super::record::serialize_as_records;
use super::{Field, Kind, Records, Scope, Value};
use crate::explainer::{Chunking, for_each_run};
use crate::{Data, Error, Explainer, Remedy, Result};

/// A feature that can be changed, and how. A category takes none of the limits.
///
/// Several actions on one feature are put together, and must not contradict each other.
#[derive(Debug, Clone, PartialEq, serde::Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Action {
    /// The feature.
    pub feature: Name,
    /// The least value allowed.
    pub min: Option<f64>,
    /// The greatest value allowed.
    pub max: Option<f64>,
    /// Only multiples of this are allowed; 1 gives whole numbers.
    pub step: Option<f64>,
    /// The way that it may move.
    #[serde(default, with = "super::written::WrittenDirection")]
    pub direction: Direction,
}

impl Action {
    /// A feature that can take any value.
    pub fn free(feature: impl Into<Name>) -> Self {
        Self {
            feature: feature.into(),
            min: None,
            max: None,
            step: None,
            direction: Direction::Either,
        }
    }
}

/// The value of an input.
#[derive(Debug, Clone, PartialEq)]
pub enum InputValue {
    /// A number, or the code of a category without labels. NaN is missing.
    Number(f64),
    /// A label.
    Label(String),
}

/// A change that flips the decision.
#[derive(Debug, Clone, PartialEq)]
pub struct Flip {
    /// The feature.
    pub input: Input,
    /// Its name.
    pub feature: String,
    /// Its value in the row.
    pub from: InputValue,
    /// The nearest value that flips the decision. A category or a missing value has no nearest, and
    /// gets the value that moves the response least.
    pub to: InputValue,
    /// The model's response with exactly that value.
    pub response: f64,
    /// For a number, the least and the greatest allowed value between which the decision stays
    /// flipped. They may be infinite.
    pub range: Option<[f64; 2]>,
    /// For a category, every value that flips the decision.
    pub categories: Vec<InputValue>,
}

/// For each row, a flip for each feature that has one.
#[derive(Debug, Clone)]
pub struct Recourse {
    /// The rows, and the output.
    pub scope: Scope,
    /// The cutoff.
    pub cutoff: f64,
    /// Each row's response as it is.
    pub responses: Vec<f64>,
    /// Each row's flips.
    pub flips: Vec<Vec<Flip>>,
}

impl Explainer {
    /// The nearest change in each of some features that flips the decision `response >= cutoff`.
    /// Without a cutoff it takes the model's own.
    pub fn recourse<'a>(
        &self,
        data: impl Into<Data<'a>>,
        cutoff: impl Into<Option<f64>>,
        actions: &[Action],
    ) -> Result<Recourse> {
        let predictions = self.predict(data)?;
        let mut scope = predictions.scope;
        scope.cases.model = scope.cases.model_with_labels(&scope.cases.model)?;
        let output = scope.output()?;
        let cases = &scope.cases;
        let own_cutoff = || Some(cases.model.task().cutoffs.as_ref()?[output]);
        let cutoff = cutoff.into().or_else(own_cutoff).ok_or_else(|| {
            Error::usage("the model has no cutoff of its own").with_remedy(Remedy::Cutoff)
        })?;
        let decision = Decision::new(&cases.model, output, cutoff)?;
        let search =
            treeshap_audit::Recourse::new(&cases.model, decision, &resolve(actions, &scope)?)?;
        let mut flips = Vec::new();
        for_each_run(cases, Chunking::Whole, cases.n_inputs(), |_, batch| {
            for found in search.find(batch)? {
                flips.push(found.into_iter().map(|flip| name_flip(flip, &scope)).collect());
            }
            Ok(())
        })?;
        Ok(Recourse {
            cutoff,
            responses: predictions.responses.column(output).to_vec(),
            flips,
            scope,
        })
    }
}

/// One action for each input, in the order in which they are first named.
fn resolve(actions: &[Action], scope: &Scope) -> Result<Vec<treeshap_audit::Action>> {
    let mut resolved: Vec<treeshap_audit::Action> = Vec::new();
    for action in actions {
        let input = scope.legend.find_input(&action.feature)?;
        let at = resolved.iter().position(|known| known.input == input).unwrap_or_else(|| {
            resolved.push(treeshap_audit::Action::free(input));
            resolved.len() - 1
        });
        let known = &mut resolved[at];
        let mut is_repeated = false;
        for (known, limit) in [
            (&mut known.min, action.min),
            (&mut known.max, action.max),
            (&mut known.step, action.step),
        ] {
            is_repeated |= known.is_some() && limit.is_some();
            *known = known.or(limit);
        }
        if action.direction != Direction::Either {
            is_repeated |=
                std::mem::replace(&mut known.direction, action.direction) != Direction::Either;
        }
        if is_repeated {
            let name = &scope.legend.inputs[input.0];
            return Err(Error::usage(format!(
                "a limit repeats or contradicts what is said of {name:?}"
            )));
        }
    }
    Ok(resolved)
}

fn name_flip(flip: treeshap_audit::Flip, scope: &Scope) -> Flip {
    let value = |value: f64| match scope.cases.label(flip.input, value) {
        Some(label) => InputValue::Label(label.into()),
        None => InputValue::Number(value),
    };
    Flip {
        input: flip.input,
        feature: scope.legend.inputs[flip.input.0].clone(),
        from: value(flip.from),
        to: value(flip.to),
        response: flip.response,
        range: flip.range,
        categories: flip.categories.iter().copied().map(value).collect(),
    }
}

impl Recourse {
    /// Such as `41.6%, at or above the cutoff of 30.0%`.
    pub fn describe_decision(&self, row: usize) -> String {
        let unit = self.scope.legend.response_unit;
        let side = if self.responses[row] >= self.cutoff { "at or above" } else { "below" };
        format!(
            "{}, {side} the cutoff of {}",
            in_unit(unit, self.responses[row]),
            in_unit(unit, self.cutoff)
        )
    }

    /// A value of a flip's feature in full, so that predicting it gives the flip's response.
    pub fn spell(&self, flip: &Flip, value: &InputValue) -> String {
        match value {
            InputValue::Label(label) => label.clone(),
            InputValue::Number(number) => {
                spell_input(self.scope.cases.model.schema(), flip.input, *number)
            }
        }
    }

    /// The values for which the decision stays flipped, in words.
    pub fn describe_range(&self, flip: &Flip) -> String {
        let spell = |number: f64| self.spell(flip, &InputValue::Number(number));
        match flip.range {
            Some([f64::NEG_INFINITY, f64::INFINITY]) => "any number".into(),
            Some([f64::NEG_INFINITY, high]) => format!("{} or less", spell(high)),
            Some([low, f64::INFINITY]) => format!("{} or more", spell(low)),
            Some([low, high]) if low == high => format!("only {}", spell(low)),
            Some([low, high]) => format!("{} to {}", spell(low), spell(high)),
            None => {
                flip.categories.iter().map(|it| self.spell(flip, it)).collect::<Vec<_>>().join(", ")
            }
        }
    }
}

impl<'a> From<&'a InputValue> for Value<'a> {
    fn from(value: &'a InputValue) -> Self {
        match value {
            InputValue::Number(number) if number.is_nan() => Self::Null,
            InputValue::Number(number) => Self::Number(*number),
            InputValue::Label(label) => Self::Text(label),
        }
    }
}

impl Records for Recourse {
    fn fields(&self) -> Vec<Field> {
        let has_labels = self.scope.cases.model.schema().features.values().any(|feature| {
            matches!(
                feature.categories,
                Some(Categories::Labels { .. } | Categories::Hashes { .. })
            )
        });
        let value = if has_labels { Kind::Text } else { Kind::Number };
        let mut own =
            vec![Kind::Text.named("feature"), value.clone().named("from"), value.named("to")];
        own.extend(
            ["response", "response_now", "least", "greatest"].map(|name| Kind::Number.named(name)),
        );
        own.push(Kind::Names.named("categories"));
        self.scope.fields(own)
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        for (row, output) in self.scope.places() {
            for flip in &self.flips[row] {
                let categories: Vec<String> =
                    flip.categories.iter().map(|it| self.spell(flip, it)).collect();
                let mut record = self.scope.record(row, output);
                record.extend([Value::Text(&flip.feature), (&flip.from).into(), (&flip.to).into()]);
                record.extend([flip.response, self.responses[row]].map(Value::Number));
                record.extend([0, 1].map(|end| Value::from(flip.range.map(|range| range[end]))));
                record.push(Value::Names(categories.iter().map(String::as_str).collect()));
                visit(&record);
            }
        }
    }
}

serialize_as_records!(Recourse);
