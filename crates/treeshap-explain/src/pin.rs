//! An explainer as one file with a fingerprint. `docs/pin-format.md` defines it.
//!
//! Users keep these files. A change that an older reader would misread needs a new version number,
//! and every older version must go on loading with its fingerprint.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use treeshap_core::{Ensemble, Method, Name, Scale};

use crate::peers::{StoredPeers, StoredTable};
use crate::{Code, Error, ErrorKind, MethodName, Result, Roles, ScaleName, Snapshot, Spec};

/// The latest version of the format. A pin is written in the earliest version that holds it.
pub const PIN_VERSION: u32 = 4;
const FORMAT_NAME: &str = "treeshap-pin";

/// The file of a pinned explainer.
#[derive(Debug, Clone)]
pub struct Pin {
    bytes: Vec<u8>,
    fingerprint: Arc<str>,
}

/// Every choice, by its exact name.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Content<M> {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub classes: Option<Vec<String>>,
    pub method: String,
    pub scale: Scale,
    pub groups: BTreeMap<String, Vec<String>>,
    pub switching: BTreeSet<usize>,
    pub codes: BTreeMap<String, Code>,
    pub never: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offsets: Vec<String>,
    pub background: Option<StoredTable>,
    pub model: M,
}

#[derive(Deserialize)]
struct Version {
    version: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope<'a> {
    format: String,
    #[serde(rename = "version")]
    _version: u32,
    fingerprint: String,
    #[serde(borrow)]
    content: &'a RawValue,
}

/// What a pin's file holds.
pub(crate) struct Opened {
    pub model: Ensemble,
    pub classes: Option<Vec<String>>,
    pub snapshot: Snapshot,
    pub fingerprint: Arc<str>,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Model, format!("this pinned explainer is damaged or was edited: {cause}"))
}

fn sha256(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The earliest version that holds some choices and their model.
fn version_for<M>(content: &Content<M>, model: &Ensemble) -> u32 {
    let own = match &content.background {
        _ if content.codes.values().any(Code::has_cases) => 4,
        _ if !content.offsets.is_empty() => 3,
        Some(_) if Method::from_name(&content.method).is_some_and(|it| !it.needs_background()) => 3,
        Some(table) if table.keys_as_written || table.sparse => 2,
        _ => 1,
    };
    own.max(treeshap_io::format_version(model))
}

impl Pin {
    /// `content` gives the content around the model's JSON.
    pub(crate) fn new(
        model: &Ensemble,
        content: impl FnOnce(Box<RawValue>) -> Content<Box<RawValue>>,
    ) -> Result<Self> {
        let content =
            content(serde_json::from_slice(&treeshap_io::to_json(model)).map_err(damaged)?);
        let version = version_for(&content, model);
        let content = serde_json::to_string(&content).map_err(damaged)?;
        let fingerprint = sha256(&content);
        let header = format!(
            r#""format":"{FORMAT_NAME}","version":{version},"fingerprint":"{fingerprint}""#
        );
        let bytes = format!("{{{header},\"content\":\n{content}\n}}\n").into_bytes();
        Ok(Self { bytes, fingerprint: fingerprint.into() })
    }

    /// The file's contents.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The SHA-256 of the content, in hexadecimal. The order of the background's rows plays no part.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }
}

/// Whether a file's contents claim to be a pinned explainer.
pub(crate) fn is_pin(bytes: &[u8]) -> bool {
    let start = bytes[..bytes.len().min(64)].trim_ascii_start();
    start.starts_with(b"{")
        && memchr::memmem::find(start, format!("\"{FORMAT_NAME}\"").as_bytes()).is_some()
}

/// Reads a file's contents, and refuses them unless they have the fingerprint that they state.
pub(crate) fn open(bytes: &[u8]) -> Result<Opened> {
    let Version { version } = serde_json::from_slice(bytes).map_err(damaged)?;
    if !(1..=PIN_VERSION).contains(&version) {
        let cause = format!(
            "this pinned explainer is in format version {version}, and this release reads up to \
             version {PIN_VERSION}; upgrade treeshap"
        );
        return Err(Error::new(ErrorKind::Model, cause));
    }
    let Envelope { format, fingerprint, content, .. } =
        serde_json::from_slice(bytes).map_err(damaged)?;
    if format != FORMAT_NAME || fingerprint != sha256(content.get()) {
        return Err(damaged("its content does not have the fingerprint that it states"));
    }
    let content: Content<&RawValue> = serde_json::from_str(content.get()).map_err(damaged)?;
    let model = treeshap_io::from_bytes(content.model.get().as_bytes()).map_err(damaged)?;
    if version != version_for(&content, &model) {
        return Err(damaged("its content is not of the version that it states"));
    }
    Ok(Opened {
        model,
        classes: content.classes.clone(),
        snapshot: content.into_snapshot()?,
        fingerprint: fingerprint.into(),
    })
}

impl<M> Content<M> {
    fn into_snapshot(self) -> Result<Snapshot> {
        let method =
            Method::from_name(&self.method).ok_or_else(|| damaged("its method is unknown"))?;
        let names = |names: Vec<String>| names.into_iter().map(Name::Text).collect();
        let spec = Spec {
            method: Some(MethodName::of(method)),
            banzhaf: !method.is_additive(),
            rescale: method == Method::Rescaled,
            scale: Some(match self.scale {
                Scale::Raw => ScaleName::Raw,
                Scale::Response => ScaleName::Response,
                Scale::Loss => ScaleName::Loss,
            }),
            switching: self.switching.iter().map(|at| format!("position:{at}").into()).collect(),
            match_columns: self.background.iter().flat_map(|it| it.match_columns.clone()).collect(),
            note: self.note,
            groups: self.groups.into_iter().map(|(name, members)| (name, names(members))).collect(),
            codes: self.codes.into_iter().map(|(name, code)| (Name::Text(name), code)).collect(),
            never: self.never.into_iter().map(Name::Text).collect(),
            columns: Roles { offsets: self.offsets, ..Roles::default() },
            ..Spec::default()
        };
        let peers = self.background.map(|table| StoredPeers { table, titles: None });
        Ok(Snapshot { spec, peers, labelled: None, seen_labels: BTreeMap::new() })
    }
}
