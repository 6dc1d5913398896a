//! A raw input that is a number.

use treeshap_core::{Categories, Feature, Intervals, Precision};

use super::column::{MemberColumn, Seen};
use super::reading::{Present, Stretches};

/// Completes `feature`, and says what each of its columns sees. Gives `None` if one takes labels.
pub(super) fn read(feature: &mut Feature, columns: &[MemberColumn<'_>]) -> Option<Vec<Present>> {
    // Where every member rounds the input as it is, thresholds stay put, and so do TreeIG's ties.
    let only_rounds = |it: &MemberColumn<'_>| match &it.source.cuts {
        Some(cuts) => cuts.is_empty(),
        None => it.precision() == Precision::F32,
    };
    if columns.iter().all(only_rounds) {
        feature.precision = Some(Precision::F32);
    }
    let precision = feature.precision.unwrap_or_default();

    let mut refusals = Vec::new();
    let mut readings = Vec::new();
    for column in columns {
        let source = &column.source;
        let (cuts, seen): (Vec<f64>, Vec<Seen>) = match &source.cuts {
            Some(cuts) => {
                (cuts.clone(), source.values.iter().map(|it| column.of_output(it)).collect())
            }
            None if column.takes_labels() || source.rest.is_some() => return None,
            None => as_it_is(column, precision),
        };
        if seen.contains(&None) {
            refusals.push(intervals(&cuts, |stretch| seen[stretch].is_none()));
        }
        readings.push(Present::Numbers(Stretches::new(cuts, without_gaps(&seen))));
    }
    feature.refused = union(&refusals);
    Some(readings)
}

/// The stretches of an input of `precision` that no step changes.
fn as_it_is(column: &MemberColumn<'_>, precision: Precision) -> (Vec<f64>, Vec<Seen>) {
    let around = |number: f64| [number.next_down(), number];
    let mut cuts = column.column.special_cuts();
    cuts.extend(&column.tested.thresholds);
    if column.loses_zeros {
        cuts.extend(around(0.0));
    }
    if let Some(Categories::Numbers(numbers)) = column.categories() {
        cuts.extend(numbers.iter().copied().flat_map(around));
    } else if column.column.is_categorical() {
        // A fraction is rounded down to its code, or by some libraries towards zero.
        let starts = column.tested.codes.iter().map(|&code| f64::from(code));
        cuts.extend(starts.flat_map(|start| [start.next_down(), (start + 1.0).next_down()]));
        cuts.push(-1.0);
    }
    if precision == Precision::F64 && column.precision() == Precision::F32 {
        cuts.iter_mut().for_each(|cut| *cut = last_to_round_within(*cut) + 0.0);
    }
    cuts.retain(|cut| cut.is_finite());
    cuts.sort_unstable_by(f64::total_cmp);
    cuts.dedup();

    let greatest = cuts.iter().map(|&cut| precision.at_most(cut));
    let beyond = greatest.clone().next_back().map_or(1.0, |last| precision.above(last));
    let seen = greatest.chain([beyond]).map(|number| column.of_number(number)).collect();
    (cuts, seen)
}

/// The greatest number that is at most `cut` once it is rounded to single precision.
fn last_to_round_within(cut: f64) -> f64 {
    let below = Precision::F32.at_most(cut);
    let halfway = f64::midpoint(below, Precision::F32.above(below));
    if Precision::F32.round(halfway) > below { halfway.next_down() } else { halfway }
}

/// A refused stretch is never reached, so it goes with its neighbour and costs no split a cut.
fn without_gaps(seen: &[Seen]) -> Vec<f64> {
    let mut latest = seen.iter().flatten().next().copied().unwrap_or_default();
    let fill = |seen: &Seen| {
        latest = seen.unwrap_or(latest);
        latest
    };
    seen.iter().map(fill).collect()
}

/// The stretches, by their numbers, that are inside.
fn intervals(cuts: &[f64], is_inside: impl Fn(usize) -> bool) -> Intervals {
    let changes = (0..cuts.len()).filter(|&at| is_inside(at) != is_inside(at + 1));
    Intervals { cuts: changes.map(|at| cuts[at]).collect(), starts_inside: is_inside(0) }
}

fn union(sets: &[Intervals]) -> Option<Intervals> {
    let mut cuts: Vec<f64> = sets.iter().flat_map(|set| set.cuts.iter().copied()).collect();
    cuts.sort_unstable_by(f64::total_cmp);
    cuts.dedup();
    let is_inside = |stretch: usize| {
        let greatest = cuts.get(stretch).copied().unwrap_or(f64::INFINITY);
        sets.iter().any(|set| set.contains(greatest))
    };
    if sets.is_empty() { None } else { Some(intervals(&cuts, is_inside)) }
}
