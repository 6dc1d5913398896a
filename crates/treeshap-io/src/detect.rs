//! Tells formats apart by content. Names say nothing: XGBoost has written three formats to `.model`.

use std::cell::Cell;
use std::path::Path;

use serde::de::{Error as _, IgnoredAny, MapAccess, Visitor};

use crate::catboost::CBM_MAGIC;
use crate::encoding::{GZIP_MAGIC, json, without_byte_order_mark};
use crate::xgboost::legacy::is_legacy;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ModelFormat {
    XgboostJson,
    XgboostUbjson,
    XgboostLegacy,
    Lightgbm,
    Catboost,
    Dictionary,
    Native,
    Onnx,
}

const SAVE_MODEL: &str = "save the model with save_model() instead";
const H2O_WAY_OUT: &str =
    "use H2O's own predict_contributions(), or write its trees as shap's tree dictionary";

/// Refuses what the first bytes alone rule out.
pub(crate) fn check_start(start: &[u8]) -> Result<()> {
    if is_legacy(start) || is_onnx(start) {
        return Ok(());
    }
    let text = without_byte_order_mark(start);
    let text = text.trim_ascii_start();
    let starts = |prefixes: &[&[u8]]| prefixes.iter().any(|prefix| text.starts_with(prefix));
    let mentions =
        |word: &str| memchr::memmem::find(&text[..text.len().min(4096)], word.as_bytes()).is_some();
    if starts(&[b"CONFIG-offset:", b"bs64"]) {
        Err(Error::refused(
            "this is an old XGBoost's memory snapshot or base64 text, not its model file",
            "load it in the XGBoost that wrote it and save it again with save_model(\"model.json\")",
        ))
    } else if start.starts_with(CBM_MAGIC) {
        Ok(())
    } else if starts(&[b"<"]) && (mentions("<PMML") || mentions("dmg.org/PMML")) {
        Err(Error::refused(
            "this is a PMML file, which is not read",
            "use the training library's own model file, or for scikit-learn the exporter \
             (sklearn_export.py)",
        ))
    } else if start.starts_with(b"\x1c\xed") {
        Err(Error::refused("this is an H2O binary model, which is not read", H2O_WAY_OUT))
    } else if starts(&[b"PK\x03\x04"]) && (mentions("model.ini") || mentions("trees/t00_")) {
        Err(Error::refused("this is an H2O MOJO, which is not read", H2O_WAY_OUT))
    } else if starts(&[b"PK\x03\x04"]) {
        Err(Error::refused(
            "this is a zip archive",
            "unpack it and give the model file inside; for a skops file, load it in Python and use \
             the exporter (sklearn_export.py)",
        ))
    } else if let Some(kind) = compression(start) {
        Err(Error::refused(
            format!("this is compressed with {kind}, and only gzip is read"),
            "decompress it; if joblib wrote it, it is a pickle, so load it in Python and use the \
             exporter (sklearn_export.py) or the model's own save_model()",
        ))
    } else if matches!(start, [0x80, 2..=5, ..]) || starts(&[b"ccopy_reg\n", b"ccopyreg\n"]) {
        Err(Error::refused(
            "this is a Python pickle or joblib file, which is never opened here because that runs its code",
            "in Python, write a scikit-learn model with the exporter (sklearn_export.py), or any other \
             with its own save_model()",
        ))
    } else if starts(&[b"booster[", b"0:[", b"0:leaf="]) || (starts(&[b"["]) && mentions("nodeid"))
    {
        let what = "this is an XGBoost dump, which lacks the base score, the objective and the trees' classes";
        Err(Error::refused(what, SAVE_MODEL))
    } else if starts(&[b"version https://git-lfs"]) {
        Err(Error::refused(
            "this is a Git LFS pointer, not the model",
            "fetch it with `git lfs pull`",
        ))
    } else if start.is_empty() {
        Err(Error::damaged("the file", "it is empty"))
    } else if text.is_empty() || starts(&[b"{", b"tree", GZIP_MAGIC]) {
        Ok(())
    } else {
        Err(Error::UnknownFormat)
    }
}

/// ONNX has no magic number. A file starts with its small `ir_version`, and another field's tag.
fn is_onnx(start: &[u8]) -> bool {
    matches!(start, [0x08, 1..64, 0x12 | 0x1a | 0x22 | 0x28 | 0x32 | 0x3a | 0x42 | 0x72, ..])
}

/// Says what kind of folder was given for a model file.
pub(crate) fn refuse_folder(folder: &Path) -> Error {
    let has = |name| folder.join(name).exists();
    if has("MLmodel") {
        Error::refused(
            "this is an MLflow model's folder",
            "give the model file inside, which MLmodel names; if that is a pickle or a skops file, \
             load it in Python and use the exporter (sklearn_export.py) or its own save_model()",
        )
    } else if has("metadata") && (has("data") || has("stages")) {
        Error::refused(
            "this is a Spark ML model's folder, which is not read",
            "write its trees as shap's tree dictionary, or convert the tree model alone to ONNX",
        )
    } else if has("model.ini") {
        Error::refused("this is an unpacked H2O MOJO, which is not read", H2O_WAY_OUT)
    } else {
        Error::refused("this is a folder", "give the model file inside it")
    }
}

/// The kinds of compression that joblib offers beside gzip.
fn compression(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [b'B', b'Z', b'h', ..] => "bzip2",
        [0xfd, b'7', b'z', b'X', b'Z', ..] => "xz",
        [0x04, 0x22, 0x4d, 0x18, ..] => "LZ4",
        [b']', 0, 0, ..] => "LZMA",
        [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => "zlib",
        _ => return None,
    })
}

pub(crate) fn format(bytes: &[u8]) -> Result<ModelFormat> {
    check_start(bytes)?;
    match bytes.trim_ascii_start() {
        _ if bytes.starts_with(CBM_MAGIC) => Ok(ModelFormat::Catboost),
        _ if is_legacy(bytes) => Ok(ModelFormat::XgboostLegacy),
        _ if is_onnx(bytes) => Ok(ModelFormat::Onnx),
        [b'{', b'L' | b'l' | b'I' | b'U' | b'i', ..] => Ok(ModelFormat::XgboostUbjson),
        [b'{', ..] => json_format(bytes),
        [b't', b'r', b'e', b'e', rest @ ..] if rest.first().is_none_or(u8::is_ascii_whitespace) => {
            Ok(ModelFormat::Lightgbm)
        }
        _ => Err(Error::UnknownFormat),
    }
}

fn json_format(bytes: &[u8]) -> Result<ModelFormat> {
    let key = Cell::new("");
    // The usual file gives itself away by its first key, before any bare NaN needs quoting.
    let scan = |bytes: &[u8]| {
        serde::Deserializer::deserialize_map(
            &mut serde_json::Deserializer::from_slice(bytes),
            TellingKey(&key),
        )
    };
    let undecided = || matches!(key.get(), "" | "trees");
    let scanned = scan(bytes).or_else(|error| {
        if undecided() { scan(&json::quote_non_finite(bytes)) } else { Err(error) }
    });
    match key.get() {
        "learner" | "Model" => Ok(ModelFormat::XgboostJson),
        "features_info" => Ok(ModelFormat::Catboost),
        "format" => Ok(ModelFormat::Native),
        "trees" => Ok(ModelFormat::Dictionary),
        "tree_info" => Err(Error::refused(
            "this is LightGBM's JSON dump, which lacks the training parameters",
            SAVE_MODEL,
        )),
        _ => {
            Err(scanned
                .map_or_else(|error| Error::damaged("JSON", error), |()| Error::UnknownFormat))
        }
    }
}

/// Reads top-level keys until one settles the format. `trees` does only if nothing else does.
struct TellingKey<'a>(&'a Cell<&'static str>);

impl<'de> Visitor<'de> for TellingKey<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        const KEYS: [&str; 6] =
            ["learner", "Model", "features_info", "format", "tree_info", "trees"];
        while let Some(key) = map.next_key::<String>()? {
            if let Some(known) = KEYS.into_iter().find(|&known| known == key) {
                self.0.set(known);
                if known != "trees" {
                    return Err(A::Error::custom("no need to read on"));
                }
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}
