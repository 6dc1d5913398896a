//! JSON as Python and XGBoost write it, which may hold the bare words `NaN` and `Infinity`.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

use crate::Result;

/// Parses a document; errors call it `what`.
pub(crate) fn parse<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T> {
    let bytes = quote_non_finite(bytes);
    serde_json::from_slice(&bytes).map_err(|error| {
        let retry = serde_path_to_error::deserialize::<_, T>(
            &mut serde_json::Deserializer::from_slice(&bytes),
        );
        super::locate(what, retry, error)
    })
}

/// Puts quotes around the bare words `NaN`, `Infinity` and `-Infinity`, which Python and XGBoost
/// write but JSON does not allow.
pub fn quote_non_finite(bytes: &[u8]) -> Cow<'_, [u8]> {
    const WORDS: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];
    if WORDS[..2].iter().all(|word| memchr::memmem::find(bytes, word).is_none()) {
        return bytes.into();
    }
    let mut quoted = Vec::with_capacity(bytes.len() + bytes.len() / 8);
    let mut copied = 0;
    let mut at = 0;
    let mut in_string = false;
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' if in_string => at += 1,
            b'N' | b'I' | b'-' if !in_string => {
                if let Some(word) = WORDS.into_iter().find(|word| bytes[at..].starts_with(word)) {
                    for part in [&bytes[copied..at], b"\"", word, b"\""] {
                        quoted.extend_from_slice(part);
                    }
                    copied = at + word.len();
                    at = copied - 1;
                }
            }
            _ => {}
        }
        at += 1;
    }
    quoted.extend_from_slice(&bytes[copied..]);
    quoted.into()
}
