//! Checks what a model says of its features and of its outputs.

use std::collections::HashSet;

use super::{EnsembleBuilder, MAX_FEATURES, MAX_OUTPUTS};
use crate::{Categories, ModelError};

impl EnsembleBuilder {
    pub(super) fn check_features(&self) -> Result<(), ModelError> {
        let n_features = self.schema.width.least();
        if n_features.saturating_add(self.schema.combinations.len()) > MAX_FEATURES {
            return Err(ModelError::FeatureCount(n_features));
        }
        if let Some(names) = &self.schema.names {
            check_name_count("feature", names, n_features)?;
            let mut seen = HashSet::with_capacity(names.len());
            if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
                return Err(ModelError::DuplicateName(name.clone()));
            }
        }
        let described = self.schema.features.range(n_features..).map(|(feature, _)| feature);
        let n_testable = n_features + self.schema.combinations.len();
        let tested = self.used.keys().filter(|&&feature| feature >= n_testable).min();
        if let Some(&feature) = described.chain(tested).next() {
            return Err(ModelError::FeatureOutOfRange { feature, n_features });
        }
        for (&feature, description) in &self.schema.features {
            let sorted = match &description.categories {
                Some(Categories::Numbers(numbers)) => {
                    numbers.is_sorted_by(|a, b| a < b) && numbers.iter().all(|x| x.is_finite())
                }
                Some(Categories::Hashes { hashes, .. }) => hashes.is_sorted_by(|a, b| a < b),
                _ => true,
            };
            if !sorted {
                return Err(ModelError::UnsortedCategories(feature));
            }
            if description.refused.as_ref().is_some_and(|numbers| !numbers.is_sound()) {
                return Err(ModelError::UnsortedCuts(feature));
            }
        }
        Ok(())
    }

    pub(super) fn check_outputs(&self) -> Result<(), ModelError> {
        let n_outputs = self.offsets.len();
        if !(1..=MAX_OUTPUTS).contains(&n_outputs) {
            return Err(ModelError::OutputCount(n_outputs));
        }
        if let Some(output) = self.offsets.iter().position(|offset| !offset.is_finite()) {
            return Err(ModelError::Offset { output, value: self.offsets[output] });
        }
        if !self.task.link.suits(n_outputs) {
            return Err(ModelError::Link { link: self.task.link.clone(), n_outputs });
        }
        let n_outputs = self.n_responses();
        if let Some(cutoffs) = &self.task.cutoffs
            && (cutoffs.len() != n_outputs || cutoffs.iter().any(|cutoff| !cutoff.is_finite()))
        {
            return Err(ModelError::Cutoffs { n_outputs });
        }
        if let Some(names) = &self.task.output_names {
            check_name_count("output", names, n_outputs)?;
        }
        if let Some(classes) = &self.task.classes {
            check_name_count("class", classes, n_outputs.max(2))?;
        }
        Ok(())
    }
}

fn check_name_count(
    what: &'static str,
    names: &[String],
    expected: usize,
) -> Result<(), ModelError> {
    let found = names.len();
    if found == expected { Ok(()) } else { Err(ModelError::NameCount { what, expected, found }) }
}
