//! TreeIG straight from its definition, by evaluating the whole model at every state that matters.
//!
//! It is exponentially slow in the tied and switching features, and shares nothing with the walks
//! but [`Ensemble::prepare_row`] and [`Split::child`], so that it can check them.

use treeshap_core::ndarray::{Array1, Array2};
use treeshap_core::{Ensemble, Error, Monitor, Node, PreparedRow, Result, Split, Test, Transform};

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
        model.predict_raw(
            treeshap_core::ndarray::aview1(ends).insert_axis(treeshap_core::ndarray::Axis(0)),
        )?;
        Ok(model.prepare_row(ends))
    };
    let transform = Transform::new(model, options.scale)?;
    let path = Path {
        model,
        from: prepare(baseline)?,
        to: prepare(row)?,
        declared: &options.switching,
        transform,
        label,
    };

    let splits = model.trees().iter().flat_map(|tree| tree.nodes()).filter_map(|node| match node {
        Node::Split(split) if path.from.child(split) != path.to.child(split) => Some(split),
        _ => None,
    });
    let crossed: Vec<_> = splits.map(|split| (split.feature, path.time(split))).collect();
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
            let (n_switched, n_waiting) = (switched.len(), switching.len() - switched.len());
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
            let (changed, next) =
                ([&switched[..], &tied].concat(), times.get(at + 1).unwrap_or(&1.0));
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
    transform: Transform,
    label: f64,
}

impl Path<'_> {
    /// When the split's feature reaches its threshold, unless it switches.
    fn time(&self, split: &Split) -> Option<f64> {
        let from = self.from.value(split);
        let to = self.to.value(split);
        let declared = self.declared.contains(&split.feature);
        let Test::AtMost(threshold) = split.test else { return None };
        let shrink = if from.abs().max(to.abs()) > 1e300 { 0.25 } else { 1.0 };
        let time =
            ((threshold * shrink - from * shrink) / (to * shrink - from * shrink)).clamp(0.0, 1.0);
        let steps = 2_f64.powi(32);
        (!declared && from.is_finite() && to.is_finite())
            .then(|| (time * steps).round_ties_even() / steps)
    }

    /// The result at time `now`, if of the features that switch or cross just then only `changed` have.
    fn result(&self, now: f64, changed: &[usize]) -> Array1<f64> {
        let mut outputs = self.model.offsets().to_vec();
        for tree in self.model.trees() {
            let mut node = 0;
            let leaf = loop {
                match &tree.nodes()[node] {
                    &Node::Leaf(leaf) => break tree.leaf(leaf),
                    Node::Split(split) => {
                        let time = self.time(split).filter(|&time| time != now);
                        let past = time.map_or(changed.contains(&split.feature), |time| time < now);
                        node = if past { self.to.child(split) } else { self.from.child(split) };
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
