//! What a table's cells give cause to say.

use std::collections::{BTreeMap, BTreeSet};

use crate::counted;

/// Unseen labels beyond this many in a column are counted together, so that memory stays bounded.
const MOST_LISTED: usize = 20;

/// What becomes of a label that the model does not know.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Missing,
    /// A pipeline says what any unknown label gives.
    Encoded,
    MatchesNoSplit,
    /// The model has no list of labels, and another reading would have changed the result.
    HashedAsWritten,
}

#[derive(Debug, Default)]
pub(crate) struct Tally {
    /// By the column's name.
    unseen: BTreeMap<String, UnseenLabels>,
    /// The columns whose numbers were read as codes, for want of labels.
    pub(super) read_as_codes: BTreeSet<String>,
    /// The category columns whose own codes were used, for want of labels.
    pub(super) own_codes: BTreeSet<String>,
}

#[derive(Debug)]
struct UnseenLabels {
    fate: Fate,
    counts: BTreeMap<String, usize>,
    further: usize,
}

impl Tally {
    pub(super) fn add_unseen(&mut self, column: &str, fate: Fate, label: String, count: usize) {
        let start = || UnseenLabels { fate, counts: BTreeMap::new(), further: 0 };
        let unseen = self.unseen.entry(column.into()).or_insert_with(start);
        if unseen.counts.len() < MOST_LISTED || unseen.counts.contains_key(&label) {
            *unseen.counts.entry(label).or_default() += count;
        } else {
            unseen.further += count;
        }
    }

    pub(super) fn of_unseen_labels(&self) -> Vec<String> {
        let mut notices = Vec::new();
        for (column, UnseenLabels { fate, counts, further }) in &self.unseen {
            let fate = match fate {
                Fate::Missing => "training never saw it, so it counts as missing",
                Fate::Encoded => "training never saw it, so it is encoded as an unknown label",
                Fate::MatchesNoSplit => "training never saw it, so it matches no split",
                Fate::HashedAsWritten => "it is taken exactly as written, and matches no split",
            };
            let mut say = |what: &str, count: usize| {
                let rows = counted(count, "row");
                notices.push(format!(
                    "column {column:?} has {what} in {rows}; {fate}, as in the model's library"
                ));
            };
            for (label, &count) in counts {
                say(&format!("the label {label}"), count);
            }
            if *further > 0 {
                say("some further label", *further);
            }
        }
        notices
    }
}
