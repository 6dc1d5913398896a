//! Gives all members one schema, that of the raw inputs, and rewrites their splits in it.

use std::collections::{BTreeMap, HashMap};

use treeshap_core::{
    Categories, EnsembleBuilder, Feature, Missing, Schema, Split, Takes, Test, Tree,
};

use super::column::{ColumnId, ColumnTests, MemberColumn};
use super::document::Source;
use super::reading::Reading;
use super::{Member, categories, combinations, numbers};
use crate::{Error, Result};

/// The most labels and cuts that all the splits together may have to go through.
const MOST_WORK: usize = 1 << 29;

/// `schema` is what the exporter says of the raw inputs.
pub(super) fn fold(members: &[Member<'_>], mut schema: Schema) -> Result<Vec<EnsembleBuilder>> {
    let mut by_input: BTreeMap<usize, Vec<MemberColumn<'_>>> = BTreeMap::new();
    for (number, member) in members.iter().enumerate() {
        if member.part.columns.is_none() && schema.names.is_none() {
            let names = member.model.schema().names.clone();
            schema.names = names.filter(|names| names.len() == schema.width.least());
        }
        for column in columns_of(number, member, &schema)? {
            by_input.entry(column.source.input).or_default().push(column);
        }
    }

    let mut readings = HashMap::new();
    for (input, columns) in by_input {
        let mut feature = schema.feature(input).clone();
        let is_listed = feature.categories.is_some();
        let present = categories::read(&mut feature, &columns)
            .or_else(|| if is_listed { None } else { numbers::read(&mut feature, &columns) })
            .ok_or_else(|| disagreement(&schema.name(input)))?;
        for (column, present) in columns.iter().zip(present) {
            feature.missing_marker = feature.missing_marker.or(column.marker());
            let missing = column.of_missing();
            if missing.is_none() {
                feature.missing = Missing::Refused;
            }
            let missing = missing.unwrap_or(f64::NAN);
            readings.insert(column.id, Reading { input, missing, present });
        }
        if feature != Feature::default() {
            schema.features.insert(input, feature);
        }
    }

    let carry_over =
        |(number, member)| combinations::carry_over(number, member, &mut readings, &mut schema);
    let renumbered: Vec<_> = members.iter().enumerate().map(carry_over).collect::<Result<_>>()?;

    let mut work = 0;
    let mut builders = Vec::new();
    for (number, member) in members.iter().enumerate() {
        let rewrite = |split: &Split| {
            if let Some(&feature) = renumbered[number].get(&split.feature) {
                return Ok(Split { feature, ..split.clone() });
            }
            let reading = readings.get_mut(&ColumnId { member: number, feature: split.feature });
            let (split, took) = reading.expect("each tested column has a reading").rewrite(split);
            work += took;
            if work > MOST_WORK { Err(too_many_labels()) } else { Ok(split) }
        };
        builders.push(EnsembleBuilder::with_splits(&member.model, schema.clone(), rewrite)?);
    }
    Ok(builders)
}

/// The columns that have a source, or else those that the member tests or says anything of.
fn columns_of<'a>(
    number: usize,
    member: &'a Member<'_>,
    raw: &Schema,
) -> Result<Vec<MemberColumn<'a>>> {
    let schema = member.model.schema();
    let place = format!("the pipeline's model {number}");
    if !schema.unplaced_labels.is_empty() {
        return Err(Error::refused(
            format!("{place} does not say which columns its category labels are for"),
            "encode those columns in the pipeline, as with an OrdinalEncoder",
        ));
    }
    let sources = member.part.columns.as_deref();
    let n_given = sources.map_or(raw.width.least(), <[_]>::len);
    if !schema.width.admits(n_given) {
        let cause = format!("takes {} columns, but is given {n_given}", schema.width);
        return Err(Error::damaged(place, cause));
    }

    let described = schema.features.keys().copied().chain(0..sources.map_or(0, <[_]>::len));
    let mut tests: BTreeMap<usize, ColumnTests> =
        described.map(|at| (at, ColumnTests::default())).collect();
    let combiners = member.model.columns().iter().filter_map(|column| column.combiner());
    for part in combiners.flat_map(|combiner| combiner.parts()).map(|it| it.part) {
        if let Takes::Above(border) = part.takes {
            tests.entry(part.input.0).or_default().thresholds.push(border);
        }
    }
    let splits = member.model.trees().iter().flat_map(Tree::splits);
    for split in splits.filter(|split| split.feature < schema.width.least()) {
        let tested = tests.entry(split.feature).or_default();
        match &split.test {
            Test::OneOf(set) => tested.codes.extend(set.codes()),
            test => tested.thresholds.extend(test.cuts()),
        }
    }
    let column = |(feature, tested): (usize, ColumnTests)| {
        let itself = || Source { input: feature, ..Source::default() };
        let source = sources.map_or_else(itself, |sources| sources[feature].clone());
        let fault = if source.input < raw.width.least() {
            source.fault(n_labels(raw.feature(source.input)))
        } else {
            Some("its input does not exist")
        };
        match fault {
            Some(fault) => Err(Error::damaged(format!("{place}, column {feature}"), fault)),
            None => {
                let id = ColumnId { member: number, feature };
                Ok(MemberColumn::new(id, member, source, tested))
            }
        }
    };
    tests.into_iter().map(column).collect()
}

fn n_labels(feature: &Feature) -> usize {
    match &feature.categories {
        Some(Categories::Labels { labels, .. }) => labels.len(),
        Some(Categories::Numbers(numbers)) => numbers.len(),
        _ => 0,
    }
}

fn disagreement(input: &str) -> Error {
    Error::refused(
        format!(
            "one part of the model reads {input:?} by labels that it does not list, and another in a different way"
        ),
        "encode that column in the pipeline, as with an OrdinalEncoder",
    )
}

fn too_many_labels() -> Error {
    Error::refused(
        format!("the splits on encoded columns would go through more than {MOST_WORK} labels"),
        "merge rare labels, or explain the model on the encoder's output",
    )
}
