//! Partial dependence: the mean of the background rows' curves.

use std::ops::{ControlFlow, Range};

use rayon::prelude::*;
use treeshap_core::engine::{LeafWeights, WeightedBlock};
use treeshap_core::ndarray::Array3;
use treeshap_core::{Background, Ensemble, Input, Link, Monitor};

use super::{Course, Quantity, Source, Sweep};
use crate::fold::{Conditions, Folder, FreeInputs, Guide, Steps, Subject};
use crate::{Error, Result};

/// Work is cut into this many parts on any number of threads, so that sums have the same bits.
const N_PARTS: usize = 16;

/// For each sweep, the mean over the background with its inputs set to each of their values: the
/// first input's values, by the second's or else one, by outputs.
pub fn partial_dependence(
    model: &Ensemble,
    background: &Background,
    sweeps: &[Sweep],
    quantity: Quantity,
    monitor: &Monitor,
) -> Result<Vec<Array3<f64>>> {
    let source = Source::new(model, quantity)?;
    let (rows, _) = background.table().ok_or(Error::Sweep("a mean needs a table of rows"))?;
    let course = |sweep| Course::new(&source, sweep, rows.ncols());
    let courses: Vec<Course> = sweeps.iter().map(course).collect::<Result<_>>()?;

    // A combination's column changes with its parts, row by row.
    let combinations = &model.schema().combinations;
    let parts = || combinations.iter().flat_map(|combination| &combination.parts);
    let is_combined = |input: &Input| parts().any(|part| part.input == *input);
    let needs_rows =
        |course: &Course| *source.link != Link::Identity || course.inputs.iter().any(is_combined);
    let (by_rows, by_leaves): (Vec<_>, Vec<_>) = courses.iter().partition(|it| needs_rows(it));
    let mut of_rows = mean_of_rows(&source, background, &by_rows, monitor)?.into_iter();
    let mut of_leaves = mean_of_leaves(source.model, background, &by_leaves, monitor)?.into_iter();

    let mut curves = Vec::new();
    for course in &courses {
        let means = if needs_rows(course) { of_rows.next() } else { of_leaves.next() };
        curves.push(course.arranged(&means.expect("each course has means"), source.n_outputs));
    }
    Ok(curves)
}

/// For each course, the mean results of its cells in turn.
fn mean_of_rows(
    source: &Source<'_>,
    background: &Background,
    courses: &[&Course],
    monitor: &Monitor,
) -> Result<Vec<Vec<f64>>> {
    if courses.is_empty() {
        return Ok(Vec::new());
    }
    let (table, weights) = background.table().expect("the background is a table");
    let Source { model, n_outputs, .. } = *source;
    model.check_rows("background rows", table)?;
    sum_in_parts(table.nrows(), |rows| {
        let zeros = |it: &&Course| vec![0.0; it.shape().iter().product::<usize>() * n_outputs];
        let mut sums: Vec<Vec<f64>> = courses.iter().map(zeros).collect();
        for row in rows.filter(|&row| weights[row] > 0.0) {
            let values = table.row(row).to_vec();
            let subject = Subject::new(model, &values);
            let weight = weights[row];
            for (course, sums) in courses.iter().zip(&mut sums) {
                monitor.check()?;
                source.follow(model, &subject, course, |cell, results| {
                    for (sum, result) in sums[cell * n_outputs..].iter_mut().zip(results) {
                        *sum += weight * result;
                    }
                });
            }
        }
        Ok(sums)
    })
}

/// The same for raw outputs, from the weight that reaches each leaf.
fn mean_of_leaves(
    model: &Ensemble,
    background: &Background,
    courses: &[&Course],
    monitor: &Monitor,
) -> Result<Vec<Vec<f64>>> {
    if courses.is_empty() {
        return Ok(Vec::new());
    }
    let block = WeightedBlock::unpredicted(model, background, monitor)?;
    let block = block.expect("the background is a table");
    let sets: Vec<Vec<Input>> = courses.iter().map(|course| course.inputs.clone()).collect();
    let free: Vec<_> = sets.iter().map(|set| FreeInputs::new(set.iter().copied())).collect();
    let rulers: Vec<_> = courses.iter().map(|course| course.rulers()).collect();

    // How far each course's cells are from the mean prediction, and last the trees' part of that.
    let mut curves = sum_in_parts(model.trees().len(), |trees| {
        let mut weights = LeafWeights::new(model, &block, &sets);
        let mut folders = Vec::new();
        let mut all_steps = Vec::new();
        for (rulers, free) in rulers.iter().zip(&free) {
            folders.push(Folder::new(model, Guide::EveryWay, rulers, free));
            all_steps.push(Steps::new(rulers, model.n_outputs()));
        }
        let mut means = vec![0.0; model.n_outputs()];
        for number in trees {
            weights.weigh(number, monitor)?;
            let tree = &model.trees()[number];
            let first_output = tree.outputs().start;
            for leaf in 0..tree.n_leaves() {
                for (mean, value) in means[tree.outputs()].iter_mut().zip(tree.leaf(leaf)) {
                    *mean += weights.as_is(leaf) * value;
                }
            }
            for fork in weights.forks() {
                let steps = &mut all_steps[fork.set];
                for leaf in fork.leaves.clone() {
                    steps.add_everywhere(first_output, tree.leaf(leaf), -weights.as_is(leaf));
                }
                let add = |leaf, conditions: Conditions<'_>| {
                    steps.add(conditions, first_output, tree.leaf(leaf), weights.below(fork, leaf));
                    ControlFlow::Continue(())
                };
                _ = folders[fork.set].for_each_leaf((tree, fork.node), |_| true, add);
            }
        }
        Ok(all_steps.into_iter().map(Steps::into_levels).chain([means]).collect())
    })?;

    let of_trees = curves.pop().expect("the means come last");
    let mean_prediction: Vec<f64> =
        of_trees.iter().zip(model.offsets()).map(|(a, b)| a + b).collect();
    for curve in &mut curves {
        for (level, mean) in curve.iter_mut().zip(mean_prediction.iter().cycle()) {
            *level += mean;
        }
    }
    Ok(curves)
}

/// Adds up the lists that `work` gives for the parts of `0..count`, in their order.
fn sum_in_parts(
    count: usize,
    work: impl Fn(Range<usize>) -> Result<Vec<Vec<f64>>> + Sync,
) -> Result<Vec<Vec<f64>>> {
    let n_parts = count.clamp(1, N_PARTS);
    let part = |nth: usize| nth * count / n_parts..(nth + 1) * count / n_parts;
    let parts: Vec<Range<usize>> = (0..n_parts).map(part).collect();
    let mut totals: Option<Vec<Vec<f64>>> = None;
    for at_once in parts.chunks(rayon::current_num_threads()) {
        let found: Vec<_> = at_once.par_iter().cloned().map(&work).collect::<Result<_>>()?;
        for sums in found {
            let Some(totals) = &mut totals else {
                totals = Some(sums);
                continue;
            };
            for (total, sum) in totals.iter_mut().flatten().zip(sums.iter().flatten()) {
                *total += sum;
            }
        }
    }
    Ok(totals.expect("there is always a part"))
}
