//! What a program in another language needs to know of an explainer.

use std::collections::BTreeMap;

use serde::Serialize;
use treeshap_core::{Categories, Label};

use crate::{Explainer, write_json};

#[derive(Serialize)]
struct Description<'a> {
    features: &'a [String],
    /// The labels of each feature that has a list of them, in the order of their codes.
    categories: BTreeMap<&'a str, Vec<&'a str>>,
    players: &'a [String],
    n_outputs: usize,
    output_names: Option<&'a [String]>,
    method: &'a str,
    unit: &'a str,
    fingerprint: Option<&'a str>,
    notices: &'a [String],
}

impl Explainer {
    /// Its names, labels, method, fingerprint and notices, as a JSON object.
    pub fn description(&self) -> Vec<u8> {
        let legend = self.legend();
        let schema = self.model().ensemble().schema();
        let mut categories = BTreeMap::new();
        for (input, name) in legend.inputs.iter().enumerate() {
            if let Some(Categories::Labels { labels, .. }) = &schema.feature(input).categories {
                categories.insert(name.as_str(), labels.iter().map(Label::spelling).collect());
            }
        }
        let description = Description {
            features: &legend.inputs,
            categories,
            players: &legend.players,
            n_outputs: legend.outputs.count,
            output_names: legend.outputs.names.as_deref(),
            method: legend.method.name(),
            unit: legend.unit.name(),
            fingerprint: legend.fingerprint.as_deref(),
            notices: self.notices(),
        };
        let mut json = Vec::new();
        write_json(&description, &mut json);
        json
    }
}
