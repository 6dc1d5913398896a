//! What is left of the trees when only some inputs are *free*, and the others stay as they are.
//!
//! Each free input is an *axis*, with a [`Ruler`] of the values that it takes. A split on a fixed input
//! sends the row one way, and drops out. What remains of a tree is a list of leaves, each with a
//! *condition* on some of the axes: the cells from which it is reached.

mod ruler;
mod steps;
mod subject;

use std::ops::{ControlFlow, Range};

use treeshap_core::{ColumnPart, Combiner, Ensemble, Node, PreparedRow, Split, Takes, Tree};

pub(crate) use self::ruler::{CellRun, Ruler, ValueKind};
pub(crate) use self::steps::Steps;
pub(crate) use self::subject::{FreeInputs, Remainder, Subject};

/// For each of the free inputs, the thresholds that the row can meet while only those change.
pub(crate) fn thresholds(
    model: &Ensemble,
    row: &PreparedRow,
    remainder: &Remainder<'_>,
    n_free: usize,
) -> Vec<Vec<f64>> {
    let mut thresholds = vec![Vec::new(); n_free];
    let mut pending = Vec::new();
    for &(tree, first) in &remainder.forks {
        pending.push(first);
        while let Some(node) = pending.pop() {
            let Node::Split(split) = &tree.nodes()[node] else { continue };
            let mut is_free = false;
            if let Some(axis) = remainder.free.axis_of(split.feature) {
                is_free = true;
                thresholds[axis].extend(split.test.cuts());
            }
            for part in model.combiner_of(split).into_iter().flat_map(Combiner::parts) {
                let Some(axis) = remainder.free.axis_of(part.part.input.0) else { continue };
                is_free = true;
                if let Takes::Above(border) = part.part.takes {
                    thresholds[axis].push(border);
                }
            }
            if is_free {
                pending.extend(split.children);
            } else {
                pending.push(row.child(split));
            }
        }
    }
    thresholds
}

/// The conditions under which a node is reached. Each axis has at most one.
#[derive(Clone, Copy)]
pub(crate) struct Conditions<'a> {
    entries: &'a [Entry],
    runs: &'a [CellRun],
}

impl<'a> Conditions<'a> {
    /// Each axis that has one, with its cells in increasing order.
    pub fn iter(self) -> impl Iterator<Item = (usize, &'a [CellRun])> {
        self.entries.iter().map(move |entry| (entry.axis, &self.runs[entry.runs.clone()]))
    }
}

#[derive(Clone)]
struct Entry {
    axis: usize,
    runs: Range<usize>,
}

/// A node that is yet to be visited. Its conditions and their runs are the last of their stacks.
struct Pending {
    node: usize,
    entries: Range<usize>,
    n_runs: usize,
}

/// Which way to go at a split on a fixed input.
#[derive(Clone, Copy)]
pub(crate) enum Guide<'a> {
    Row(&'a PreparedRow),
    /// Both ways. No free input may be part of a combination.
    EveryWay,
}

/// Walks trees down every way that the axes leave open.
pub(crate) struct Folder<'a> {
    model: &'a Ensemble,
    guide: Guide<'a>,
    axes: &'a [&'a Ruler],
    free: &'a FreeInputs,
    pending: Vec<Pending>,
    entries: Vec<Entry>,
    runs: Vec<CellRun>,
    /// The cells at a fork, each run with the way that it goes.
    ways: Vec<(Way, CellRun)>,
}

/// The node that some cells go to. Cells that go to one node are kept apart if their terms differ.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Way {
    node: usize,
    term: i32,
}

impl<'a> Folder<'a> {
    pub fn new(
        model: &'a Ensemble,
        guide: Guide<'a>,
        axes: &'a [&'a Ruler],
        free: &'a FreeInputs,
    ) -> Self {
        Self {
            model,
            guide,
            axes,
            free,
            pending: Vec::new(),
            entries: Vec::new(),
            runs: Vec::new(),
            ways: Vec::new(),
        }
    }

    /// Visits the leaves of a tree from its node `first` on, passing over the branches that are not `wanted`.
    pub fn for_each_leaf(
        &mut self,
        (tree, first): (&Tree, usize),
        wanted: impl Fn(Conditions<'_>) -> bool,
        mut visit: impl FnMut(usize, Conditions<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        self.pending.clear();
        self.pending.push(Pending { node: first, entries: 0..0, n_runs: 0 });
        while let Some(Pending { mut node, entries, n_runs }) = self.pending.pop() {
            self.entries.truncate(entries.end);
            self.runs.truncate(n_runs);
            if !wanted(self.conditions(entries.clone())) {
                continue;
            }
            loop {
                let split = match &tree.nodes()[node] {
                    Node::Split(split) => split,
                    &Node::Leaf(leaf) => break visit(leaf, self.conditions(entries))?,
                };
                let Some(axis) = self.find_ways(node, split, entries.clone()) else {
                    node = self.pass(split, entries.clone());
                    continue;
                };
                let first = self.ways[0].0;
                if self.ways.iter().any(|(way, _)| *way != first) {
                    break self.fork(axis, entries);
                }
                node = first.node;
            }
        }
        ControlFlow::Continue(())
    }

    /// The node to go on to from a split on a fixed input. Any other way is left for later.
    fn pass(&mut self, split: &Split, entries: Range<usize>) -> usize {
        if let Guide::Row(row) = self.guide {
            return row.child(split);
        }
        let [left, right] = split.children;
        self.pending.push(Pending { node: right, entries, n_runs: self.runs.len() });
        left
    }

    fn conditions(&self, entries: Range<usize>) -> Conditions<'_> {
        Conditions { entries: &self.entries[entries], runs: &self.runs }
    }

    /// The cells of an axis that meet some conditions.
    fn open_runs(&self, axis: usize, entries: Range<usize>) -> impl Iterator<Item = CellRun> {
        let runs = self.conditions(entries).iter().find(|it| it.0 == axis).map(|it| it.1);
        let whole = runs.is_none().then_some(0..self.axes[axis].n_cells() as u32);
        runs.unwrap_or_default().iter().cloned().chain(whole)
    }

    /// Fills `ways` for an axis that the split reads, if there is one.
    fn find_ways(&mut self, node: usize, split: &Split, entries: Range<usize>) -> Option<usize> {
        if let Some(combiner) = self.model.combiner_of(split) {
            return self.find_ways_of_combination(node, split, combiner, entries);
        }
        let axis = self.free.axis_of(split.feature)?;
        let mut ways = std::mem::take(&mut self.ways);
        ways.clear();
        for run in self.open_runs(axis, entries) {
            self.axes[axis].divide(split, run, |run, node| ways.push((Way { node, term: 0 }, run)));
        }
        self.ways = ways;
        Some(axis)
    }

    /// A combination of several axes is settled one part at a time, by coming back to its node.
    fn find_ways_of_combination(
        &mut self,
        node: usize,
        split: &Split,
        combiner: &Combiner,
        entries: Range<usize>,
    ) -> Option<usize> {
        let Guide::Row(row) = self.guide else { return None };
        let place = |part: &ColumnPart| self.free.axis_of(part.part.input.0);
        let cells = |axis: usize| self.open_runs(axis, entries.clone()).flatten();
        let value = |axis: usize, cell: u32| self.axes[axis].prepared[cell as usize];
        let any_value = |axis: usize| value(axis, cells(axis).next().expect("a way has cells"));
        let varies = |&(part, axis): &(&ColumnPart, usize)| {
            let first = any_value(axis);
            cells(axis).any(|cell| part.tells_apart(first, value(axis, cell)))
        };
        let free = || combiner.parts().iter().filter_map(|part| Some((part, place(part)?)));
        let (part, axis) = free().find(varies).or_else(|| free().next())?;
        let is_last = !free().any(|other| other.1 != axis && varies(&other));

        let way = |cell: u32| {
            if !is_last {
                return Way { node, term: part.term(value(axis, cell)) };
            }
            let code = combiner.code(|part| match place(part) {
                Some(other) if other == axis => value(axis, cell),
                Some(other) => any_value(other),
                None => row.part(part),
            });
            Way { node: split.child(code), term: 0 }
        };
        let ways = cells(axis).map(|cell| (way(cell), cell..cell + 1)).collect();
        self.ways = ways;
        Some(axis)
    }

    /// Goes each of `ways`, with the axis's condition narrowed to its cells.
    fn fork(&mut self, axis: usize, entries: Range<usize>) {
        self.ways.sort_by_key(|(way, _)| *way);
        for alike in self.ways.chunk_by(|a, b| a.0 == b.0) {
            let first_run = self.runs.len();
            for (_, run) in alike {
                push_run(&mut self.runs, first_run, run.clone());
            }
            let first_entry = self.entries.len();
            for at in entries.clone() {
                if self.entries[at].axis != axis {
                    self.entries.push(self.entries[at].clone());
                }
            }
            self.entries.push(Entry { axis, runs: first_run..self.runs.len() });
            self.pending.push(Pending {
                node: alike[0].0.node,
                entries: first_entry..self.entries.len(),
                n_runs: self.runs.len(),
            });
        }
    }
}

/// Adds a run to the list that starts at `first`, joining it to the last if they touch.
pub(crate) fn push_run(runs: &mut Vec<CellRun>, first: usize, run: CellRun) {
    match runs[first..].last_mut() {
        Some(last) if last.end == run.start => last.end = run.end,
        _ => runs.push(run),
    }
}
