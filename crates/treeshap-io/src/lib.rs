//! Reads model files into an [`Ensemble`] that predicts exactly what the training library predicts,
//! or refuses them and says what to do instead.
//!
//! The format comes from the content, never from the file's name: XGBoost JSON, UBJSON and legacy
//! binary, LightGBM text, CatBoost JSON and `.cbm`, shap's tree dictionary as JSON, and this crate's own JSON,
//! which the scikit-learn exporter and [`to_json`] write. The feature `onnx` adds ONNX tree
//! ensembles. Any of them may be gzipped.
//!
//! ```no_run
//! use treeshap_core::{Explainer, TreeShap, ndarray::array};
//!
//! let model = treeshap_io::load("model.ubj")?;
//! let explanation = TreeShap::path_dependent(&model)?.explain(array![[0.5, 3.0]].view())?;
//! println!("{}", explanation.values);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arrays;
mod catboost;
mod detect;
mod dictionary;
mod encoding;
mod error;
mod habits;
mod lightgbm;
mod native;
#[cfg(feature = "onnx")]
mod onnx;
mod options;
mod pipeline;
mod xgboost;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use detect::ModelFormat;
pub use encoding::json::quote_non_finite;
pub use encoding::{Real, Scalar};
use encoding::{json, ubjson};
pub use error::Error;
use error::Result;
pub use native::{FORMAT_VERSION, format_version, to_json};
pub use options::{LoadOptions, Rounds};
pub use treeshap_core::Ensemble;

/// The largest model file that is read, after decompression.
pub const MAX_FILE_BYTES: u64 = 8 << 30;

/// Loads a model file with the default options.
pub fn load(path: impl AsRef<Path>) -> Result<Ensemble> {
    LoadOptions::default().load(path)
}

/// Loads a model from the contents of a file with the default options.
pub fn from_bytes(bytes: &[u8]) -> Result<Ensemble> {
    LoadOptions::default().from_bytes(bytes)
}

/// The contents of a model file, decompressed. What is plainly not a model is refused unread.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    let path = path.as_ref();
    if path.is_dir() {
        return Err(detect::refuse_folder(path));
    }
    let mut file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > MAX_FILE_BYTES {
        return Err(Error::TooLarge { limit: MAX_FILE_BYTES });
    }
    let mut bytes = Vec::new();
    (&mut file).take(4096).read_to_end(&mut bytes)?;
    detect::check_start(&bytes)?;
    bytes.try_reserve_exact(size as usize).map_err(std::io::Error::from)?;
    encoding::read_rest(file, &mut bytes, MAX_FILE_BYTES)?;
    Ok(encoding::gunzip(bytes.into())?.into_owned())
}

/// The same for contents that are already in memory.
pub fn decompress(bytes: &[u8]) -> Result<std::borrow::Cow<'_, [u8]>> {
    encoding::gunzip(bytes.into())
}

impl LoadOptions {
    /// Loads a model file.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Ensemble> {
        self.from_bytes(&read(path)?)
    }

    /// Loads a model from the contents of a file.
    pub fn from_bytes(&self, bytes: &[u8]) -> Result<Ensemble> {
        let unpacked = decompress(bytes)?;
        let bytes = &*encoding::without_byte_order_mark(&unpacked);
        let format = detect::format(bytes)?;
        let is_xgboost = matches!(
            format,
            ModelFormat::XgboostJson | ModelFormat::XgboostUbjson | ModelFormat::XgboostLegacy
        );
        if self.base_margin.is_some() && !is_xgboost {
            return Err(Error::Option("a base margin applies only to XGBoost models".into()));
        }
        self.build(format, bytes)
    }

    /// Loads a booster's own file from inside a pipeline, which must not hold a further pipeline.
    fn library_file(&self, bytes: &[u8]) -> Result<Ensemble> {
        match detect::format(bytes)? {
            ModelFormat::Native => Err(Error::UnknownFormat),
            format => self.build(format, bytes),
        }
    }

    fn build(&self, format: ModelFormat, bytes: &[u8]) -> Result<Ensemble> {
        let mut builder = match format {
            ModelFormat::XgboostJson => {
                let document: xgboost::Document = json::parse("XGBoost JSON", bytes)?;
                xgboost::build(document, self)?
            }
            ModelFormat::XgboostUbjson => {
                let document: xgboost::Document = ubjson::parse("XGBoost UBJSON", bytes)?;
                xgboost::build(document, self)?
            }
            ModelFormat::XgboostLegacy => xgboost::legacy::build(bytes, self)?,
            ModelFormat::Lightgbm => lightgbm::build(bytes, self)?,
            ModelFormat::Catboost => catboost::build(bytes, self)?,
            ModelFormat::Dictionary => dictionary::build(bytes, self)?,
            ModelFormat::Native => native::build(bytes, self)?,
            #[cfg(feature = "onnx")]
            ModelFormat::Onnx => onnx::build(bytes, self)?,
            #[cfg(not(feature = "onnx"))]
            ModelFormat::Onnx => {
                return Err(Error::refused(
                    "this is an ONNX file, and this program was built without the reader for those",
                    "turn on the cargo feature `onnx` of treeshap-io or treeshap-explain",
                ));
            }
        };
        if format != ModelFormat::Native {
            builder.schema.habits = habits::of(&builder.origin.library);
        }
        self.describe_inputs(&mut builder.schema)?;
        Ok(builder.build()?)
    }
}
