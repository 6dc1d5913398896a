//! Messages on stderr, and text that is safe to show.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::Write;
use std::sync::Mutex;

/// Text from a user's file with its control characters spelled out, so that it cannot drive a
/// terminal or reorder what is shown around it.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

pub fn report(kind: &str, message: &str) {
    let kind = console::style(kind).for_stderr().bold();
    // There is nowhere left to complain of a closed stderr.
    _ = writeln!(std::io::stderr(), "{kind}: {}", printable(message));
}

/// Says each thing once, however many files or explainers give cause.
pub fn notices(notices: &[String]) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut said = SAID.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    for notice in notices.iter().filter(|&notice| said.insert(notice.clone())) {
        report("note", notice);
    }
}
