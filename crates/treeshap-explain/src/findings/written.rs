//! How the audit crate's options are written in JSON. That crate does without `serde`.

use std::num::NonZeroUsize;

use serde::{Deserialize, Deserializer};
use treeshap_audit::{Bootstrap, Direction};

#[derive(Deserialize)]
#[serde(remote = "Direction", rename_all = "snake_case")]
pub(super) enum WrittenDirection {
    Either,
    Up,
    Down,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct WrittenBootstrap {
    resamples: NonZeroUsize,
    #[serde(default)]
    seed: u64,
}

pub(super) fn bootstrap<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Bootstrap>, D::Error> {
    let written = Option::deserialize(deserializer)?;
    Ok(written.map(|WrittenBootstrap { resamples, seed }| Bootstrap { resamples, seed }))
}
