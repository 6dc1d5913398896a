//! The category labels that XGBoost 3.1 and later store when trained from a data frame.

use treeshap_core::Label;

use super::document::StoredLabels;
use super::objective::Version;

/// The labels in the order of their codes, or `None` if they cannot be recovered.
pub(super) fn decode(stored: &StoredLabels, version: Version) -> Option<Vec<Label>> {
    if let Some(integer_type) = stored.integer_type {
        // Types 9 to 16 are i8, u8, i16, u16 and so on; UBJSON holds unsigned ones as signed.
        let order = integer_type.checked_sub(9).filter(|&order| order < 8)?;
        let mask = if order % 2 == 1 { (1_i128 << (8 << (order / 2))) - 1 } else { -1 };
        let label = |value: &i128| Label::Number((value & mask).to_string());
        return Some(stored.values.iter().map(label).collect());
    }
    let bytes: Vec<u8> = stored.values.iter().map(|&byte| byte as u8).collect();
    // Before 3.4 the offsets count the labels' characters, and the bytes are cut short to match.
    let is_miscounted = !bytes.is_ascii() || is_printed_bytes(&bytes, &stored.offsets);
    if version < (3, 4) && is_miscounted {
        return None;
    }
    if stored.offsets.last() != Some(&bytes.len()) {
        return None;
    }
    let label =
        |ends: &[usize]| std::str::from_utf8(bytes.get(ends[0]..ends[1])?).ok().map(Label::text);
    stored.offsets.windows(2).map(label).collect()
}

/// Whether the labels are slices of `b'one'b'two'`, which is how Python prints byte strings.
fn is_printed_bytes(bytes: &[u8], offsets: &[usize]) -> bool {
    let first_label = offsets.get(1).and_then(|&end| bytes.get(..end));
    let is_whole = matches!(first_label, Some([b'b', b'\'', .., b'\'']));
    bytes.starts_with(b"b'") && !is_whole
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(text: &str, offsets: &[usize]) -> StoredLabels {
        let values = text.bytes().map(i128::from).collect();
        StoredLabels { offsets: offsets.to_vec(), integer_type: None, values }
    }

    /// The first two are what XGBoost 3.2 saves for `[b"a", b"b", b"c"]` and `[b"aa", b"bbb", b"c"]`.
    #[test]
    fn byte_strings_that_were_cut_are_not_taken_for_labels() {
        assert_eq!(decode(&stored("b'a", &[0, 1, 2, 3]), (3, 2)), None);
        assert_eq!(decode(&stored("b'aa'b", &[0, 2, 5, 6]), (3, 2)), None);

        let texts = vec![Label::text("b'a'"), Label::text("b'c'")];
        assert_eq!(decode(&stored("b'a'b'c'", &[0, 4, 8]), (3, 2)), Some(texts));
    }
}
