//! Reading and altering fixtures.

#![allow(dead_code, reason = "each test file uses some of these")]

use serde_json::Value;

pub fn read(name: &str) -> Vec<u8> {
    std::fs::read(treeshap_testkit::fixtures().join("models").join(name)).unwrap()
}

pub fn load_text(text: &str) -> Result<treeshap_io::Ensemble, treeshap_io::Error> {
    treeshap_io::from_bytes(text.as_bytes())
}

/// A JSON fixture with the value at `pointer` replaced.
pub fn edit_json(name: &str, pointer: &str, value: Value) -> Vec<u8> {
    let mut document: Value = serde_json::from_slice(&read(name)).unwrap();
    *document.pointer_mut(pointer).unwrap_or_else(|| panic!("{name} has no {pointer}")) = value;
    serde_json::to_vec(&document).unwrap()
}

#[track_caller]
pub fn assert_refused(bytes: &[u8], words: &str) {
    let message = treeshap_io::from_bytes(bytes).map(|_| ()).unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} should contain {words:?}");
}
