//! The native half of `treeshap_rs`: Python's buffers and objects in and out of `treeshap-explain`.

mod cases;
mod cells;
mod changes;
mod column;
mod effects;
mod engine;
mod errors;
mod findings;
mod interactions;
mod legend;
mod means;
mod model;
mod plot;
mod reasons;
mod rows;
mod threads;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::cases::Cases;
    #[pymodule_export]
    use crate::cells::{Cells, check_order};
    #[pymodule_export]
    use crate::effects::{Ice, PartialDependence, ice, partial_dependence};
    #[pymodule_export]
    use crate::engine::Engine;
    #[pymodule_export]
    use crate::findings::Question;
    #[pymodule_export]
    use crate::interactions::{Subsets, interactions, strongest_interactions};
    #[pymodule_export]
    use crate::legend::Legend;
    #[pymodule_export]
    use crate::means::{Drift, Importance, drift, importance};
    #[pymodule_export]
    use crate::model::{Model, read};
    #[pymodule_export]
    use crate::plot::{Plot, bar, beeswarm, dependence, side_by_side, waterfall};
    #[pymodule_export]
    use crate::rows::{Header, Sparse};

    #[pymodule_export]
    #[allow(non_upper_case_globals, reason = "Python's name for it")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const RECOURSE_CAVEAT: &str = treeshap_explain::RECOURSE_CAVEAT;
}
