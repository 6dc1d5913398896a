//! The native half of `treeshap_rs`: arrays in, arrays out. Frames, fitted objects and shap's
//! conventions are the Python half's.

mod audit;
mod explainer;
mod model;
mod plot;
mod threads;

use numpy::PyReadonlyArray2;
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use treeshap_core::{Error, Rows};

/// A table borrowed from numpy, in any memory order.
#[derive(FromPyObject)]
enum Table<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
}

impl Table<'_> {
    fn rows(&self) -> Rows<'_> {
        match self {
            Self::F64(rows) => rows.as_array().into(),
            Self::F32(rows) => rows.as_array().into(),
        }
    }
}

fn value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

fn raise(error: impl Into<treeshap_audit::Error>) -> PyErr {
    match error.into() {
        error @ treeshap_audit::Error::Core(Error::TooLarge { .. }) => {
            PyMemoryError::new_err(error.to_string())
        }
        error => value_error(error),
    }
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::audit::{Audit, match_keys};
    #[pymodule_export]
    use crate::explainer::Engine;
    #[pymodule_export]
    use crate::model::{Model, read};
    #[pymodule_export]
    use crate::plot::{Plot, heat_map, overview, side_by_side, staircase, waterfall};

    #[pymodule_export]
    #[allow(non_upper_case_globals, reason = "Python's name for it")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const RECOURSE_CAVEAT: &str = treeshap_audit::RECOURSE_CAVEAT;
}
