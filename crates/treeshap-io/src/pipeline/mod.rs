//! Makes one model of the raw inputs out of a pipeline, a vote or a calibration.
//!
//! The exporter describes what the fitted steps do, as a table for each column that a model is
//! given. A split on such a column is a test on one raw input, so it is rewritten as that test, and
//! no later code knows that there were any steps.
//!
//! ```text
//!   raw input --(the steps: a Source)--> a member's column --(its input rules)--> what a split sees
//!       |                                                                               |
//!       +------------------------------ a Reading --------------------------------------+
//!
//!   for a scaled age:   "column <= 0.5"   becomes   "age <= 47.3"
//! ```

mod categories;
mod column;
mod combinations;
mod document;
mod fold;
mod numbers;
mod reading;

use treeshap_core::{Ensemble, EnsembleBuilder, Habits, Link, Precision, Schema, Task};

pub(crate) use self::document::{PipelinePart, Threshold};
use crate::{Error, LoadOptions, Result, Rounds, native};

/// One of the tree models in a pipeline.
struct Member<'a> {
    model: Ensemble,
    part: &'a PipelinePart,
}

/// `schema` is what the exporter says of the raw inputs.
pub(crate) fn build(
    mut root: PipelinePart,
    schema: Schema,
    options: &LoadOptions,
) -> Result<EnsembleBuilder> {
    let mut models = Vec::new();
    load(&mut root, options, &mut models)?;
    let parts = root.with_models();
    let members: Vec<Member<'_>> =
        models.into_iter().zip(parts).map(|(model, part)| Member { model, part }).collect();

    let first = members[0].model.schema();
    let reads_as_first = |it: &Member<'_>| it.part.columns.is_none() && it.model.schema() == first;
    let builders = if members.iter().all(reads_as_first) {
        members.iter().map(|it| EnsembleBuilder::from_model(&it.model)).collect()
    } else {
        fold::fold(&members, Schema { habits: habits(&members), ..schema })?
    };
    let mut builder = join(&root, &mut builders.into_iter())?;
    builder.origin.notices.clear();
    for notice in members.iter().flat_map(|member| &member.model.origin().notices) {
        if !builder.origin.notices.contains(notice) {
            builder.origin.notices.push(notice.clone());
        }
    }
    Ok(builder)
}

/// Loads the tree models under `part`, in order.
fn load(part: &mut PipelinePart, options: &LoadOptions, models: &mut Vec<Ensemble>) -> Result<()> {
    let own = LoadOptions {
        rounds: match (options.rounds, part.rounds) {
            (Rounds::AsSaved, Some(rounds)) => Rounds::AtMost(rounds),
            (Rounds::AsSaved, None) => Rounds::All,
            (chosen, _) => chosen,
        },
        missing: part.missing.map(|marker| marker.0),
        ..LoadOptions::default()
    };
    let place = format!("the pipeline's model {}", models.len());
    let loaded = match (part.model.take(), part.file.take(), &mut part.members[..]) {
        (None, None, members @ [_, ..]) => {
            return members.iter_mut().try_for_each(|member| load(member, options, models));
        }
        (Some(document), None, []) => {
            native::from_document(*document, &own).and_then(|it| Ok(it.build()?))
        }
        (None, Some(file), []) => own.library_file(file.as_bytes()),
        _ => return Err(Error::damaged(place, "should have a model, a file or members")),
    };
    models.push(loaded.map_err(|error| error.within(&place))?);
    Ok(())
}

/// The habits that are left once the steps stand between the user's table and the libraries.
fn habits(members: &[Member<'_>]) -> Habits {
    let schemas = || members.iter().map(|member| member.model.schema());
    Habits {
        takes_own_codes: schemas().all(|it| it.habits.takes_own_codes),
        has_scalar_base: schemas().all(|it| it.habits.has_scalar_base),
        offset_replaces_intercept: schemas().all(|it| it.habits.offset_replaces_intercept),
        predicts_singles: schemas().any(|it| it.rules.precision == Precision::F32),
        ..Habits::default()
    }
}

/// Puts the models together as `part` says. They come in the order in which they were loaded.
fn join(
    part: &PipelinePart,
    models: &mut impl Iterator<Item = EnsembleBuilder>,
) -> Result<EnsembleBuilder> {
    let mut builder = if part.members.is_empty() {
        models.next().expect("each part without members has a model")
    } else {
        let members = part.members.iter().map(|member| join(member, models));
        let members = members.collect::<Result<Vec<_>>>()?;
        let names = names_by_member(&part.members, &members);
        let mut joined = EnsembleBuilder::side_by_side(members)?;
        joined.task.output_names = names;
        joined
    };
    if part.raw {
        builder.task.link = Link::Identity;
    }
    if part.second_class && builder.n_responses() == 2 {
        builder.follow_with(Link::Mean([0.0, 1.0].into()))?;
    }
    for link in &part.then {
        builder.follow_with(link.clone())?;
    }
    let n_responses = builder.n_responses();
    if builder.task.output_names.as_ref().is_some_and(|names| names.len() != n_responses) {
        builder.task.output_names = None;
    }
    if let Some(classes) = &part.classes {
        name_classes(&mut builder.task, classes, n_responses);
    }
    Ok(builder)
}

fn name_classes(task: &mut Task, classes: &[String], n_responses: usize) {
    task.output_names = (n_responses > 1).then(|| classes.to_vec());
    task.classes = (n_responses == 1 && classes != ["0", "1"]).then(|| classes.to_vec());
}

/// Such as `1:yes` for the class `yes` of member 1, if every member is a classifier.
fn names_by_member(parts: &[PipelinePart], members: &[EnsembleBuilder]) -> Option<Vec<String>> {
    let mut names = Vec::new();
    for (number, (part, member)) in parts.iter().zip(members).enumerate() {
        let classes = part.classes.as_ref()?;
        let explained = &classes[classes.len().checked_sub(member.n_responses())?..];
        names.extend(explained.iter().map(|class| format!("{number}:{class}")));
    }
    Some(names)
}

/// The cutoffs of a binary classifier that picks a class by `threshold`.
pub(crate) fn cutoffs(builder: &EnsembleBuilder, threshold: Threshold) -> Result<Vec<f64>> {
    let Threshold { mut value, first_class, raw } = threshold;
    if raw {
        let Link::Sigmoid(_) = builder.task.link else {
            return Err(Error::refused(
                "the threshold is on a decision_function that is not one sigmoid's",
                "set the threshold on predict_proba",
            ));
        };
        builder.task.link.apply(std::slice::from_mut(&mut value));
    }
    // The other class wins only above the complement, not at it.
    let other = ((1.0 - value) * (1.0 + 2.0 * Task::CUTOFF_TOLERANCE)).next_up();
    let both = if first_class { [value, other] } else { [other, value] };
    Ok(both[2_usize.saturating_sub(builder.n_responses())..].to_vec())
}
