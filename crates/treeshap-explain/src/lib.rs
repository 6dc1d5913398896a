//! The whole job: from a model file and a table to explanations, reasons, counterfactuals and
//! reports. The `treeshap` command and the Python package are thin layers over this crate, so all three agree.
//!
//! ```
//! use treeshap_explain::{Adverse, Explainer, Model, Spec};
//! # std::env::set_current_dir(treeshap_testkit::fixtures().join("credit"))?;
//!
//! let model = Model::open("model.json")?;
//! let spec = Spec { filter: Some("defaulted = 0".parse()?), ..Spec::default() };
//! let explainer = Explainer::new(&model, &spec, Some(model.open_data("customers.csv")?.into()))?;
//!
//! let applicant = serde_json::json!({"income": 49400, "debt_ratio": 0.33, "utilization": 0.51,
//!     "late_payments": 2, "years_employed": 2, "housing": "other"});
//! let reasons = explainer.reasons(&applicant, Adverse::High, 4)?;
//! assert_eq!(reasons.of(0)[0].name, "late_payments");
//! serde_json::to_writer(std::io::stdout(), &reasons)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! 1. A [`Model`] is a model file or a pinned explainer. [`Explainer::open`] takes either at once.
//! 2. A [`Spec`] states the choices by name, and [`Explainer::new`] checks them once.
//! 3. Rows are any [`Data`]: JSON records, a [`Frame`] of typed columns, a [`DataFile`] or an array.
//! 4. Each finding has typed accessors, and serialises as the [`Records`] that the command writes.
//! 5. A service whose requests are JSON text can leave them to a [`Responder`].
//!
//! An [`Explainer`] is `Send + Sync`, and runs on the current rayon pool.

mod encode;
mod error;
mod explainer;
mod files;
mod findings;
mod legend;
mod model;
mod peers;
mod pin;
mod report;
mod serve;
mod spec;
mod table;
mod wording;
mod words;
mod write;

pub use encode::{Cases, Data, Id, Sparse, Stream, check_order};
pub use error::{Error, ErrorKind, Place, Remedy, Result, RowPlace};
pub use explainer::Explainer;
pub use files::{DataFile, EmptyRows, FileOptions, read_json_object};
pub use findings::*;
pub use legend::{Legend, Outputs};
pub use model::Model;
pub use peers::{ResponseRange, Snapshot};
pub use pin::{PIN_VERSION, Pin};
pub use report::{Report, ReportOptions, ReportPage};
pub use serve::{Answer, Choices, Query, Question, Responder};
pub use spec::{MethodName, Roles, ScaleName, Spec, Weights};
pub use table::{
    Cell, DecimalMark, Dialect, Dictionary, Entry, Filter, Frame, Header, Naming, Series, Table,
};
pub use treeshap_audit::{
    Bootstrap, Change, Check, Direction, RECOURSE_CAVEAT, Ranked, Shift, Stability, Status,
};
pub use treeshap_core::{Input, Monitor, Name, Player, ndarray};
pub use treeshap_io::{LoadOptions, Rounds};
pub use treeshap_plot::{DriftPart, Plot};
pub use wording::{Case, Code};
pub use words::counted;
pub use write::{Destination, Writer};
