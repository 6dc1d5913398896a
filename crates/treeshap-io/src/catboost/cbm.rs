//! CatBoost's binary format, read into the same document as its JSON.
//!
//! ```text
//!   "CBM1" | size, the core | count | size, a table of counts | size, a table of counts ...
//! ```
//!
//! The core and each table are FlatBuffers, whose fields go by the numbers of their slots.

use serde::de::IgnoredAny;

use super::document::*;
use super::flat::{FlatTable, Number, packed};
use crate::encoding::{OneOrMany, Real, Single, json};
use crate::{Error, Result};

pub(crate) const MAGIC: &[u8] = b"CBM1";
/// The most splits on a path of a non-symmetric tree, as in the JSON.
const MOST_DEPTH: usize = 120;

/// Where the table of a feature keeps its fields.
#[derive(Clone, Copy)]
struct FeatureSlots {
    index: usize,
    column: usize,
    name: usize,
}

const FLOAT_FEATURE: FeatureSlots = FeatureSlots { index: 1, column: 2, name: 4 };
const CATEGORICAL_FEATURE: FeatureSlots = FeatureSlots { index: 0, column: 1, name: 2 };

/// The fields that a statistic and its table of counts both have.
struct Identity {
    /// What ties the two together.
    identifier: String,
    kind: StatisticKind,
    elements: Vec<Element>,
}

fn damaged(part: &str) -> Error {
    Error::damaged(
        format!("the .cbm file's {part}"),
        "a size or an offset there does not fit, or the file is cut short",
    )
}

/// Fields may point to one vector many times over, so what is copied out of a file is counted.
struct Copier {
    room: usize,
}

pub(super) fn read(bytes: &[u8]) -> Result<Document> {
    let mut copier = Copier { room: bytes.len().saturating_mul(4) };
    let mut rest = &bytes[MAGIC.len()..];
    let core = next_buffer(&mut rest).ok_or_else(|| damaged("core"))?;
    let trees = core.table(1).ok_or_else(|| damaged("trees"))?;
    let features_info = copier.features(trees).ok_or_else(|| damaged("features"))?;
    let mut document = Document {
        model_info: model_info(core)?,
        oblivious_trees: None,
        trees: None,
        scale_and_bias: Some(scale_and_bias(trees).ok_or_else(|| damaged("bias"))?),
        ctr_data: Default::default(),
        features_info,
    };
    // Splits on text are numbered differently, and such a model is refused anyway.
    if document.features_info.text_features.is_empty() {
        let arrays =
            TreeArrays::new(trees, &document.features_info).ok_or_else(|| damaged("trees"))?;
        if arrays.steps.is_empty() {
            let trees = arrays.oblivious(&mut copier).ok_or_else(|| damaged("trees"))?;
            document.oblivious_trees = Some(trees);
        } else {
            let trees = arrays.non_symmetric(&mut copier).ok_or_else(|| damaged("trees"))?;
            document.trees = Some(trees);
        }
    }
    if !document.features_info.ctrs.is_empty() {
        let n_tables = u32::read(rest, 0).ok_or_else(|| damaged("tables of counts"))?;
        rest = &rest[u32::SIZE..];
        for number in 0..n_tables {
            let table = next_buffer(&mut rest).and_then(|table| copier.counts(table));
            let (identifier, counts) =
                table.ok_or_else(|| damaged(&format!("table of counts {number}")))?;
            document.ctr_data.insert(identifier, counts);
        }
    }
    Ok(document)
}

fn next_buffer<'a>(rest: &mut &'a [u8]) -> Option<FlatTable<'a>> {
    let (start, size) = match u32::read(rest, 0)? {
        u32::MAX => (u32::SIZE + u64::SIZE, usize::try_from(u64::read(rest, u32::SIZE)?).ok()?),
        size => (u32::SIZE, size as usize),
    };
    let (buffer, after) = rest.get(start..)?.split_at_checked(size)?;
    *rest = after;
    FlatTable::root(buffer)
}

fn model_info(core: FlatTable<'_>) -> Result<ModelInfo> {
    let entries = core.tables(2).ok_or_else(|| damaged("settings"))?;
    let value = |key: &str| entries.iter().find(|it| it.bytes(0) == Some(key.as_bytes()))?.bytes(1);
    let version = value("catboost_version_info").unwrap_or_default();
    Ok(ModelInfo {
        catboost_version_info: String::from_utf8_lossy(version).into(),
        params: json::parse("params", value("params").unwrap_or(b"null"))?,
        class_params: json::parse("class_params", value("class_params").unwrap_or(b"null"))?,
    })
}

fn scale_and_bias(trees: FlatTable<'_>) -> Option<(f64, OneOrMany)> {
    let mut biases = trees.numbers(16)?;
    if biases.is_empty() {
        biases.push(trees.number(15, 0.0)?);
    }
    Some((trees.number(14, 1.0)?, OneOrMany(biases)))
}

fn index(number: i32) -> Option<usize> {
    number.try_into().ok()
}

impl Copier {
    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.room = self.room.checked_sub(bytes)?;
        Some(())
    }

    fn numbers<T: Number>(&mut self, table: FlatTable<'_>, slot: usize) -> Option<Vec<T>> {
        let numbers = table.numbers(slot)?;
        self.spend(numbers.len() * T::SIZE)?;
        Some(numbers)
    }

    fn borders(&mut self, table: FlatTable<'_>, slot: usize) -> Option<Vec<Single>> {
        Some(self.numbers::<f32>(table, slot)?.into_iter().map(Single).collect())
    }

    fn feature(&mut self, table: FlatTable<'_>, slots: FeatureSlots) -> Option<Feature> {
        self.spend(table.bytes(slots.name)?.len())?;
        Some(Feature {
            feature_index: index(table.number(slots.index, -1)?)?,
            flat_feature_index: index(table.number(slots.column, -1)?)?,
            feature_id: table.text(slots.name)?.into(),
            nan_value_treatment: None,
            borders: None,
            values: Vec::new(),
        })
    }

    fn features(&mut self, trees: FlatTable<'_>) -> Option<FeaturesInfo> {
        use NanTreatment::*;
        let mut info = FeaturesInfo::default();
        for table in trees.tables(5)? {
            let treatment = [Unspecified, Low, High].get(usize::from(table.number(5, 0_u8)?))?;
            info.float_features.push(Feature {
                nan_value_treatment: Some(*treatment),
                borders: Some(self.borders(table, 3)?),
                ..self.feature(table, FLOAT_FEATURE)?
            });
        }
        for table in trees.tables(4)? {
            info.categorical_features.push(self.feature(table, CATEGORICAL_FEATURE)?);
        }
        for table in trees.tables(6)? {
            let own = index(table.number(0, -1)?)?;
            let place = info.categorical_features.binary_search_by_key(&own, |it| it.feature_index);
            info.categorical_features[place.ok()?].values = self.numbers(table, 1)?;
        }
        for table in trees.tables(7)? {
            info.ctrs.push(self.statistic(table)?);
        }
        info.text_features = trees.tables(13)?.iter().map(|_| IgnoredAny).collect();
        Some(info)
    }

    fn statistic(&mut self, feature: FlatTable<'_>) -> Option<Statistic> {
        let table = feature.table(0)?;
        let Identity { identifier, kind: ctr_type, elements } = self.identity(table.table(0)?)?;
        let single = |slot, default: f32| table.number(slot, default).map(Single);
        Some(Statistic {
            identifier,
            elements,
            ctr_type,
            borders: Some(self.borders(feature, 1)?),
            target_border_idx: index(table.number(1, 0)?)?,
            prior_numerator: single(2, 0.0)?,
            prior_denominator: single(3, 1.0)?,
            shift: single(4, 0.0)?,
            scale: single(5, 1.0)?,
        })
    }

    fn identity(&mut self, table: FlatTable<'_>) -> Option<Identity> {
        use StatisticKind::*;
        let kinds = [
            Borders,
            Buckets,
            BinarizedTargetMeanValue,
            FloatTargetMeanValue,
            Counter,
            FeatureFreq,
        ];
        let kind = *kinds.get(usize::from(table.number(1, 0_u8)?))?;
        let parts = table.table(0)?;
        let mut elements = Vec::new();
        for feature in self.numbers(parts, 0)? {
            elements.push(Element::CatFeatureValue { cat_feature_index: index(feature)? });
        }
        for (feature, border) in self.numbers::<(i32, f32)>(parts, 1)? {
            elements.push(Element::FloatFeature {
                float_feature_index: index(feature)?,
                border: Single(border),
            });
        }
        for (feature, value) in self.numbers(parts, 2)? {
            elements
                .push(Element::CatFeatureExactValue { cat_feature_index: index(feature)?, value });
        }
        let identifier = format!("{kind:?} {} {elements:?}", table.number(2, 0_i32)?);
        Some(Identity { identifier, kind, elements })
    }

    fn counts(&mut self, table: FlatTable<'_>) -> Option<(String, Counts)> {
        use StatisticKind::*;
        let Identity { identifier, kind, .. } = self.identity(table.table(0)?)?;
        let n_counts = match kind {
            Borders | Buckets => index(table.number(4, 0)?).filter(|&n_classes| n_classes > 0)?,
            BinarizedTargetMeanValue | FloatTargetMeanValue => 2,
            Counter | FeatureFreq => 1,
        };
        let starts_with_sum = matches!(kind, BinarizedTargetMeanValue | FloatTargetMeanValue);
        let mut found = Counts { denominator: table.number(3, 0_i32)?.into(), ..Counts::default() };
        let mut slots: Vec<(u64, u32)> =
            packed(table.bytes(1)?).filter(|&(key, _)| key != EMPTY_KEY).collect();
        // In this order, tables with the same parts have the same list of keys.
        slots.sort_unstable();
        let record_size = n_counts.checked_mul(i32::SIZE)?;
        for (key, number) in slots {
            self.spend(record_size)?;
            let record = table.bytes(2)?.chunks_exact(record_size).nth(number as usize)?;
            let first = found.counts.len();
            found.keys.push(key);
            found.counts.extend(packed::<i32>(record).map(f64::from));
            if starts_with_sum {
                found.counts[first] = f32::read(record, 0)?.into();
            }
        }
        Some((identifier, found))
    }
}

/// The arrays that hold all the trees.
struct TreeArrays {
    n_outputs: usize,
    /// Every split on a float or a one-hot value. Those on statistics are numbered after them.
    plain_splits: Vec<Split>,
    splits: Vec<i32>,
    sizes: Vec<i32>,
    starts: Vec<i32>,
    values: Vec<f64>,
    weights: Vec<f64>,
    /// For each node of non-symmetric trees, how far on its two children are.
    steps: Vec<(u16, u16)>,
    /// For each such node, where its leaf's values start.
    leaves: Vec<u32>,
}

impl TreeArrays {
    fn new(trees: FlatTable<'_>, features: &FeaturesInfo) -> Option<Self> {
        let mut plain_splits = Vec::new();
        let of_type = |name: &'static str| Split { split_type: name.into(), ..Split::default() };
        for feature in &features.float_features {
            let float_feature_index = Some(feature.feature_index);
            let split =
                |&it| Split { float_feature_index, border: Some(it), ..of_type("FloatFeature") };
            plain_splits.extend(feature.borders.iter().flatten().map(split));
        }
        for feature in &features.categorical_features {
            let cat_feature_index = Some(feature.feature_index);
            let split =
                |&it| Split { cat_feature_index, value: Some(it), ..of_type("OneHotFeature") };
            plain_splits.extend(feature.values.iter().map(split));
        }
        let arrays = Self {
            n_outputs: index(trees.number(0, 0)?).filter(|&n_outputs| n_outputs > 0)?,
            plain_splits,
            splits: trees.numbers(1)?,
            sizes: trees.numbers(2)?,
            starts: trees.numbers(3)?,
            values: trees.numbers(8)?,
            weights: trees.numbers(9)?,
            steps: trees.numbers(10)?,
            leaves: trees.numbers(11)?,
        };
        (arrays.sizes.len() == arrays.starts.len()).then_some(arrays)
    }

    fn split(&self, place: usize) -> Option<Split> {
        let split_index = index(*self.splits.get(place)?);
        let statistic =
            || Split { split_type: "OnlineCtr".into(), split_index, ..Split::default() };
        Some(self.plain_splits.get(split_index?).cloned().unwrap_or_else(statistic))
    }

    fn oblivious(&self, copier: &mut Copier) -> Option<Vec<ObliviousTree>> {
        let reals = |numbers: &[f64]| numbers.iter().copied().map(Real).collect();
        let mut trees = Vec::new();
        let mut first_leaf = 0;
        for (&start, &size) in self.starts.iter().zip(&self.sizes) {
            let n_leaves = 1_usize.checked_shl(size.try_into().ok()?)?;
            let values = self.values.get(first_leaf * self.n_outputs..)?;
            let values = values.get(..n_leaves.checked_mul(self.n_outputs)?)?;
            copier.spend(index(size)?)?;
            let places = index(start)?..index(start)? + index(size)?;
            trees.push(ObliviousTree {
                splits: Some(places.map(|place| self.split(place)).collect::<Option<_>>()?),
                leaf_values: reals(values),
                leaf_weights: self.weights.get(first_leaf..first_leaf + n_leaves).map(reals),
            });
            first_leaf += n_leaves;
        }
        Some(trees)
    }

    fn non_symmetric(&self, copier: &mut Copier) -> Option<Vec<Node>> {
        self.starts.iter().map(|&start| self.node(index(start)?, 0, copier)).collect()
    }

    /// A step of 0 ends in the node's own leaf.
    fn node(&self, place: usize, depth: usize, copier: &mut Copier) -> Option<Node> {
        if depth >= MOST_DEPTH {
            return None;
        }
        let &(left, right) = self.steps.get(place)?;
        if (left, right) == (0, 0) {
            return self.leaf(place, copier);
        }
        let mut child = |step: u16| match step {
            0 => self.leaf(place, copier).map(Box::new),
            _ => self.node(place + usize::from(step), depth + 1, copier).map(Box::new),
        };
        let left = Some(child(left)?);
        let right = Some(child(right)?);
        Some(Node { split: Some(self.split(place)?), left, right, value: None, weight: None })
    }

    fn leaf(&self, place: usize, copier: &mut Copier) -> Option<Node> {
        let first = *self.leaves.get(place)? as usize;
        let values = self.values.get(first..)?.get(..self.n_outputs)?;
        copier.spend(size_of_val(values))?;
        let weight = self.weights.get(first / self.n_outputs).copied().map(Real);
        Some(Node {
            split: None,
            left: None,
            right: None,
            value: Some(OneOrMany(values.into())),
            weight,
        })
    }
}
