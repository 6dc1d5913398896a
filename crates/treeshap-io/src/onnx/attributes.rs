//! An operator's attributes, by name. A list that is absent is empty.

use super::messages::{Attribute, Operator};
use crate::{Error, Result};

impl Operator {
    fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attribute.iter().find(|attribute| attribute.name == name)
    }

    /// The error for a fault in one attribute.
    pub fn fault(&self, name: &str, cause: impl ToString) -> Error {
        Error::damaged(format!("{}, {name}", self.op_type), cause)
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        self.attribute(name).map(|attribute| attribute.i)
    }

    pub fn string(&self, name: &str) -> Option<&[u8]> {
        self.attribute(name).map(|attribute| &attribute.s[..])
    }

    pub fn integers(&self, name: &str) -> &[i64] {
        self.attribute(name).map_or(&[], |attribute| &attribute.ints)
    }

    pub fn strings(&self, name: &str) -> &[Vec<u8>] {
        self.attribute(name).map_or(&[], |attribute| &attribute.strings)
    }

    /// A list of floats or a tensor, under this name or with `_as_tensor` after it.
    pub fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        let as_tensor = self.attribute(&format!("{name}_as_tensor"));
        match as_tensor.or_else(|| self.attribute(name)) {
            None => Ok(Vec::new()),
            Some(Attribute { t: Some(tensor), .. }) => {
                tensor.numbers().map_err(|cause| self.fault(name, cause))
            }
            Some(list) => Ok(list.floats.iter().copied().map(f64::from).collect()),
        }
    }

    /// A list of integers with an entry for each of `length` nodes or weights.
    pub fn column(&self, name: &str, length: usize) -> Result<&[i64]> {
        let integers = self.integers(name);
        self.check_length(name, integers.len(), length)?;
        Ok(integers)
    }

    /// The same of floats.
    pub fn number_column(&self, name: &str, length: usize) -> Result<Vec<f64>> {
        let numbers = self.numbers(name)?;
        self.check_length(name, numbers.len(), length)?;
        Ok(numbers)
    }

    /// For each node, whether it sends NaN to its true child.
    pub fn tracks_missing(&self, n_nodes: usize) -> Result<Vec<bool>> {
        const NAME: &str = "nodes_missing_value_tracks_true";
        if self.integers(NAME).is_empty() {
            return Ok(vec![false; n_nodes]);
        }
        Ok(self.column(NAME, n_nodes)?.iter().map(|&flag| flag == 1).collect())
    }

    fn check_length(&self, name: &str, found: usize, wanted: usize) -> Result<()> {
        if found != wanted {
            return Err(self.fault(name, format!("has {found} entries where {wanted} are needed")));
        }
        Ok(())
    }
}
