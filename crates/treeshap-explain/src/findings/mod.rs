//! What an explainer finds. Each file adds one finding, and the [`Explainer`](crate::Explainer)
//! methods that give it.

mod coalitions;
mod comparison;
mod explanation;
mod interactions;
mod json;
mod predictions;
mod reasons;
mod record;
mod recourse;
mod scope;
mod totals;
mod traces;
mod verification;
mod written;

pub use self::coalitions::{Coalitions, LeafShare, LeafShares};
pub use self::comparison::{Comparison, Example, ShiftLine, Shifts, Summary};
pub use self::explanation::{ExplainOptions, Explanation};
pub use self::interactions::{InteractionMeans, Pair, strongest_pairs};
pub use self::json::write_json;
pub use self::predictions::Predictions;
pub use self::reasons::{Adverse, Reason, ReasonOptions, Reasons};
pub use self::record::{Field, Kind, Records, Value};
pub use self::recourse::{Action, Flip, InputValue, Recourse};
pub use self::scope::Scope;
pub use self::totals::{End, Totals};
pub use self::traces::Traces;
pub use self::verification::{PRODUCTION_TOLERANCE, Verification};
