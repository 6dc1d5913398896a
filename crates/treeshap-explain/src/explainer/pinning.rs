//! Writes an explainer's choices down.

use std::path::Path;

use treeshap_core::{Ensemble, Schema, Width};

use super::Explainer;
use crate::peers::{Peers, StoredTable};
use crate::pin::Content;
use crate::{Destination, Error, Pin, Remedy, Result};

impl Explainer {
    /// The model and every choice as one file. A model without feature names takes the explainer's,
    /// and from then on finds columns by name. `note` takes the place of [`Spec::note`](crate::Spec::note).
    pub fn pin(&self, note: Option<&str>) -> Result<Pin> {
        if self.spec.paired {
            return Err(Error::usage(
                "paired references come with the rows, so they cannot be pinned; a matched background can",
            ));
        }
        let mut background = None;
        if let Some(peers) = &self.peers {
            let sorted = Peers { against: peers.against.sorted()?, ..peers.clone() };
            background = Some(StoredTable::new(&sorted, &self.spec));
        }
        let legend = &self.legend;
        Pin::new(&self.named_model()?, |model| Content {
            note: note.map(String::from).or(self.spec.note.clone()),
            classes: self.model.classes.as_deref().map(<[_]>::to_vec),
            method: legend.method.name().into(),
            scale: legend.scale,
            groups: legend.groups().map(|(name, members)| (name.clone(), members)).collect(),
            switching: self.recipe.rule().switching().iter().map(|input| input.0).collect(),
            codes: self
                .codes
                .iter()
                .map(|(&it, code)| (legend.name(it).into(), code.clone()))
                .collect(),
            never: self.never.iter().map(|&player| legend.name(player).into()).collect(),
            offsets: self.spec.columns.offsets.clone(),
            background,
            model,
        })
    }

    /// Writes [`Explainer::pin`] to a file, but never over the model's or the background's.
    pub fn save_pin(&self, path: impl AsRef<Path>, note: Option<&str>) -> Result<Pin> {
        let destination = Destination::new(Some(path.as_ref()), &self.files())?;
        let pin = self.pin(note)?;
        destination.write_all(pin.bytes())?;
        Ok(pin)
    }

    /// The model with the explainer's names, and with all that tables have taught of its labels.
    fn named_model(&self) -> Result<Ensemble> {
        let model = self.encoder.taught_model();
        let schema = model.schema();
        if !schema.unplaced_labels.is_empty() && self.peers.is_none() {
            let cause = "the model does not say which columns its category labels are for";
            return Err(Error::choice(cause)
                .with_remedy(Remedy::LabelColumns)
                .with_remedy(Remedy::Background));
        }
        let names = &self.legend.inputs;
        let width = Width::Exactly(names.len());
        let has_own_names = names.iter().enumerate().all(|(at, name)| schema.name(at) == **name);
        // Choices that name an input need the model to have it.
        let names_inputs =
            self.legend.has_groups() || (self.peers.is_none() && names.len() > model.n_features());
        if has_own_names && (!names_inputs || schema.width == width) {
            return Ok(model.clone());
        }
        if schema.names.is_some() {
            return Err(Error::choice(
                "a pinned model keeps its own feature names, so it cannot be given others",
            ));
        }
        let names = (!has_own_names).then(|| names.clone());
        Ok(model.with_schema(Schema { width, names, ..schema.clone() })?)
    }
}
