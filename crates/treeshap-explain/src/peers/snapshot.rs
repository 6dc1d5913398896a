//! An explainer's choices and background as plain data, for pins and for other processes.

use std::sync::Arc;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use treeshap_audit::{Against, Matching};
use treeshap_core::ndarray::Array2;
use treeshap_core::{Background, Input};
use treeshap_io::Real;

use super::{Keys, Peers};
use crate::encode::FeatureTitles;
use crate::{Error, Result, Spec};

/// All of an explainer but its model, for [`Explainer::restore`](crate::Explainer::restore).
///
/// It is for the same release, and keeps the order of the background's rows. A pin is for keeping.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Snapshot {
    pub(crate) spec: Spec,
    pub(crate) peers: Option<StoredPeers>,
    /// The inputs that have labels, if a table showed that.
    pub(crate) labelled: Option<Vec<Input>>,
    /// For each feature, the labels that the background showed, by their hashes.
    pub(crate) seen_labels: BTreeMap<usize, BTreeMap<u32, String>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StoredPeers {
    pub table: StoredTable,
    pub titles: Option<FeatureTitles>,
}

/// A background as the pin format has it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StoredTable {
    rows: Vec<Vec<Real>>,
    weights: Option<Vec<f64>>,
    pub match_columns: Vec<String>,
    keys: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keys_as_written: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sparse: bool,
}

impl StoredTable {
    pub fn new(peers: &Peers, spec: &Spec) -> Self {
        let (rows, _) = peers.table().table().expect("peers are a table");
        Self {
            rows: rows.outer_iter().map(|row| row.iter().copied().map(Real).collect()).collect(),
            weights: peers.table().given_weights().map(<[_]>::to_vec),
            match_columns: spec.match_columns.clone(),
            keys: peers.against.matching().map(|matching| matching.keys().to_vec()),
            keys_as_written: peers.keys.as_ref().is_some_and(|keys| !keys.are_folded),
            sparse: peers.loses_zeros,
        }
    }
}

impl StoredPeers {
    pub fn restore(&self) -> Result<Peers> {
        let StoredTable { rows, weights, match_columns, keys, keys_as_written, sparse } =
            &self.table;
        let width = rows.first().map_or(0, Vec::len);
        if rows.iter().any(|row| row.len() != width) {
            return Err(Error::rows("the background's rows differ in length"));
        }
        let rows = Array2::from_shape_fn((rows.len(), width), |(row, input)| rows[row][input].0);
        let table = match weights {
            Some(weights) => Background::weighted(rows.view(), weights)?,
            None => Background::new(rows.view())?,
        };
        let against = match keys {
            Some(keys) => Against::Matched(Matching::new(table, keys.clone())?),
            None => Against::Background(table),
        };
        let index = |matching| Arc::new(Keys::new(match_columns, matching, !keys_as_written));
        Ok(Peers {
            keys: against.matching().map(index),
            against,
            titles: self.titles.clone(),
            loses_zeros: *sparse,
            path: None,
        })
    }
}
