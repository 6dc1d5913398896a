//! Turns a split on a target statistic into a set of categories.
//!
//! A statistic is a plain function of a key, so a split on it sends some keys one way, and all
//! others, seen or not, the other. The key of one feature is as good as its label. Any other is a
//! category of a [`Combination`].

use std::collections::HashMap;

use treeshap_core::{CategorySet, Combination, Input, Part, Side, Split, Takes, Test};

use super::columns::KnownFeatures;
use super::document::{Counts, Document, Element, NanTreatment, Statistic, StatisticKind};
use crate::{Error, Result};

/// The most counts that all the different splits together may have to go through.
const MOST_WORK: usize = 1 << 31;

pub(super) struct Statistics<'a> {
    each: Vec<ResolvedStatistic<'a>>,
    /// The number of splits on floats and one-hot values, which come first.
    n_plain_splits: usize,
    /// Each further split's statistic and border.
    borders: Vec<(usize, f32)>,
    /// The splits so far, by their place among `borders`.
    sets: HashMap<usize, PartingCodes>,
    work: usize,
}

/// The codes that go the other way than an unseen key at a border.
struct PartingCodes {
    set: CategorySet,
    are_above: bool,
}

struct ResolvedStatistic<'a> {
    statistic: &'a Statistic,
    table: &'a Counts,
    /// The input or combination that splits test.
    feature: usize,
    /// For an input, the hash of each code. A combination's codes are the table's records.
    hashes: Option<&'a [u32]>,
}

impl<'a> Statistics<'a> {
    /// Also gives the combinations, which are numbered from `n_inputs`.
    pub fn new(
        document: &'a Document,
        columns: &'a KnownFeatures<'_>,
        n_inputs: usize,
    ) -> Result<(Self, Vec<Combination>)> {
        let features = &document.features_info;
        let mut combinations = Combinations::default();
        let mut each = Vec::new();
        let mut borders = Vec::new();
        for (number, statistic) in features.ctrs.iter().enumerate() {
            let fault = |cause| Error::damaged(format!("target statistic {number}"), cause);
            let table = document.ctr_data.get(&statistic.identifier);
            let table = table.ok_or_else(|| fault("it has no table of counts"))?;
            if !fits(statistic, table) {
                return Err(fault("its table has other counts than its type needs"));
            }
            let parts = statistic.elements.iter().map(|element| part(columns, element));
            let parts = parts.collect::<Option<Vec<_>>>();
            let parts = parts.ok_or_else(|| fault("it reads a feature that is not listed"))?;
            let (feature, hashes) = match statistic.elements[..] {
                [Element::CatFeatureValue { cat_feature_index }] => {
                    let feature = &columns.categoricals[&cat_feature_index];
                    (feature.column, Some(&feature.hashes[..]))
                }
                _ => (n_inputs + combinations.number(statistic, parts, table), None),
            };
            borders.extend(statistic.borders.iter().flatten().map(|it| (number, it.get() as f32)));
            each.push(ResolvedStatistic { statistic, table, feature, hashes });
        }
        let n_borders = features.float_features.iter().flat_map(|it| &it.borders).map(Vec::len);
        let n_values = features.categorical_features.iter().map(|it| it.values.len());
        let n_plain_splits = n_borders.chain(n_values).sum();
        let statistics = Self { each, n_plain_splits, borders, sets: HashMap::new(), work: 0 };
        Ok((statistics, combinations.all))
    }

    /// `children` are where the test fails and where it holds. `None` if there is no such split.
    pub fn split(
        &mut self,
        index: Option<usize>,
        children: [usize; 2],
    ) -> Result<Option<Split>, String> {
        let place = index.and_then(|index| index.checked_sub(self.n_plain_splits));
        let Some(place) = place.filter(|&place| place < self.borders.len()) else {
            return Ok(None);
        };
        let (number, border) = self.borders[place];
        let resolved = &self.each[number];
        if !self.sets.contains_key(&place) {
            self.work += resolved.table.counts.len();
            if self.work > MOST_WORK {
                return Err(format!(
                    "the splits on target statistics go through more than {MOST_WORK} counts"
                ));
            }
        }
        let PartingCodes { set, are_above } =
            self.sets.entry(place).or_insert_with(|| resolved.set(border));
        let [fails, passes] = children;
        let children = if *are_above { [passes, fails] } else { [fails, passes] };
        let test = Test::OneOf(set.clone());
        Ok(Some(Split { feature: resolved.feature, test, missing: Side::Right, children }))
    }
}

/// The combinations so far. Tables with the same parts and keys share one.
#[derive(Default)]
struct Combinations<'a> {
    all: Vec<Combination>,
    by_table: HashMap<&'a str, usize>,
    /// By the parts' inputs, and the keys.
    by_keys: HashMap<(Vec<Input>, &'a [u64]), usize>,
}

impl<'a> Combinations<'a> {
    fn number(&mut self, statistic: &'a Statistic, parts: Vec<Part>, table: &'a Counts) -> usize {
        let inputs = parts.iter().map(|part| part.input).collect();
        let by_keys = || self.by_keys.get(&(Vec::clone(&inputs), &table.keys[..]));
        let known = self.by_table.get(&statistic.identifier[..]).or_else(by_keys).copied();
        let number = known.filter(|&it| self.all[it].parts == parts).unwrap_or(self.all.len());
        if number == self.all.len() {
            let keys = known.map_or_else(|| table.keys[..].into(), |it| self.all[it].keys.clone());
            self.all.push(Combination { parts, keys });
            self.by_keys.insert((inputs, &table.keys), number);
        }
        self.by_table.insert(&statistic.identifier, number);
        number
    }
}

fn part(columns: &KnownFeatures<'_>, element: &Element) -> Option<Part> {
    let of_label = |index, takes| {
        Some(Part { input: Input(columns.categoricals.get(index)?.column), takes, missing: 0 })
    };
    match element {
        Element::CatFeatureValue { cat_feature_index } => of_label(cat_feature_index, Takes::Label),
        Element::CatFeatureExactValue { cat_feature_index, value } => {
            of_label(cat_feature_index, Takes::Is(value.cast_unsigned()))
        }
        Element::FloatFeature { float_feature_index, border } => {
            let feature = columns.floats.get(float_feature_index)?;
            Some(Part {
                input: Input(feature.flat_feature_index),
                // No single lies between the two, and JSON cannot hold an infinity.
                takes: Takes::Above(border.get().max(f64::MIN)),
                missing: (feature.nan_value_treatment == Some(NanTreatment::High)).into(),
            })
        }
    }
}

/// Whether the table has the counts that the statistic's type reads.
fn fits(statistic: &Statistic, table: &Counts) -> bool {
    use StatisticKind::*;
    table.counts.len().checked_div(table.keys.len()).is_none_or(|n_counts| {
        match statistic.ctr_type {
            Borders | Buckets => statistic.target_border_idx < n_counts,
            BinarizedTargetMeanValue | FloatTargetMeanValue => n_counts == 2,
            Counter | FeatureFreq => n_counts == 1,
        }
    })
}

impl ResolvedStatistic<'_> {
    fn set(&self, border: f32) -> PartingCodes {
        let is_unseen_above = self.value(None) > border;
        let Counts { keys, counts, .. } = self.table;
        let records = counts.chunks((counts.len() / keys.len().max(1)).max(1));
        let parting = records
            .enumerate()
            .filter(|&(_, it)| (self.value(Some(it)) > border) != is_unseen_above);
        let code = |(record, _): (usize, &[f64])| match self.hashes {
            Some(hashes) => hashes.binary_search(&Combination::hash_of_key(keys[record])?).ok(),
            None => Some(record),
        };
        let set = parting.filter_map(code).map(|code| code as u32).collect();
        PartingCodes { set, are_above: !is_unseen_above }
    }

    /// Every step is in single precision: borders lie a hair under values that do occur.
    fn value(&self, counts: Option<&[f64]>) -> f32 {
        use StatisticKind::*;
        let Statistic { ctr_type, target_border_idx: class, .. } = *self.statistic;
        let (good, total) = match (ctr_type, counts) {
            (Counter | FeatureFreq, _) => (counts.map_or(0.0, |it| it[0]), self.table.denominator),
            (_, None) => (0.0, 0.0),
            (Borders, Some(counts)) => (counts[class + 1..].iter().sum(), counts.iter().sum()),
            (Buckets, Some(counts)) => (counts[class], counts.iter().sum()),
            (_, Some(counts)) => (counts[0], counts[1]),
        };
        let Statistic { prior_numerator, prior_denominator, shift, scale, .. } = self.statistic;
        let numerator = good as f32 + prior_numerator.0;
        let denominator = total as f32 + prior_denominator.0;
        (numerator / denominator + shift.0) * scale.0
    }
}
