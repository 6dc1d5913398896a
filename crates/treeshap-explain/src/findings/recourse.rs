//! The nearest change in one feature that flips a decision.

use treeshap_core::Input;

use super::record::serialize_as_records;
use super::{Action, Decided, Decision, Field, InputValue, Kind, Records, Scope, Value, actions};
use crate::explainer::{Chunking, for_each_run};
use crate::{Cases, Data, Explainer, Result};

/// A change in one feature that flips the decision, alone or as part of a plan.
#[derive(Debug, Clone, PartialEq)]
pub struct Flip {
    /// The feature.
    pub input: Input,
    /// Its name.
    pub feature: String,
    /// Its value in the row.
    pub from: InputValue,
    /// Its new value. In recourse that is the nearest that flips the decision; a category or a
    /// missing value has no nearest, and gets the value that moves the response least.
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
    /// The rows and the cutoff.
    pub rows: Decided,
    /// Each row's flips.
    pub flips: Vec<Vec<Flip>>,
    notices: Vec<String>,
}

impl Explainer {
    /// The nearest change in each of some features that flips a decision.
    pub fn recourse<'a>(
        &self,
        data: impl Into<Data<'a>>,
        decision: impl Into<Decision>,
        actions: &[Action],
    ) -> Result<Recourse> {
        let rows = self.rows_to_change(data.into(), decision.into())?;
        let cases = &rows.scope.cases;
        let resolved = actions::resolve(actions, &rows.scope)?;
        let actions: Vec<_> = resolved.iter().map(|it| it.action).collect();
        let search = treeshap_audit::Recourse::new(&cases.model, rows.decision, &actions)?;
        let mut flips = Vec::new();
        for_each_run(cases, Chunking::Whole, cases.n_inputs(), |_, batch| {
            for found in search.find(batch)? {
                flips.push(found.into_iter().map(|flip| Flip::named(flip, &rows.scope)).collect());
            }
            Ok(())
        })?;
        Ok(Recourse { notices: actions::notices(&resolved, &rows.scope), rows, flips })
    }

    /// The rows that a decision is about, ready for a search.
    pub(super) fn rows_to_change(&self, data: Data<'_>, decision: Decision) -> Result<Decided> {
        let mut rows = self.decide(&self.read(data)?, decision)?;
        rows.scope.cases = rows.scope.cases.for_changes()?;
        Ok(rows)
    }
}

impl Flip {
    pub(super) fn named(flip: treeshap_audit::Flip, scope: &Scope) -> Self {
        let value = |value: f64| InputValue::of(&scope.cases, flip.input, value);
        Self {
            input: flip.input,
            feature: scope.legend.inputs[flip.input.0].clone(),
            from: value(flip.from),
            to: value(flip.to),
            response: flip.response,
            range: flip.range,
            categories: flip.categories.iter().copied().map(value).collect(),
        }
    }

    /// The values for which the decision stays flipped, in words. `cases` are the finding's.
    pub fn describe_range(&self, cases: &Cases) -> String {
        let spell = |number: f64| InputValue::Number(number).spell(cases, self.input);
        match self.range {
            Some([f64::NEG_INFINITY, f64::INFINITY]) => "any number".into(),
            Some([f64::NEG_INFINITY, high]) => format!("{} or less", spell(high)),
            Some([low, f64::INFINITY]) => format!("{} or more", spell(low)),
            Some([low, high]) if low == high => format!("only {}", spell(low)),
            Some([low, high]) => format!("{} to {}", spell(low), spell(high)),
            None => self.spell_categories(cases).join(", "),
        }
    }

    pub(super) fn spell_categories(&self, cases: &Cases) -> Vec<String> {
        self.categories.iter().map(|category| category.spell(cases, self.input)).collect()
    }

    /// The fields of a flip, with `responses` between its values and its range.
    pub(super) fn fields(cases: &Cases, responses: &[&str]) -> Vec<Field> {
        let mut fields = vec![Kind::Text.named("feature")];
        fields.extend(["from", "to"].map(|name| InputValue::kind(cases.schema()).named(name)));
        let numbers = responses.iter().chain(&["least", "greatest"]);
        fields.extend(numbers.map(|&name| Kind::Number.named(name)));
        fields.push(Kind::Names.named("categories"));
        fields
    }

    /// The values of those fields. `categories` are its own, spelt.
    pub(super) fn values<'a>(
        &'a self,
        responses: &[f64],
        categories: &'a [String],
    ) -> Vec<Value<'a>> {
        let mut values = vec![Value::Text(&self.feature), (&self.from).into(), (&self.to).into()];
        values.extend(responses.iter().copied().map(Value::Number));
        values.extend([0, 1].map(|end| Value::from(self.range.map(|range| range[end]))));
        values.push(Value::Names(categories.iter().map(String::as_str).collect()));
        values
    }
}

impl Records for Recourse {
    fn fields(&self) -> Vec<Field> {
        let scope = &self.rows.scope;
        scope.fields(Flip::fields(&scope.cases, &["response", "response_now"]))
    }

    fn notices(&self) -> &[String] {
        &self.notices
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        let Decided { scope, responses, .. } = &self.rows;
        for (row, output) in scope.places() {
            for flip in &self.flips[row] {
                let categories = flip.spell_categories(&scope.cases);
                let mut record = scope.record(row, output);
                record.extend(flip.values(&[flip.response, responses[row]], &categories));
                visit(&record);
            }
        }
    }
}

serialize_as_records!(Recourse);
