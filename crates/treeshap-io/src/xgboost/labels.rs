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
    // Before 3.4 the offsets count characters and the bytes are cut short to match.
    if version < (3, 4) && !bytes.is_ascii() || stored.offsets.last() != Some(&bytes.len()) {
        return None;
    }
    let label =
        |ends: &[usize]| std::str::from_utf8(bytes.get(ends[0]..ends[1])?).ok().map(Label::text);
    stored.offsets.windows(2).map(label).collect()
}
