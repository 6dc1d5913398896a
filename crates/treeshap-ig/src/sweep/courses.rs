//! How each column of a tile travels, worked out once for many trees.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use treeshap_core::engine::{FlatNode, Forest, LANES, Lanes};

use crate::categories::SmallCodes;
use crate::paths::{Job, Paths};
use crate::plan::IgPlan;

/// Within these bounds a span, its reciprocal and any part of it keep their precision in f32.
const LEAST_TAME_SPAN: f64 = 1e-30;
const GREATEST_TAME_SPAN: f64 = 1e30;

/// One column's paths.
#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct Course {
    /// One over each lane's span from its baseline to its row.
    pub rates: [f32; LANES],
    /// The lanes that have no straight path.
    pub switching: u64,
    /// The other lanes whose span is neither zero nor tame.
    pub wild: u64,
    /// The rows' categories, if they are all small.
    codes: Option<SmallCodes>,
}

/// The columns' courses, each worked out when a tree first needs it.
#[derive(Default)]
pub(super) struct Courses {
    courses: Vec<Course>,
    is_known: Vec<bool>,
}

impl Courses {
    /// Starts on other paths.
    pub fn forget(&mut self, n_columns: usize) {
        self.courses.resize(n_columns, Course::BLANK);
        self.is_known.clear();
        self.is_known.resize(n_columns, false);
    }

    #[inline(always)]
    pub fn find<S: Simd>(&mut self, simd: S, job: &Job<'_>, column: usize) -> &Course {
        if !self.is_known[column] {
            self.work_out(simd, job, column);
        }
        self.found(column)
    }

    /// The course of a column that has been through [`Courses::find`].
    #[inline(always)]
    pub fn found(&self, column: usize) -> &Course {
        &self.courses[column]
    }

    #[simd]
    #[inline(never)]
    fn work_out<S: Simd>(&mut self, simd: S, job: &Job<'_>, column: usize) {
        self.courses[column] = Course::new(simd, job.plan, &job.paths, column);
        self.is_known[column] = true;
    }
}

impl Course {
    const BLANK: Self = Self { rates: [0.0; LANES], switching: 0, wild: 0, codes: None };

    #[inline(always)]
    fn new<S: Simd>(simd: S, plan: &IgPlan, paths: &Paths<'_>, column: usize) -> Self {
        let mut course = Self::BLANK;
        let rows = &paths.rows.values[column];
        if plan.model.columns()[column].is_categorical() {
            course.codes = SmallCodes::new(rows, paths.rows.n_rows, paths.rows.missing[column]);
        }
        if plan.switching[column] {
            course.switching = u64::MAX;
            return course;
        }
        let mut spans = Lanes::ZERO;
        for vector in 0..Lanes::vectors::<S>(LANES) {
            let from = paths.baselines().load(simd, vector, column);
            let to = rows.load(simd, vector);
            let size = (to - from).abs();
            let is_tame = (size.simd_gt(LEAST_TAME_SPAN) | size.simd_eq(0.0))
                & size.simd_lt(GREATEST_TAME_SPAN);
            let first = vector * S::f64s::LEN;
            course.switching |= (!(from.is_finite() & to.is_finite())).to_bitmask() << first;
            course.wild |= (!is_tame).to_bitmask() << first;
            spans.store::<S>(vector, to - from);
        }
        course.wild &= !course.switching;
        // Lanes past the last row hold leftovers, which must not choose the way.
        let all_rows = paths.rows.all_rows();
        let all_switch = !course.switching & all_rows == 0;
        course.switching = if all_switch { u64::MAX } else { course.switching & all_rows };
        for (rate, span) in course.rates.iter_mut().zip(spans.0) {
            *rate = (span as f32).recip();
        }
        course
    }

    /// The lanes whose baseline goes left at a split on this column, and those whose row does.
    #[inline(always)]
    pub fn left_ends<S: Simd>(
        &self,
        simd: S,
        plan: &IgPlan,
        forest: &Forest,
        paths: &Paths<'_>,
        node: &FlatNode,
    ) -> [u64; 2] {
        let from = match paths.shared {
            Some(_) if node.tests_set() => {
                let [from, _] = paths.ends(0, node.column());
                u64::from(plan.sets.goes_right(forest, node, from)).wrapping_sub(1)
            }
            _ => paths.baselines().left_rows(simd, forest, node),
        };
        let to = match &self.codes {
            Some(codes) => plan.sets.left_rows(simd, node, codes),
            None => forest.left_rows(simd, node, paths.rows),
        };
        [from, to]
    }
}
