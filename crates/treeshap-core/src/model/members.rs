//! Models that are made of several: a vote, the folds of a calibration, a model for each target.
//!
//! The members stand side by side, each with outputs of its own, and the link takes their mean.
//! Where each has a link before that, the response is no function of any one sum of trees. Users
//! then get the members' mean raw output as the model, and it keeps the members for its responses.
//!
//! ```text
//!   members:  [trees] -> raw 0 -> sigmoid \
//!             [trees] -> raw 1 -> sigmoid -+- mean -> response
//!   pooled:   [all the trees, at half their size] -> raw
//! ```

use std::sync::Arc;

use super::link::{Secant, Share};
use super::{Ensemble, EnsembleBuilder, EnsembleData, Link, MAX_OUTPUTS, Task, Tree, Unit};
use crate::ModelError;

impl EnsembleBuilder {
    /// The number of responses, for a link that suits the model.
    pub fn n_responses(&self) -> usize {
        self.task.link.n_responses(self.offsets.len())
    }

    /// One model with the outputs of all `members` in turn. It takes the first one's schema and
    /// origin, and has no names for its outputs.
    pub fn side_by_side(members: Vec<Self>) -> Result<Self, ModelError> {
        let n_outputs = members.iter().map(|member| member.offsets.len()).sum();
        if members.is_empty() || n_outputs > MAX_OUTPUTS {
            return Err(ModelError::OutputCount(n_outputs));
        }
        let first = &members[0];
        let mut joined = Self::new(first.schema.clone(), Vec::new());
        joined.origin = first.origin.clone();
        let has_one_unit = members.iter().all(|member| member.task.unit == first.task.unit);
        joined.task.unit = if has_one_unit { first.task.unit } else { Unit::Mixed };
        let has_one_link = members.iter().all(|member| member.task.link == first.task.link);
        let part = |member: &Self| (member.offsets.len(), member.task.link.clone());
        joined.task.link = if has_one_link && first.task.link.takes_each_alone() {
            first.task.link.clone()
        } else {
            Link::Parts(members.iter().map(part).collect())
        };
        for member in members {
            let start = joined.offsets.len();
            let moved = |tree: Tree| Tree {
                outputs: start + tree.outputs.start..start + tree.outputs.end,
                ..tree
            };
            joined.trees.extend(member.trees.into_iter().map(moved));
            joined.offsets.extend(member.offsets);
            for (feature, categorical) in member.used {
                if *joined.used.entry(feature).or_insert(categorical) != categorical {
                    return Err(ModelError::MixedMembers { feature });
                }
            }
        }
        Ok(joined)
    }

    /// Passes the responses through a further link. A mean of plain sums is again one sum.
    pub fn follow_with(&mut self, link: Link) -> Result<(), ModelError> {
        let n_outputs = self.n_responses();
        if !link.suits(n_outputs) {
            return Err(ModelError::Link { link, n_outputs });
        }
        let Task { link: earlier, unit, cutoffs, .. } = &mut self.task;
        // Cutoffs on the old responses mean nothing for the new ones.
        *cutoffs = None;
        if *earlier == Link::Identity && matches!(link, Link::Mean(_)) {
            (self.trees, self.offsets) = pool(&self.trees, &self.offsets, &link.shares(n_outputs));
            return Ok(());
        }
        *unit = match (*unit, &link) {
            (unit, Link::Identity | Link::Mean(_)) => unit,
            (Unit::Probability, _) => Unit::UncalibratedProbability,
            (Unit::Target, Link::Exp) => Unit::LogTarget,
            (Unit::Target | Unit::LogTarget, _) => Unit::TransformedTarget,
            (unit, _) => unit,
        };
        *earlier = chain(earlier, &link);
        Ok(())
    }
}

fn chain(first: &Link, second: &Link) -> Link {
    let steps = |link: &Link| match link {
        Link::Identity => Vec::new(),
        Link::Chain(links) => links.to_vec(),
        link => vec![link.clone()],
    };
    let mut links = [steps(first), steps(second)].concat();
    // A calibrator may begin by undoing the sigmoid. Leaving both out is quicker and more precise.
    if let [.., Link::Sigmoid(factor), Link::Clamped(ends), Link::LogOdds] = links[..] {
        let ends = ends.map(|end| Link::LogOdds.of_one(end));
        links.truncate(links.len() - 3);
        links.extend([Link::Affine([factor, 0.0]), Link::Clamped(ends)]);
    }
    if links.len() > 1 { Link::Chain(links.into()) } else { links.pop().unwrap_or_default() }
}

/// The trees and offsets of a model whose outputs are the weighted sums that `shares` say.
fn pool(trees: &[Tree], offsets: &[f64], shares: &[Share]) -> (Vec<Tree>, Vec<f64>) {
    let span = |shares: &[Share]| {
        let responses = || shares.iter().map(|share| share.response);
        responses().min().unwrap_or(0)..responses().max().map_or(0, |last| last + 1)
    };
    // `values` has a run of numbers for each leaf, with one for each of `shares`.
    let add_up = |values: &[f64], shares: &[Share]| {
        let outputs = span(shares);
        let mut sums = vec![0.0; values.len() / shares.len() * outputs.len()];
        for (sums, values) in sums.chunks_mut(outputs.len()).zip(values.chunks(shares.len())) {
            for (value, share) in values.iter().zip(shares) {
                sums[share.response - outputs.start] += share.weight * value;
            }
        }
        sums
    };
    let pool_tree = |tree: &Tree| Tree {
        nodes: tree.nodes.clone(),
        leaf_values: add_up(&tree.leaf_values, &shares[tree.outputs()]),
        covers: tree.covers.clone(),
        outputs: span(&shares[tree.outputs()]),
        depth: tree.depth,
    };
    (trees.iter().map(pool_tree).collect(), add_up(offsets, shares))
}

impl Ensemble {
    /// Whether its raw outputs are a mean over members that each have a link of their own.
    pub fn has_members(&self) -> bool {
        self.0.members.is_some()
    }

    /// The model whose link gives the responses: the members side by side, or else this one.
    pub fn members(&self) -> &Self {
        self.0.members.as_ref().unwrap_or(self)
    }

    /// The model that users get: this one, unless its link takes a mean.
    pub(super) fn pooled(self) -> Self {
        let Task { link, unit, .. } = self.task();
        if link.n_responses(self.n_outputs()) == self.n_outputs() {
            return self;
        }
        let task = Task {
            link: Link::OfMembers(Arc::new(link.clone())),
            unit: unit.of_mean(),
            ..self.task().clone()
        };
        let (trees, offsets) = pool(self.trees(), self.offsets(), &link.shares(self.n_outputs()));
        let parts = self.with_trees(trees, offsets, task);
        Self(Arc::new(EnsembleData { members: Some(self), ..parts }))
    }

    /// If the link only scales and shifts each output: a model whose raw outputs are this one's
    /// responses, and the factor of each.
    pub(crate) fn with_link_in_leaves(&self) -> Option<(Self, Vec<f64>)> {
        let link = &self.task().link;
        let bends = |link: &Link| !matches!(link, Link::Identity | Link::Affine(_));
        if *link == Link::Identity || link.has(&bends) {
            return None;
        }
        let mut secant = Secant::default();
        secant.start(self.offsets().iter().map(|&offset| [offset; 2]));
        secant.pass(link);
        let scaling = |response| Share { response, weight: secant.slopes(response)[response] };
        let shares: Vec<Share> = (0..self.n_outputs()).map(scaling).collect();
        let (trees, _) = pool(self.trees(), self.offsets(), &shares);
        let mut offsets = self.offsets().to_vec();
        link.apply(&mut offsets);
        let task =
            Task { link: Link::Identity, unit: self.task().response_unit(), ..self.task().clone() };
        let model = Self(Arc::new(self.with_trees(trees, offsets, task)));
        Some((model, shares.iter().map(|share| share.weight).collect()))
    }

    /// `trees` must test no other columns than its own do.
    pub(super) fn with_trees(
        &self,
        trees: Vec<Tree>,
        offsets: Vec<f64>,
        task: Task,
    ) -> EnsembleData {
        let trees = Arc::new(trees);
        EnsembleData {
            trees,
            offsets,
            task,
            forest: Arc::default(),
            ..EnsembleData::clone(&self.0)
        }
    }
}
