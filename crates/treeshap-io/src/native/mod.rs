//! Our own format, which holds any model without loss. `docs/model-format.md` defines it.
//!
//! Users keep these files. A change that an older reader would misread needs a new version number,
//! and every older version must go on loading.

mod read;
mod write;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use treeshap_core::{
    CodeRounding, Combination, Feature, Habits, Intervals, Label, Link, Origin, Precision, Unit,
    Width,
};

pub(crate) use self::read::{build, from_document};
pub use self::write::{format_version, to_json};
use crate::encoding::{Flag, Real};
use crate::pipeline::{PipelinePart, Threshold};

/// The latest version of the format.
pub const FORMAT_VERSION: u32 = 3;
const FORMAT_NAME: &str = "treeshap-model";

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Document {
    format: String,
    version: u32,
    #[serde(default)]
    origin: Origin,
    width: Width,
    feature_names: Option<Vec<String>>,
    #[serde(default)]
    input: StoredRules,
    #[serde(default)]
    features: BTreeMap<usize, Feature>,
    #[serde(default)]
    unplaced_labels: Vec<Vec<Label>>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    combinations: Arc<[Combination]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    habits: Option<Habits>,
    /// Takes the place of `offsets`, `link`, `unit` and `trees`, which are otherwise needed.
    #[serde(skip_serializing)]
    pipeline: Option<PipelinePart>,
    #[serde(skip_serializing)]
    threshold: Option<Threshold>,
    offsets: Option<Vec<f64>>,
    link: Option<Link>,
    unit: Option<Unit>,
    output_names: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    classes: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cutoffs: Option<Vec<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trees_per_round: Option<NonZeroUsize>,
    trees: Option<Vec<Tree>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StoredRules {
    precision: Precision,
    zero_band: f64,
    missing_marker: Option<Real>,
    code_rounding: CodeRounding,
    absent_is_missing: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Tree {
    output: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    n_outputs: Option<NonZeroUsize>,
    left: Vec<i32>,
    right: Vec<i32>,
    feature: Vec<i32>,
    threshold: Vec<Real>,
    missing_left: Vec<Flag>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    categories: BTreeMap<usize, Vec<u32>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    intervals: BTreeMap<usize, Intervals>,
    cover: Option<Vec<Real>>,
    leaves: Vec<Real>,
}
