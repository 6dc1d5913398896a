//! Explanations that can be defended: reason codes, a check of every value against brute force,
//! comparisons of backgrounds, recourse, and a file that pins all the choices down.
//!
//! Everything starts from a [`Setup`], which names the model, the method and the background.
//!
//! ```
//! use treeshap_audit::{Pin, Ranking, Ranker, Setup, Verifier};
//! use treeshap_core::{Background, Explainer, ndarray::array};
//!
//! let model = treeshap_io::from_bytes(br#"{"trees": [{
//!     "children_left": [1, -1, -1], "children_right": [2, -1, -1], "children_default": [1, -1, -1],
//!     "features": [0, -1, -1], "thresholds": [0.5, 0, 0], "values": [[0], [10], [30]],
//!     "node_sample_weight": [4, 3, 1]}]}"#)?;
//! let setup = Setup::new(&model, Some(Background::row(&[0.0])));
//! let rows = array![[1.0]];
//!
//! let explanation = setup.explainer()?.explain(rows.view())?;
//! let ranker = Ranker::new(&setup, Ranking::High, 4)?;
//! assert_eq!(ranker.top(&explanation, 0, 0), [(0, 20.0)]);
//! assert!(Verifier::new(&setup)?.verify(rows.view())?.iter().all(|check| check.passed()));
//!
//! let pin = Pin::new(&setup)?;
//! assert_eq!(Pin::from_bytes(pin.bytes())?.fingerprint(), pin.fingerprint());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod compare;
mod error;
mod matched;
mod pin;
mod reasons;
mod recourse;
mod setup;
mod stability;
mod verify;

pub use compare::{Change, Shift};
pub use error::{Error, Result};
pub use matched::{Matching, match_key};
pub use pin::{PIN_VERSION, Pin};
pub use reasons::{Code, Ranker, Ranking, Wording};
pub use recourse::{Action, Direction, Flip, RECOURSE_CAVEAT, Recourse, check_cutoff};
pub use setup::Setup;
pub use stability::{Stability, bootstrap};
pub use verify::{Check, MAX_LEAF_PLAYERS, Unchecked, Verifier, production_fault};
