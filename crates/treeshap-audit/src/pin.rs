//! A [`Setup`] as one file with a fingerprint. `docs/pin-format.md` defines it.
//!
//! Users keep these files. A change that an older reader would misread needs a new version number,
//! and every older version must go on loading with its fingerprint.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use treeshap_core::ndarray::Array2;
use treeshap_core::{
    Background, Batch, Ensemble, EnsembleBuilder, Explainer, Explanation, Groups, Method,
    Reference, Scale,
};
use treeshap_io::Real;

use crate::{Code, Error, Matching, Ranker, Ranking, Result, Setup, Wording};

/// The version of the format that [`Pin::new`] writes.
pub const PIN_VERSION: u32 = 1;
const FORMAT_NAME: &str = "treeshap-pin";

/// A setup that cannot change, with the SHA-256 of its file's content.
#[derive(Debug, Clone)]
pub struct Pin {
    setup: Setup,
    fingerprint: Arc<str>,
    bytes: Arc<[u8]>,
}

#[derive(Deserialize)]
struct Header {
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

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Content<'a> {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    classes: Option<Vec<String>>,
    method: String,
    scale: Scale,
    groups: BTreeMap<String, Vec<String>>,
    switching: BTreeSet<usize>,
    codes: BTreeMap<String, Code>,
    never: BTreeSet<String>,
    background: Option<Table>,
    #[serde(borrow)]
    model: &'a RawValue,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    rows: Vec<Vec<Real>>,
    weights: Option<Vec<f64>>,
    match_columns: Vec<String>,
    keys: Option<Vec<String>>,
}

fn damaged(cause: impl ToString) -> Error {
    Error::DamagedPin(cause.to_string())
}

fn sha256(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Pin {
    /// Pins a setup. A model without feature names takes the setup's, and then goes by name.
    pub fn new(setup: &Setup) -> Result<Self> {
        if setup.reference() == Reference::Paired {
            return Err(Error::choice(
                "paired references come with each batch of rows, so they cannot be pinned",
            ));
        }
        if !setup.model.schema().unplaced_labels.is_empty() && setup.background.is_none() {
            return Err(Error::choice(
                "the model does not say which columns its category labels are for; name them, or give a background",
            ));
        }
        // What cannot be used later is refused now.
        setup.explainer()?;
        Ranker::new(setup, Ranking::Magnitude, 0)?;

        let (setup, model) = (&setup.sorted()?, treeshap_io::to_json(&named_model(setup)?));
        let name = |player: &String| Ok(setup.player_names()[setup.find_player(player)?].clone());
        let content = Content {
            method: setup.method.name().into(),
            scale: setup.scale,
            note: setup.note.clone(),
            classes: setup.classes.clone(),
            groups: setup.group_members(),
            switching: setup.switching.iter().copied().collect(),
            codes: setup
                .wording
                .codes
                .iter()
                .map(|(player, code)| Ok((name(player)?, code.clone())))
                .collect::<Result<_>>()?,
            never: setup.wording.never.iter().map(name).collect::<Result<_>>()?,
            background: Table::of(setup),
            model: serde_json::from_slice(&model).map_err(damaged)?,
        };
        let content = serde_json::to_string(&content).map_err(damaged)?;
        let header = format!(
            r#""format":"{FORMAT_NAME}","version":{PIN_VERSION},"fingerprint":"{}""#,
            sha256(&content)
        );
        Self::from_bytes(format!("{{{header},\"content\":\n{content}\n}}\n").as_bytes())
    }

    /// Whether a file's contents claim to be a pinned explainer.
    pub fn recognises(bytes: &[u8]) -> bool {
        let start = bytes[..bytes.len().min(64)].trim_ascii_start();
        start.starts_with(b"{")
            && memchr::memmem::find(start, format!("\"{FORMAT_NAME}\"").as_bytes()).is_some()
    }

    /// Reads a file's contents, and refuses them unless they have the fingerprint that they state.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let Header { version } = serde_json::from_slice(bytes).map_err(damaged)?;
        if version != PIN_VERSION {
            return Err(Error::PinVersion(version));
        }
        let Envelope { format, fingerprint, content, .. } =
            serde_json::from_slice(bytes).map_err(damaged)?;
        if format != FORMAT_NAME || fingerprint != sha256(content.get()) {
            return Err(damaged("its content does not have the fingerprint that it states"));
        }
        let content: Content<'_> = serde_json::from_str(content.get()).map_err(damaged)?;
        let setup = content.into_setup().map_err(damaged)?;
        Ok(Self { setup, fingerprint: fingerprint.into(), bytes: bytes.into() })
    }

    /// The file's contents.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The SHA-256 of the content, in hexadecimal. The order of the background's rows plays no part.
    pub fn fingerprint(&self) -> &Arc<str> {
        &self.fingerprint
    }

    /// What was pinned.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Compiles the explainer, whose results carry the fingerprint.
    pub fn explainer(&self) -> Result<Box<dyn Explainer>> {
        Ok(Box::new(Stamped(self.setup.explainer()?, self.fingerprint.clone())))
    }
}

fn named_model(setup: &Setup) -> Result<Ensemble> {
    let schema = setup.model.schema();
    let has_own_names = setup
        .feature_names
        .iter()
        .enumerate()
        .all(|(feature, name)| schema.name(feature) == **name);
    if has_own_names && (setup.groups.is_none() || schema.width == setup.schema().width) {
        return Ok(setup.model.clone());
    }
    if schema.names.is_some() {
        return Err(Error::choice(
            "a pinned model keeps its own feature names, so it cannot be given others",
        ));
    }
    let mut builder = EnsembleBuilder::from_model(&setup.model);
    builder.schema = setup.schema();
    builder.schema.names.take_if(|_| has_own_names);
    Ok(builder.build().map_err(treeshap_core::Error::from)?)
}

impl Table {
    fn of(setup: &Setup) -> Option<Self> {
        let (background, matching) = (setup.background.as_ref()?, setup.matching.as_ref());
        Some(Self {
            rows: background
                .table()?
                .0
                .outer_iter()
                .map(|row| row.iter().copied().map(Real).collect())
                .collect(),
            weights: background.given_weights().map(<[_]>::to_vec),
            match_columns: matching.map(|matching| matching.columns().to_vec()).unwrap_or_default(),
            keys: matching.map(|matching| matching.keys().to_vec()),
        })
    }

    fn background(&self) -> Result<Background> {
        let width = self.rows.first().map_or(0, Vec::len);
        if self.rows.iter().any(|row| row.len() != width) {
            return Err(Error::choice("the background's rows differ in length"));
        }
        let rows = Array2::from_shape_fn((self.rows.len(), width), |(row, feature)| {
            self.rows[row][feature].0
        });
        Ok(match &self.weights {
            Some(weights) => Background::weighted(rows.view(), weights),
            None => Background::new(rows.view()),
        }?)
    }
}

impl Content<'_> {
    fn into_setup(self) -> Result<Setup> {
        let model = treeshap_io::from_bytes(self.model.get().as_bytes()).map_err(Error::choice)?;
        let mut setup =
            Setup::new(&model, self.background.as_ref().map(Table::background).transpose()?);
        setup.method = Method::from_name(&self.method)
            .ok_or_else(|| Error::choice("its method is unknown"))?;
        setup.matching =
            self.background.and_then(|table| Some(Matching::new(table.match_columns, table.keys?)));
        setup.groups = (!self.groups.is_empty())
            .then(|| Groups::new(&setup.schema(), self.groups))
            .transpose()?;
        (setup.scale, setup.switching) = (self.scale, self.switching.into_iter().collect());
        (setup.note, setup.classes) = (self.note, self.classes);
        setup.wording = Wording { codes: self.codes, never: self.never };
        setup.check().map(|()| setup)
    }
}

struct Stamped(Box<dyn Explainer>, Arc<str>);

impl Explainer for Stamped {
    fn model(&self) -> &Ensemble {
        self.0.model()
    }

    fn base_values(&self) -> Option<&[f64]> {
        self.0.base_values()
    }

    fn explain_into(
        &self,
        batch: Batch<'_>,
        explanation: &mut Explanation,
    ) -> treeshap_core::Result<()> {
        self.0.explain_into(batch, explanation)?;
        explanation.fingerprint = Some(self.1.clone());
        Ok(())
    }
}
