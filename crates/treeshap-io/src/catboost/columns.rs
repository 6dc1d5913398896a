//! CatBoost's features, which it numbers within their kind, and the labels' hashes that it knows.

use std::collections::HashMap;

use treeshap_core::Combination;

use super::document::{Document, Element, Feature};

pub(super) struct KnownFeatures<'a> {
    pub floats: HashMap<usize, &'a Feature>,
    pub categoricals: HashMap<usize, Categorical>,
}

pub(super) struct Categorical {
    pub column: usize,
    /// In increasing order: those of one-hot splits, and those that a statistic of it alone counts.
    pub hashes: Vec<u32>,
}

impl<'a> KnownFeatures<'a> {
    pub fn new(document: &'a Document) -> Self {
        let features = &document.features_info;
        let floats = features.float_features.iter().map(|it| (it.feature_index, it)).collect();
        let categorical = |feature: &Feature| {
            let hashes = feature.values.iter().map(|hash| hash.cast_unsigned()).collect();
            let column = feature.flat_feature_index;
            (feature.feature_index, Categorical { column, hashes })
        };
        let mut categoricals: HashMap<_, _> =
            features.categorical_features.iter().map(categorical).collect();

        let mut unread: HashMap<_, _> = document.ctr_data.iter().collect();
        for statistic in &features.ctrs {
            for element in &statistic.elements {
                let (&Element::CatFeatureValue { cat_feature_index: index }
                | &Element::CatFeatureExactValue { cat_feature_index: index, .. }) = element
                else {
                    continue;
                };
                let Some(feature) = categoricals.get_mut(&index) else { continue };
                if statistic.elements.len() == 1
                    && let Some(table) = unread.remove(&statistic.identifier)
                {
                    let hashes = table.keys.iter().filter_map(|&key| Combination::hash_of_key(key));
                    feature.hashes.extend(hashes);
                }
            }
        }
        for feature in categoricals.values_mut() {
            feature.hashes.sort_unstable();
            feature.hashes.dedup();
        }
        Self { floats, categoricals }
    }
}
