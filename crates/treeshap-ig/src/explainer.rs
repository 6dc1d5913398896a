//! The public explainer.

use std::sync::Arc;

use treeshap_core::engine::{Base, LANES, Runner, Transform, WeightedBlock, try_zeros};
use treeshap_core::ndarray::ArrayView1;
use treeshap_core::{
    Background, Batch, Ensemble, Error, Explainer, Explanation, Groups, Method, Reference, Result,
    Scale, SimdLevel,
};

use crate::kernel::{IgKernel, Scratch, WalkKind};
use crate::plan::IgPlan;
use crate::trace::{Recorder, Trace};

/// What [`TreeIg`] explains, and how features travel.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct IgOptions {
    /// The quantity to attribute. [`Scale::Loss`] needs [`Batch::with_labels`].
    pub scale: Scale,
    /// Features that switch instead of moving. This suits flags and one-hot columns, where the
    /// threshold that a library happens to put between 0 and 1 means nothing.
    pub switching: Vec<usize>,
    /// Features whose values are reported as one sum. A trace still names single features.
    pub groups: Option<Groups>,
}

/// Exact integrated gradients for a tree ensemble. Several baselines give their weighted mean.
pub struct TreeIg {
    runner: Runner<IgKernel>,
    baselines: Background,
}

impl TreeIg {
    /// Explains the raw outputs.
    pub fn new(model: &Ensemble, baselines: &Background) -> Result<Self> {
        Self::with_options(model, baselines, &IgOptions::default())
    }

    /// Explains another scale, or with features declared as switching.
    pub fn with_options(
        model: &Ensemble,
        baselines: &Background,
        options: &IgOptions,
    ) -> Result<Self> {
        let transform = Transform::new(model, options.scale)?;
        transform.check_unit()?;
        let plan = Arc::new(IgPlan::new(transform.model(), &options.switching)?);
        Self::from_plan(plan, baselines, transform, options.groups.as_ref(), None)
    }

    /// For tests: sends every tree that can take it through one walk, whatever that costs.
    #[doc(hidden)]
    pub fn with_walk(self, walk: WalkKind) -> Result<Self> {
        let IgKernel { plan, transform, .. } = self.runner.kernel();
        let mut plan = plan.clone();
        if walk == WalkKind::General {
            // This walk gets the intervals that are too many to unfold, so it is tested without unfolding.
            let columns = plan.model.columns().iter().zip(&plan.switching);
            let declared = columns.filter(|&(_, &switches)| switches).map(|(it, _)| it.input().0);
            plan = Arc::new(IgPlan::as_written(transform.model(), &declared.collect::<Vec<_>>())?);
        }
        let groups = self.runner.groups();
        let forced = Self::from_plan(plan, &self.baselines, transform.clone(), groups, Some(walk))?;
        Ok(forced.with_simd_level(self.runner.level))
    }

    fn from_plan(
        plan: Arc<IgPlan>,
        baselines: &Background,
        transform: Transform,
        groups: Option<&Groups>,
        forced: Option<WalkKind>,
    ) -> Result<Self> {
        let prepared = WeightedBlock::new(transform.model(), baselines)?;
        let base = Base::from_background(baselines, prepared.as_ref());
        let kernel = IgKernel::new(plan, prepared.map(Arc::new), transform.clone(), forced);
        let runner = Runner::new(kernel, Method::TreeIg, transform, base);
        Ok(Self { runner: runner.grouped(groups)?, baselines: baselines.clone() })
    }

    /// Runs on other vector instructions than the default.
    pub fn with_simd_level(mut self, level: SimdLevel) -> Self {
        self.runner.level = level;
        self
    }

    /// One explanation for each baseline, in order, instead of their mean.
    pub fn explain_each_baseline<'a>(
        &self,
        batch: impl Into<Batch<'a>>,
    ) -> Result<Vec<Explanation>> {
        let batch = batch.into();
        let kernel = self.runner.kernel();
        let Some((table, _)) = self.baselines.table() else {
            return Ok(vec![self.explain(batch)?]);
        };
        self.runner.check(&batch)?;
        let shape =
            (table.nrows(), batch.n_rows(), batch.rows.dim().1, kernel.transform.n_outputs());
        // Fails at once if the explanations would not all fit in memory.
        try_zeros(shape)?;
        let paired = Self::from_plan(
            kernel.plan.clone(),
            &Background::paired(),
            kernel.transform.clone(),
            self.runner.groups(),
            kernel.forced,
        )?;
        let explain = |baseline: ArrayView1<'_, f64>| {
            let repeated = baseline
                .broadcast((batch.n_rows(), baseline.len()))
                .expect("a row broadcasts to rows");
            let mut explanation = paired.explain(batch.reborrow().with_references(repeated))?;
            explanation.reference = Reference::Table { rows: 1, weighted: false };
            Ok(explanation)
        };
        table.rows().into_iter().map(explain).collect()
    }

    /// Each row's path, jump by jump. It needs one baseline, or paired ones.
    pub fn trace<'a>(&self, batch: impl Into<Batch<'a>>) -> Result<Vec<Trace>> {
        if let Reference::Table { rows: rows @ 2.., .. } = self.baselines.reference() {
            return Err(Error::Unsupported(format!(
                "a trace follows one path, but there are {rows} baselines; give one, or pair them with the rows"
            )));
        }
        let batch = batch.into();
        let kernel = self.runner.kernel();
        let totals = self.explain(batch)?;
        let mut recorder = Recorder::new(
            self.model().columns().iter().map(|column| column.input().0).collect(),
            kernel.transform.n_outputs(),
        );
        let mut scratch = Scratch::default();
        let mut traces = Vec::with_capacity(batch.n_rows());
        for first in (0..batch.n_rows()).step_by(LANES) {
            let part = batch.slice(first..batch.n_rows().min(first + LANES));
            self.runner.with_portion(part, first, |portion| {
                kernel.for_each_tile(portion, |_, paths, _| {
                    for row in 0..paths.rows.n_rows {
                        let record = |column, crossing, output, amount| {
                            recorder.record(column, crossing, output, amount)
                        };
                        kernel.follow(portion, &paths, row, &mut scratch, record)?;
                        let base = totals.base_values.row(first + row).to_vec();
                        let prediction = totals.predictions.row(first + row).to_vec();
                        traces.push(Trace { base, prediction, events: recorder.take() });
                    }
                    Ok(())
                })
            })?;
        }
        Ok(traces)
    }
}

impl Explainer for TreeIg {
    fn model(&self) -> &Ensemble {
        self.runner.model()
    }

    fn base_values(&self) -> Option<&[f64]> {
        self.runner.base_values()
    }

    fn explain_into(&self, batch: Batch<'_>, explanation: &mut Explanation) -> Result<()> {
        self.runner.run(batch, explanation)
    }
}
