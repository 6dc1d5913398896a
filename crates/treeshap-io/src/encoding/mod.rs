//! From a file's bytes to serde, whatever library wrote them.

pub(crate) mod json;
mod scalars;
pub(crate) mod ubjson;

use std::borrow::Cow;
use std::io::Read;

pub(crate) use scalars::{Flag, OneOrMany, Single};
pub use scalars::{Real, Scalar};

use crate::xgboost::legacy::is_legacy;
use crate::{Error, MAX_FILE_BYTES, Result};

pub(crate) const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// Appends all of `reader` to `bytes`, unless that makes more than `limit`.
pub(crate) fn read_rest(reader: impl Read, bytes: &mut Vec<u8>, limit: u64) -> Result<()> {
    reader.take(limit + 1 - bytes.len() as u64).read_to_end(bytes)?;
    if bytes.len() as u64 > limit { Err(Error::TooLarge { limit }) } else { Ok(()) }
}

pub(crate) fn gunzip(bytes: Cow<'_, [u8]>) -> Result<Cow<'_, [u8]>> {
    // XGBoost 1.0 and older start with a float, which may look like any magic number.
    if !bytes.starts_with(GZIP_MAGIC) || is_legacy(&bytes) {
        return Ok(bytes);
    }
    // Models shrink by a factor of 3 to 30. A file that claims far more is not believed.
    let limit = (100 * bytes.len() as u64).clamp(256 << 20, MAX_FILE_BYTES);
    let mut decoder = flate2::read::MultiGzDecoder::new(&*bytes);
    let mut unpacked = Vec::new();
    let damaged = |error| Error::damaged("gzip", error);
    (&mut decoder).take(4096).read_to_end(&mut unpacked).map_err(damaged)?;
    crate::detect::check_start(&unpacked)?;
    match read_rest(decoder, &mut unpacked, limit) {
        Err(Error::Io(error)) => Err(damaged(error)),
        result => result.map(|()| unpacked.into()),
    }
}

/// Text that an editor saved with a byte-order mark, as plain UTF-8; anything else as it is.
pub(crate) fn without_byte_order_mark(bytes: &[u8]) -> Cow<'_, [u8]> {
    match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, _)) if !is_legacy(bytes) => {
            encoding.decode(bytes).0.into_owned().into_bytes().into()
        }
        _ => bytes.into(),
    }
}

/// Names the field that `retry` fails at. Tracking paths is slow, so it waits for a failure.
fn locate<T, E: std::fmt::Display>(
    what: &str,
    retry: Result<T, serde_path_to_error::Error<E>>,
    first: E,
) -> Error {
    let path = retry.err().map(|error| error.path().to_string()).filter(|path| path != ".");
    let shorten = |text: String| text.chars().take(300).collect::<String>();
    let place = path.map_or(what.into(), |path| format!("{what}, at {}", shorten(path)));
    Error::damaged(place, shorten(first.to_string()))
}
