//! All that opens an explainer beside the model, as one JSON object.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use treeshap_io::Scalar;

use super::strict;
use crate::{Data, Error, Explainer, LoadOptions, Model, Name, Result, Rounds, Spec};

/// How to load a model, how to explain it, and against which rows.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Choices {
    /// What the model's file does not say.
    pub model: LoadOptions,
    /// How it is explained.
    pub spec: Spec,
    /// The path of a data file, or a list of rows.
    pub background: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenChoices {
    model: WrittenModel,
    spec: Spec,
    background: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenModel {
    rounds: Option<Value>,
    missing: Option<f64>,
    base_margin: Option<Vec<f64>>,
    label_columns: Option<Vec<Name>>,
    categories: BTreeMap<String, Vec<Scalar>>,
}

impl Choices {
    /// Reads `{"model": {...}, "spec": {...}, "background": ...}`, in which everything is optional.
    /// A key that is unknown or repeated is an error.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let read = || {
            let WrittenChoices { model, spec, background } =
                strict::convert(&strict::parse(json)?)?;
            Ok(Self { model: model.into_options()?, spec, background })
        };
        read().map_err(|error: Error| error.within("the choices"))
    }

    /// The [uncompiled](Explainer::uncompiled) explainer of a model that was loaded as
    /// [`Choices::model`] says.
    pub fn explainer(&self, model: &Model) -> Result<Explainer> {
        let background = match &self.background {
            None => None,
            // A library must leave its program's standard input alone.
            Some(Value::String(path)) if path != "-" => Some(model.open_data(path)?.into()),
            Some(rows @ Value::Array(_)) => Some(Data::Json(rows)),
            Some(_) => return Err(Error::usage("the background must be a path or a list of rows")),
        };
        Explainer::uncompiled(model, &self.spec, background)
    }
}

impl Spec {
    /// Reads it from a JSON object. A key that is unknown or repeated is an error.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        strict::convert(&strict::parse(json)?)
    }
}

impl WrittenModel {
    fn into_options(self) -> Result<LoadOptions> {
        let rounds = match &self.rounds {
            None => Rounds::AsSaved,
            Some(word) if word == "all" => Rounds::All,
            Some(count) => usize::deserialize(count)
                .map(Rounds::First)
                .map_err(|_| Error::usage("model.rounds: expected a whole number or \"all\""))?,
        };
        let mut labels = BTreeMap::new();
        for (feature, listed) in self.categories {
            labels.insert(feature, listed.iter().map(|label| label.0.spelling().into()).collect());
        }
        Ok(LoadOptions {
            rounds,
            missing: self.missing,
            base_margin: self.base_margin,
            label_columns: self.label_columns,
            labels,
        })
    }
}
