//! The library's errors as Python's, with its remedies as keywords.

use pyo3::exceptions::{PyArithmeticError, PyMemoryError, PyValueError};
use pyo3::prelude::*;
use treeshap_explain::{Error, ErrorKind, Remedy};

pub fn value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

pub fn raise(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let message = error.message(keyword);
    match error.kind() {
        ErrorKind::Io(kind) => std::io::Error::new(kind, message).into(),
        ErrorKind::TooLarge => PyMemoryError::new_err(message),
        ErrorKind::NotAdditive => PyArithmeticError::new_err(message),
        _ => value_error(message),
    }
}

fn keyword(remedy: Remedy) -> Option<&'static str> {
    Some(match remedy {
        Remedy::Adverse => "adverse=",
        Remedy::Background => "data= or baseline=",
        Remedy::Codes => "by passing an array",
        Remedy::Cost => "Action(feature, cost=...)",
        Remedy::Cutoff => "cutoff=",
        Remedy::Grid => "grid=",
        Remedy::Groups => "groups=",
        Remedy::Ignore => "ignore=",
        Remedy::Known => "leaf_shares",
        Remedy::LabelColumns => "label_columns=",
        Remedy::Labels => "y=",
        Remedy::Match => "match=",
        Remedy::Offsets => "offset=",
        Remedy::Output => "output=",
        Remedy::ProbabilityScale => "scale=\"probability\"",
        Remedy::References => "references=",
        Remedy::Rescale => "model_output=",
        Remedy::ResponseScale => "scale=\"response\"",
        Remedy::Top => "top=",
        Remedy::TreeIg => "treeshap_rs.TreeIG",
        _ => return None,
    })
}
