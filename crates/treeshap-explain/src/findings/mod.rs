//! What an explainer finds. Each file adds one finding, and the [`Explainer`](crate::Explainer)
//! methods that give it.

mod actions;
mod coalitions;
mod comparison;
mod counterfactual;
mod decision;
mod dependence;
mod drift;
mod effects;
mod explanation;
mod importance;
mod input_value;
mod interactions;
mod json;
mod predictions;
mod reasons;
mod record;
mod recourse;
mod scope;
mod strongest_interactions;
mod subset_interactions;
mod totals;
mod traces;
mod verification;
mod written;

pub use self::actions::Action;
pub use self::coalitions::{Coalitions, LeafShare, LeafShares};
pub use self::comparison::{Comparison, Example, ShiftLine, Shifts, Summary};
pub use self::counterfactual::{Counterfactual, CounterfactualOptions, Counterfactuals};
pub use self::decision::{Adverse, Decided, Decision};
pub use self::dependence::{Colour, Dependence};
pub use self::drift::{CategoryShift, Drift, DriftMeter, Movement, TableMeans};
pub use self::effects::{
    EffectOptions, Grid, GridPoint, Ice, Measure, PartialDependence, Spacing, Varied, Vary,
};
pub use self::explanation::{ExplainOptions, Explanation};
pub use self::importance::{Cohorts, Importance, ImportanceColumn, ImportanceSums};
pub use self::input_value::InputValue;
pub use self::interactions::{InteractionMeans, Pair, strongest_pairs};
pub use self::json::write_json;
pub use self::predictions::Predictions;
pub use self::reasons::{Reason, ReasonOptions, Reasons};
pub use self::record::{Field, Kind, Records, Value};
pub use self::recourse::{Flip, Recourse};
pub use self::scope::Scope;
pub use self::strongest_interactions::StrongestInteractions;
pub use self::subset_interactions::{Interaction, Interactions, OrderOptions};
pub use self::totals::{End, Totals};
pub use self::traces::Traces;
pub use self::verification::{PRODUCTION_TOLERANCE, Verification};
