//! What may be changed in a row, in names.

use treeshap_audit::Direction;
use treeshap_core::{Categories, Name, Precision};

use super::Scope;
use crate::words::some_names;
use crate::{Error, Result};

/// A feature that can be changed, and how. A category takes none of the limits.
///
/// Several actions on one feature are put together, and must not contradict each other.
#[derive(Debug, Clone, PartialEq, serde::Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Action {
    /// The feature.
    pub feature: Name,
    /// The least value allowed.
    pub min: Option<f64>,
    /// The greatest value allowed.
    pub max: Option<f64>,
    /// Only multiples of this are allowed; 1 gives whole numbers.
    pub step: Option<f64>,
    /// The way that it may move.
    #[serde(default, with = "super::written::WrittenDirection")]
    pub direction: Direction,
    /// For a counterfactual: the cost of each unit of change, of a change of category, or of filling
    /// in a missing value. By default the last two cost 1, and so does a change of one standard
    /// deviation of the background.
    pub cost: Option<f64>,
}

impl Action {
    /// A feature that can take any value.
    pub fn free(feature: impl Into<Name>) -> Self {
        Self {
            feature: feature.into(),
            min: None,
            max: None,
            step: None,
            direction: Direction::Either,
            cost: None,
        }
    }
}

/// All that is said of one input.
pub(super) struct Resolved {
    pub action: treeshap_audit::Action,
    pub cost: Option<f64>,
}

/// One for each input, in the order in which they are first named.
pub(super) fn resolve(actions: &[Action], scope: &Scope) -> Result<Vec<Resolved>> {
    let Scope { legend, cases, .. } = scope;
    let mut resolved: Vec<Resolved> = Vec::new();
    for action in actions {
        let input = legend.find_input(&action.feature)?;
        let at = resolved.iter().position(|it| it.action.input == input).unwrap_or_else(|| {
            let mut action = treeshap_audit::Action::free(input);
            if cases.carried.singles.contains(&input) {
                action.precision = Precision::F32;
            }
            resolved.push(Resolved { action, cost: None });
            resolved.len() - 1
        });
        let Resolved { action: known, cost } = &mut resolved[at];
        let mut is_repeated = false;
        for (known, limit) in [
            (&mut known.min, action.min),
            (&mut known.max, action.max),
            (&mut known.step, action.step),
            (cost, action.cost),
        ] {
            is_repeated |= known.is_some() && limit.is_some();
            *known = known.or(limit);
        }
        if action.direction != Direction::Either {
            is_repeated |= known.direction != Direction::Either;
            known.direction = action.direction;
        }
        if is_repeated {
            let name = &legend.inputs[input.0];
            return Err(Error::usage(format!(
                "a limit repeats or contradicts what is said of {name:?}"
            )));
        }
    }
    Ok(resolved)
}

/// Says which features may have labels that a search could not try, since the model has only hashes.
pub(super) fn notices(resolved: &[Resolved], scope: &Scope) -> Vec<String> {
    let schema = scope.cases.schema();
    let notice = |resolved: &Resolved| {
        let input = resolved.action.input;
        let feature = schema.feature(input.0);
        let Some(Categories::Hashes { hashes, labels }) = &feature.categories else { return None };
        let seen: Vec<String> = feature.seen_labels.values().cloned().collect();
        let knows_all =
            seen.len() > 1 && hashes.iter().all(|it| feature.seen_labels.contains_key(it));
        (labels.is_empty() && !knows_all).then(|| {
            format!(
                "the model does not list the labels of {:?}, and has more than the rows and the \
                 background show; the answers hold only among {}",
                scope.legend.inputs[input.0],
                some_names(&seen)
            )
        })
    };
    resolved.iter().filter_map(notice).collect()
}
