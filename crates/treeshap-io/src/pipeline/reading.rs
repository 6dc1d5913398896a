//! Rewrites a member's split as a test on the raw input.

use std::collections::HashMap;
use std::ops::Range;

use treeshap_core::{CategorySet, Intervals, Side, Split, Test};

/// What one column's splits see of every value of its raw input.
pub(super) struct Reading {
    pub input: usize,
    pub missing: f64,
    pub present: Present,
}

pub(super) enum Present {
    Numbers(Stretches),
    Categories(Listed),
}

/// Stretches of the raw input, in each of which the column has one value.
pub(super) struct Stretches {
    /// The greatest number of each stretch but the last.
    cuts: Vec<f64>,
    seen: Vec<f64>,
    /// Runs of stretches that rise or fall together, in which a threshold is found by halving.
    runs: Vec<Range<usize>>,
}

/// The column's value for each category of the raw input.
pub(super) struct Listed {
    n_codes: usize,
    /// In the order of their codes. Every other code is seen as `rest`.
    exceptions: Vec<(u32, f64)>,
    rest: f64,
    /// A category without a code.
    unseen: f64,
    /// The sets made so far, by their threshold's bits and whether missing values go left. Boosting
    /// repeats a few of them many times.
    sets: HashMap<(u64, bool), CategorySet>,
}

impl Reading {
    /// The split, and about how many numbers it took to find.
    pub fn rewrite(&mut self, split: &Split) -> (Split, usize) {
        let goes_left = |seen: f64| split.child(seen) == split.children[0];
        let Rewritten { test, passes_left, work } = match &mut self.present {
            Present::Numbers(stretches) => stretches.test(&split.test, goes_left),
            Present::Categories(listed) => listed.test(&split.test, goes_left),
        };
        let [left, right] = split.children;
        let rewritten = Split {
            feature: self.input,
            test,
            missing: Side::left_if(goes_left(self.missing) == passes_left),
            children: if passes_left { [left, right] } else { [right, left] },
        };
        (rewritten, work)
    }
}

/// A test on the raw input.
struct Rewritten {
    test: Test,
    /// Whether what passes it went left at the old split.
    passes_left: bool,
    /// About how many numbers it took to find.
    work: usize,
}

impl Stretches {
    pub fn new(cuts: Vec<f64>, seen: Vec<f64>) -> Self {
        let mut runs = Vec::new();
        let mut start = 0;
        let mut direction = 0.0;
        for (at, pair) in (1..).zip(seen.windows(2)) {
            let step = f64::from(pair[1] > pair[0]) - f64::from(pair[1] < pair[0]);
            if pair[0].is_nan() != pair[1].is_nan() || step * direction < 0.0 {
                runs.push(start..at);
                start = at;
                direction = 0.0;
            } else if step != 0.0 {
                direction = step;
            }
        }
        runs.push(start..seen.len());
        Self { cuts, seen, runs }
    }

    fn test(&self, old: &Test, goes_left: impl Fn(f64) -> bool) -> Rewritten {
        let mut cuts = Vec::new();
        // Adds the cut below a stretch, if the side changes there.
        let mut check = |stretch: usize| {
            let is_inner = (1..self.seen.len()).contains(&stretch);
            if is_inner && goes_left(self.seen[stretch - 1]) != goes_left(self.seen[stretch]) {
                cuts.push(self.cuts[stretch - 1]);
            }
        };
        let work = if let Test::AtMost(_) = old {
            for run in &self.runs {
                let seen = &self.seen[run.clone()];
                let n_alike = seen.partition_point(|&it| goes_left(it) == goes_left(seen[0]));
                check(run.start);
                if n_alike < run.len() {
                    check(run.start + n_alike);
                }
            }
            self.runs.len()
        } else {
            (1..self.seen.len()).for_each(check);
            self.seen.len()
        };
        let test = match cuts[..] {
            [] => Test::AtMost(f64::INFINITY),
            [cut] => Test::AtMost(cut),
            _ => Test::Within(Intervals { cuts: cuts.into(), starts_inside: true }),
        };
        Rewritten { test, passes_left: goes_left(self.seen[0]), work }
    }
}

impl Listed {
    pub fn new(n_codes: usize, exceptions: Vec<(u32, f64)>, rest: f64, unseen: f64) -> Self {
        Self { n_codes, exceptions, rest, unseen, sets: HashMap::new() }
    }

    /// The set has the codes that part from the unseen ones.
    fn test(&mut self, old: &Test, goes_left: impl Fn(f64) -> bool) -> Rewritten {
        let passes_left = !goes_left(self.unseen);
        let key = match old {
            Test::AtMost(threshold) => Some((threshold.to_bits(), goes_left(f64::NAN))),
            _ => None,
        };
        if let Some(set) = key.and_then(|key| self.sets.get(&key)) {
            return Rewritten { test: Test::OneOf(set.clone()), passes_left, work: 1 };
        }
        let passes = |seen: f64| goes_left(seen) == passes_left;
        let mut work = self.exceptions.len();
        let set: CategorySet = if passes(self.rest) {
            work = self.n_codes;
            let mut exceptions = self.exceptions.iter().peekable();
            let is_in = |code: &u32| {
                exceptions.next_if(|(other, _)| other == code).is_none_or(|&(_, it)| passes(it))
            };
            (0..self.n_codes as u32).filter(is_in).collect()
        } else {
            let passing = self.exceptions.iter().filter(|&&(_, seen)| passes(seen));
            passing.map(|&(code, _)| code).collect()
        };
        if let Some(key) = key {
            self.sets.insert(key, set.clone());
        }
        Rewritten { test: Test::OneOf(set), passes_left, work }
    }
}
