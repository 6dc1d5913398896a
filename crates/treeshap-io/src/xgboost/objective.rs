//! What each XGBoost objective does to the base score, and to the raw output.

use treeshap_core::{Link, Task, Unit};

use crate::arrays::for_each_output;
use crate::error::excerpt;
use crate::{Error, Result};

/// The major and minor version of the XGBoost that wrote a file.
pub(super) type Version = (u32, u32);

/// How a base score becomes the raw prediction that trees add to.
#[derive(Clone, Copy)]
enum Margin {
    Same,
    Logit,
    Log,
    Gaps,
}

fn rules(objective: &str, version: Version) -> Option<(Margin, Task)> {
    let unlinked = |unit| Task { unit, ..Task::default() };
    Some(match objective {
        "reg:squarederror"
        | "reg:linear"
        | "reg:squaredlogerror"
        | "reg:pseudohubererror"
        | "reg:absoluteerror" => (Margin::Same, Link::Identity.into()),
        "rank:pairwise" | "rank:ndcg" | "rank:map" => (Margin::Same, unlinked(Unit::Score)),
        "reg:quantileerror" if version >= (3, 4) => (Margin::Same, Link::Sorted.into()),
        "reg:quantileerror" => (Margin::Same, Link::Identity.into()),
        "reg:expectileerror" => (Margin::Gaps, Link::Increasing.into()),
        "binary:logistic" | "reg:logistic" => (Margin::Logit, Link::Sigmoid(1.0).into()),
        "binary:logitraw" if version < (1, 3) => (Margin::Logit, unlinked(Unit::LogOdds)),
        "binary:logitraw" => (Margin::Same, unlinked(Unit::LogOdds)),
        "binary:hinge" => (Margin::Same, Link::Step.into()),
        "count:poisson" | "reg:gamma" | "reg:tweedie" | "survival:cox" | "survival:aft" => {
            (Margin::Log, Link::Exp.into())
        }
        "multi:softprob" | "multi:softmax" => (Margin::Same, Link::Softmax(1.0).into()),
        _ => return None,
    })
}

/// The offsets and the task. A base margin from the caller replaces the base score.
pub(super) fn interpret(
    objective: &str,
    version: Version,
    base_score: &str,
    n_outputs: usize,
    base_margin: Option<&[f64]>,
) -> Result<(Vec<f64>, Task)> {
    let rules = rules(objective, version);
    if let Some(margins) = base_margin {
        let task = rules.map_or(Task { unit: Unit::Margin, ..Task::default() }, |(_, task)| task);
        return Ok((for_each_output("the base margin", margins, n_outputs)?, task));
    }
    let (margin, task) = rules.ok_or_else(|| Error::UnknownObjective(excerpt(objective)))?;
    let scores = base_score
        .trim_matches(['[', ']'])
        .split(',')
        .map(|score| score.trim().parse::<f32>().map(f64::from));
    let scores = scores.collect::<Result<Vec<_>, _>>();
    let scores = scores.map_err(|_| {
        Error::damaged("base_score", format!("{} is not a number", excerpt(base_score)))
    })?;
    let scores = for_each_output("base_score", &scores, n_outputs)?;
    let offset = |(output, &score): (usize, &f64)| match margin {
        Margin::Logit => {
            let clamped = version >= (3, 2) && (0.0..=1.0).contains(&score);
            let score = if clamped { (score as f32).clamp(1e-6, 1.0 - 1e-6) } else { score as f32 };
            // XGBoost forms these odds in f32, which shows for a score near 1.
            -f64::from(1.0 / score - 1.0).ln()
        }
        Margin::Log => score.ln(),
        Margin::Gaps if output > 0 => {
            let gap = (score - scores[output - 1] - 1e-6).max(1e-6);
            gap + (-(-gap).exp_m1()).ln()
        }
        Margin::Same | Margin::Gaps => score,
    };
    Ok((scores.iter().enumerate().map(offset).collect(), task))
}
