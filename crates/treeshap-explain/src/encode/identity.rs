//! Rows that carry an identity are held to it: the same ones in another order are not pairs.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::Cases;
use crate::{Error, Remedy, Result, Series};

/// Compares two runs of identities, in constant memory.
#[derive(Debug, Default)]
pub(super) struct Identities {
    n_pairs: usize,
    n_agreeing: usize,
    first_difference: Option<Difference>,
    /// The hashes of one side less those of the other, which is 0 for the same set in any order.
    balance: u64,
}

/// A row whose two identities differ.
#[derive(Debug)]
struct Difference {
    row: usize,
    ours: String,
    theirs: String,
}

impl Identities {
    fn add(&mut self, ours: String, theirs: String) {
        let hash =
            |identity: &str| BuildHasherDefault::<DefaultHasher>::default().hash_one(identity);
        if ours == theirs {
            self.n_agreeing += 1;
        } else {
            self.balance = self.balance.wrapping_add(hash(&ours)).wrapping_sub(hash(&theirs));
            self.first_difference.get_or_insert(Difference { row: self.n_pairs, ours, theirs });
        }
        self.n_pairs += 1;
    }

    /// Adds the ids of rows and of their references, if those have any.
    pub fn add_ids(&mut self, rows: &Cases, references: &Cases) {
        if references.id_names().next().is_none() {
            return;
        }
        let identity =
            |cases: &Cases, row| cases.ids(row).map(|id| id.text()).collect::<Vec<_>>().join(", ");
        for row in 0..rows.n_rows() {
            self.add(identity(rows, row), identity(references, row));
        }
    }

    fn are_reordered(&self) -> bool {
        self.first_difference.is_some() && self.balance == 0
    }

    /// Ids that never agree name other things, such as two weeks. Ids that agree in some rows only,
    /// or are the same in another order, mean that the files are out of step.
    pub fn check_ids(&self, is_complete: bool) -> Result<()> {
        match &self.first_difference {
            Some(Difference { row, ours, theirs })
                if self.n_agreeing > 0 || (is_complete && self.are_reordered()) =>
            {
                let cause = format!(
                    "the paired files are not in the same order: row {row} is {ours:?}, but its \
                     reference is {theirs:?}"
                );
                Err(Error::rows(cause).with_remedy(Remedy::Match))
            }
            _ => Ok(()),
        }
    }

    pub fn notice(&self) -> Option<String> {
        let Difference { ours, theirs, .. } = self.first_difference.as_ref()?;
        Some(format!(
            "rows are paired by position, although no ids agree: {ours:?} is paired with {theirs:?}"
        ))
    }
}

/// Fails if `theirs`, the index of some weights, labels or references (`what`), is the rows' own
/// index in another order.
pub fn check_order(what: &str, ours: &Series<'_>, theirs: &Series<'_>) -> Result<()> {
    if ours.n_rows() != theirs.n_rows() {
        return Ok(());
    }
    let spell =
        |series: &Series<'_>, row| series.identity(row).spelling().unwrap_or_default().into_owned();
    let mut identities = Identities::default();
    for row in 0..ours.n_rows() {
        identities.add(spell(ours, row), spell(theirs, row));
    }
    match &identities.first_difference {
        Some(Difference { row, ours, theirs }) if identities.are_reordered() => {
            Err(Error::rows(format!(
                "the {what} have the rows' index in another order: row {row} is {ours}, and there it is \
             {theirs}; put them in the rows' order or, to go by position, give them without an index"
            )))
        }
        _ => Ok(()),
    }
}
