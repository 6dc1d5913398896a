//! The methods that make an explanation defensible: ranking reasons, checking every value against
//! brute force, matched backgrounds, comparisons, partial dependence, recourse and counterfactuals.
//!
//! They work on numbers and positions, from a [`Recipe`]. For names, labels, files and pins, use
//! `treeshap-explain`, which is built on this crate.
//!
//! ```
//! use treeshap_audit::{Against, Ranker, Ranking, Recipe, Rule, Verifier};
//! use treeshap_core::{Background, Explainer, Index, Monitor, Player, Scale, ndarray::array};
//!
//! let model = treeshap_io::from_bytes(br#"{"trees": [{
//!     "children_left": [1, -1, -1], "children_right": [2, -1, -1], "children_default": [1, -1, -1],
//!     "features": [0, -1, -1], "thresholds": [0.5, 0, 0], "values": [[0], [10], [30]],
//!     "node_sample_weight": [4, 3, 1]}]}"#)?;
//! let rule = Rule::Interventional(Index::Shapley, Against::Background(Background::row(&[0.0])));
//! let recipe = &Recipe::new(&model, rule, Scale::Raw, None)?;
//! let rows = array![[1.0]];
//! let explanation = recipe.explainer(&Monitor::default())?.explain(rows.view())?;
//!
//! let never = &Default::default();
//! let ranker = Ranker { recipe, ranking: Ranking::High, count: 4, output: 0, never };
//! assert_eq!(ranker.players(&explanation, 0), [Player(0)]);
//! let checks = Verifier::new(recipe)?.verify(rows.view().into(), &explanation)?;
//! assert!(checks.iter().all(|check| check.passed()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod categories;
mod compare;
mod effects;
mod error;
mod fold;
mod matching;
mod ranking;
mod recipe;
mod recourse;
mod responses;
mod stability;
mod verify;

pub use compare::{Change, Shift};
pub use effects::{
    MOST_CURVE_NUMBERS, Quantity, Stretch, Sweep, categories_of, ice, is_category,
    partial_dependence, stretches_of,
};
pub use error::{Error, Result};
pub use matching::Matching;
pub use ranking::{Ranked, Ranker, Ranking};
pub use recipe::{Against, Recipe, Rule};
pub use recourse::{
    Action, Cost, Decision, Direction, Flip, Outcome, Plan, PlanLimits, Planner, RECOURSE_CAVEAT,
    Recourse, Status,
};
pub use responses::ResponseCheck;
pub use stability::{Bootstrap, Stability};
pub use verify::{Check, MAX_LEAF_PLAYERS, Unchecked, Verifier};
