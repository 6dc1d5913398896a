//! The values that a categorical feature can take.

use std::collections::BTreeSet;

use treeshap_core::{Categories, Codebook, Ensemble, Label, Test, Tree};

/// Whether a feature's values are categories, and not plain numbers.
pub(crate) fn has_any(model: &Ensemble, feature: usize) -> bool {
    let is_listed =
        !matches!(model.schema().feature(feature).categories, None | Some(Categories::Codes));
    is_listed || model.is_categorical(feature)
}

/// The input value of each category that the model can name; none for a plain number.
pub(crate) fn of(model: &Ensemble, feature: usize) -> Option<Vec<f64>> {
    Some(match &model.schema().feature(feature).categories {
        Some(Categories::Labels { labels, .. }) => {
            // Where a library made a category of the absence of a value, nobody can choose it.
            let codes = (0..labels.len()).filter(|&code| labels[code] != Label::Null);
            codes.map(|code| code as f64).collect()
        }
        Some(Categories::Numbers(numbers)) => numbers.clone(),
        Some(Categories::Hashes { labels, .. }) => {
            let codebook = Codebook::new(model.schema().feature(feature));
            let seen = model.schema().feature(feature).seen_labels.values();
            let names: BTreeSet<&String> = seen.chain(labels).collect();
            let cells = names.into_iter().filter_map(|label| codebook.text(label).ok());
            let values = cells.map(|cell| cell.value);
            values.filter(|&value| model.schema().label(feature, value).is_some()).collect()
        }
        Some(Categories::Codes) | None if model.is_categorical(feature) => codes(model, feature),
        Some(Categories::Codes) | None => return None,
    })
}

/// The codes that splits test. The others all act alike, so the least of them stands for them all.
fn codes(model: &Ensemble, feature: usize) -> Vec<f64> {
    let mut codes = BTreeSet::new();
    for split in
        model.trees().iter().flat_map(Tree::splits).filter(|split| split.feature == feature)
    {
        if let Test::OneOf(set) = &split.test {
            codes.extend(set.codes());
        }
    }
    codes.extend((0..=u32::MAX).find(|code| !codes.contains(code)));
    codes.into_iter().map(f64::from).collect()
}
