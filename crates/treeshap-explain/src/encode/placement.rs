//! LightGBM's lists of labels go, in order, to the columns that were categories in training. Its
//! file does not say which those were, but a table with the same types does.

use treeshap_core::{Categories, Input, Label, Schema};

use super::layout::Layout;
use crate::{Error, Remedy, Result, Series, Table, counted};

/// The inputs that have a list of labels.
pub(crate) fn labelled_inputs(schema: &Schema) -> Vec<Input> {
    let has_labels = |feature: &treeshap_core::Feature| {
        matches!(feature.categories, Some(Categories::Labels { .. }))
    };
    schema.features.iter().filter(|(_, it)| has_labels(it)).map(|(&at, _)| Input(at)).collect()
}

/// All the lists, in order.
fn lists(schema: &Schema) -> Vec<&Vec<Label>> {
    let placed = schema.features.values().filter_map(|feature| match &feature.categories {
        Some(Categories::Labels { labels, .. }) => Some(labels),
        _ => None,
    });
    placed.chain(&schema.unplaced_labels).collect()
}

/// The inputs that a table shows the lists to be for, unless it shows nothing new. `series` are
/// its features.
pub(super) fn shown_by(
    table: &dyn Table,
    series: &[Series<'_>],
    schema: &Schema,
    layout: &Layout,
) -> Result<Option<Vec<Input>>> {
    let mark = table.dialect().mark;
    let holds_labels = |series: &Series<'_>| {
        series.is_category() || series.listed_cells().iter().any(|cell| cell.is_words(mark))
    };
    let shown: Vec<Input> =
        (0..series.len()).filter(|&at| holds_labels(&series[at])).map(Input).collect();
    let lists = lists(schema);
    if shown.len() == lists.len() && shown == labelled_inputs(schema) {
        return Ok(None);
    }
    // A mistyped number is text too, but it is in no list.
    let fits = |(input, list): (&Input, &&Vec<Label>)| {
        let series = &series[input.0];
        let mut spellings = series.listed_cells().iter().filter_map(|cell| cell.spelling());
        series.is_category() || spellings.any(|it| list.iter().any(|label| label.spelling() == it))
    };
    if shown.len() == lists.len() && shown.iter().zip(&lists).all(fits) {
        return Ok(Some(shown));
    }
    let is_numeric = |label: &Label| mark.parse(label.spelling()).is_some_and(|it| !it.is_nan());
    let could_be_codes =
        shown.is_empty() && !schema.unplaced_labels.iter().flatten().any(is_numeric);
    if schema.unplaced_labels.is_empty() || could_be_codes || table.n_rows() == 0 {
        return Ok(None);
    }
    let names: Vec<&String> =
        shown.iter().filter_map(|it| Some(&layout.header.names[layout.features[it.0]?])).collect();
    let cause = format!(
        "the model stores the labels of {} without saying which, and this table shows {}{}, so a \
         number here could be a label or a code",
        counted(lists.len(), "category column"),
        if names.is_empty() { "none" } else { "" },
        crate::words::some_names(&names),
    );
    Err(Error::columns(cause).with_remedy(Remedy::LabelColumns).with_remedy(Remedy::Codes))
}

/// The schema with its lists given to `inputs`.
pub(crate) fn place(schema: &Schema, inputs: &[Input]) -> Schema {
    let mut placed = schema.clone();
    placed.unplaced_labels = lists(schema).into_iter().cloned().collect();
    for input in labelled_inputs(schema) {
        placed.features.entry(input.0).or_default().categories = Some(Categories::Codes);
    }
    placed.place_labels(inputs);
    placed
}
