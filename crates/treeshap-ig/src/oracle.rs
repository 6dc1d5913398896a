//! TreeIG straight from its definition, by evaluating the whole model at every state that matters.
//!
//! It is exponentially slow in the tied and switching features, and shares nothing with the walks
//! but [`Ensemble::prepare_row`] and [`Split::child`], so that it can check them.

use treeshap_core::ndarray::{Array1, Array2, Axis, aview1};
use treeshap_core::{
    ColumnPart, Ensemble, Error, Monitor, Node, PreparedRow, Result, Split, Takes, Test, Transform,
};

use crate::{IgOptions, MAX_ENUMERATED};

/// The attributions (features by outputs, whatever the groups) of one row against one baseline. Only
/// a loss reads `label`.
pub fn attribute(
    model: &Ensemble,
    baseline: &[f64],
    row: &[f64],
    options: &IgOptions,
    label: f64,
) -> Result<Array2<f64>> {
    attribute_watched(model, baseline, row, options, label, Monitor::idle())
}

/// [`attribute`], which `monitor` can stop.
pub fn attribute_watched(
    model: &Ensemble,
    baseline: &[f64],
    row: &[f64],
    options: &IgOptions,
    label: f64,
    monitor: &Monitor,
) -> Result<Array2<f64>> {
    let prepare = |ends: &[f64]| -> Result<PreparedRow> {
        // Fails for a row that the model does not take.
        model.predict_raw(aview1(ends).insert_axis(Axis(0)))?;
        Ok(model.prepare_row(ends))
    };
    let transform = Transform::new(model, options.scale)?;
    let model = transform.model();
    let path = Path {
        model,
        from: prepare(baseline)?,
        to: prepare(row)?,
        declared: &options.switching,
        transform: &transform,
        label,
    };

    let mut crossed = Vec::new();
    for split in model.trees().iter().flat_map(|tree| tree.splits()) {
        match model.combiner_of(split) {
            None => crossed.extend(path.changes(split).map(|time| (split.feature, time))),
            Some(combiner) => {
                for part in combiner.parts() {
                    crossed.extend(path.change_of(part).map(|time| (part.part.input.0, time)));
                }
            }
        }
    }
    let features_at = |time: Option<f64>| -> Vec<usize> {
        (0..row.len()).filter(|&f| crossed.contains(&(f, time))).collect()
    };
    let mut times: Vec<f64> =
        crossed.iter().filter_map(|&(_, time)| time).chain([0.0, 1.0]).collect();
    times.sort_by(f64::total_cmp);
    times.dedup();

    let switching = features_at(None);
    let mut values = Array2::zeros((row.len(), transform.n_outputs()));
    for (at, &now) in times.iter().enumerate() {
        let tied = features_at(Some(now));
        if tied.len() + switching.len() > MAX_ENUMERATED {
            return Err(Error::TooManyPlayers {
                row: 0,
                players: tied.len() + switching.len(),
                limit: MAX_ENUMERATED,
            });
        }
        for switched in subsets(&switching) {
            let n_switched = switched.len();
            let n_waiting = switching.len() - switched.len();
            let chance = now.powi(n_switched as i32) * (1.0 - now).powi(n_waiting as i32);
            for crossed in subsets(&tied) {
                monitor.check()?;
                let changed = [&switched[..], &crossed].concat();
                for &feature in tied.iter().filter(|feature| !crossed.contains(feature)) {
                    let orders = tied.len() as f64 * choose(tied.len() - 1, crossed.len());
                    values
                        .row_mut(feature)
                        .scaled_add(chance / orders, &path.effect(now, &changed, feature));
                }
            }
            let changed = [&switched[..], &tied].concat();
            let next = times.get(at + 1).unwrap_or(&1.0);
            for &feature in switching.iter().filter(|feature| !switched.contains(feature)) {
                let chance = antiderivative(*next, n_switched, n_waiting - 1)
                    - antiderivative(now, n_switched, n_waiting - 1);
                values.row_mut(feature).scaled_add(chance, &path.effect(now, &changed, feature));
            }
        }
    }
    Ok(values)
}

struct Path<'a> {
    model: &'a Ensemble,
    from: PreparedRow,
    to: PreparedRow,
    declared: &'a [usize],
    transform: &'a Transform,
    label: f64,
}

impl Path<'_> {
    /// Each time that the path changes sides at a split; none where its feature switches.
    fn changes(&self, split: &Split) -> impl Iterator<Item = Option<f64>> {
        let from = self.from.value(split);
        let to = self.to.value(split);
        let switches = self.declared.contains(&split.feature)
            || matches!(split.test, Test::OneOf(_))
            || !from.is_finite()
            || !to.is_finite();
        let shrink = if from.abs().max(to.abs()) > 1e300 { 0.25 } else { 1.0 };
        let steps = 2_f64.powi(32);
        let time = move |cut: &f64| {
            let time = (cut * shrink - from * shrink) / (to * shrink - from * shrink);
            Some((time.clamp(0.0, 1.0) * steps).round_ties_even() / steps)
        };
        let cuts = if switches { &[] } else { split.test.cuts() };
        let crossings = cuts.iter().filter(move |&&cut| (from <= cut) != (to <= cut)).map(time);
        let is_switched = switches && self.from.child(split) != self.to.child(split);
        crossings.chain(is_switched.then_some(None))
    }

    /// The same for one part of a combination, which changes at most once.
    fn change_of(&self, part: &ColumnPart) -> Option<Option<f64>> {
        let is_changed = part.tells_apart(self.from.part(part), self.to.part(part));
        let time = match part.part.takes {
            Takes::Above(border) => {
                self.changes(&Split::at_most(part.part.input.0, border, [0, 1])).next()
            }
            _ => None,
        };
        is_changed.then_some(time.flatten())
    }

    /// The result at time `now`, if of the features that switch or cross just then only `changed` have.
    fn result(&self, now: f64, changed: &[usize]) -> Array1<f64> {
        let is_past = |feature: usize, time: Option<f64>| match time {
            Some(time) if time != now => time < now,
            _ => changed.contains(&feature),
        };
        let mut outputs = self.model.offsets().to_vec();
        for tree in self.model.trees() {
            let mut node = 0;
            let leaf = loop {
                match &tree.nodes()[node] {
                    &Node::Leaf(leaf) => break tree.leaf(leaf),
                    Node::Split(split) if let Some(combiner) = self.model.combiner_of(split) => {
                        node = split.child(combiner.code(|part| {
                            let change = self.change_of(part);
                            let has_changed =
                                change.is_some_and(|time| is_past(part.part.input.0, time));
                            if has_changed { &self.to } else { &self.from }.part(part)
                        }));
                    }
                    Node::Split(split) => {
                        let n_past =
                            self.changes(split).filter(|&it| is_past(split.feature, it)).count();
                        let first_side = usize::from(self.from.child(split) == split.children[1]);
                        node = split.children[(first_side + n_past) % 2];
                    }
                }
            };
            outputs[tree.outputs()]
                .iter_mut()
                .zip(leaf)
                .for_each(|(output, value)| *output += value);
        }
        self.transform.apply(&mut outputs, self.label);
        outputs.into_iter().take(self.transform.n_outputs()).collect()
    }

    fn effect(&self, now: f64, changed: &[usize], feature: usize) -> Array1<f64> {
        self.result(now, &[changed, &[feature]].concat()) - self.result(now, changed)
    }
}

fn subsets(all: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..1 << all.len()).map(|bits: usize| {
        (0..all.len()).filter(|at| bits >> at & 1 == 1).map(|at| all[at]).collect()
    })
}

fn choose(n: usize, k: usize) -> f64 {
    (0..k).map(|i| (n - i) as f64 / (i + 1) as f64).product()
}

/// Of `t^a (1 - t)^b`, by expanding the second factor.
fn antiderivative(t: f64, a: usize, b: usize) -> f64 {
    let term =
        |k: usize| choose(b, k) * (-t).powi(k as i32) * t.powi(a as i32 + 1) / (a + k + 1) as f64;
    (0..=b).map(term).sum()
}
