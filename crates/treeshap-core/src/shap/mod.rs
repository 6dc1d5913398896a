//! TreeSHAP: the explainers, and the walks that they choose among.
//!
//! ```text
//!   Scaled -+- Raw -+- ShapKernel   sums of trees: quadrature, pairs, crowd, patterns or pieces
//!           |       +- Combined     the same against rows, if splits test combinations
//!           +- Enumerated           a probability or a loss, from every coalition
//!           +- Rescaled             the values of a `Raw`, times the link's slopes
//! ```

mod any_order;
mod combined;
mod crowd;
mod interactions;
mod kernel;
mod pair_numbers;
mod pairs;
mod patterns;
mod pieces;
mod plan;
mod planes;
mod quadrature;
mod raw;
mod reach;
mod row;
mod scaled;
mod subset_numbers;
mod tally;
mod weights;

pub use self::any_order::{
    MAX_SUBSET_VALUES, RowInteractions, Selection, SubsetInteractions, SubsetValues, Subsets,
    largest_places,
};
pub use self::interactions::{InteractionOptions, Interactions, PairSums, ShapInteractions};
pub use self::kernel::Walk;
use self::kernel::{Against, Settings, ShapKernel};
use self::raw::Raw;
pub use self::scaled::MAX_ENUMERATED;
use self::scaled::{Enumerated, Rescaled, Scaled};
use self::weights::Order;
use crate::engine::{Base, Runner, Transform, WeightedBlock};
use crate::groups::leading_columns;
use crate::{
    Background, Batch, Ensemble, Error, Explainer, Explanation, Groups, Index, Method, Monitor,
    Result, Scale, SimdLevel,
};

/// What [`TreeShap`] explains, and among whom it is shared.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ShapOptions {
    /// The quantity to attribute. Any but the raw output needs a background and, unless it is
    /// rescaled, at most [`MAX_ENUMERATED`] players. [`Scale::Loss`] needs [`Batch::with_labels`].
    pub scale: Scale,
    /// Gives [`Method::Rescaled`] values instead of exact ones, for any number of players.
    pub rescale: bool,
    /// Features that are known or unknown together.
    pub groups: Option<Groups>,
    /// Shapley or Banzhaf values.
    pub index: Index,
    /// The most memory for tables that stay with the explainer, or [`DEFAULT_TABLE_BYTES`]. What
    /// does not fit is worked out again in each call.
    pub table_bytes: Option<usize>,
    /// For tests: the walk that every tree takes if it can.
    #[doc(hidden)]
    pub walk: Option<Walk>,
}

/// The memory that an explainer may keep in tables, unless [`ShapOptions::table_bytes`] says otherwise.
pub const DEFAULT_TABLE_BYTES: usize = 128 << 20;

/// Exact Shapley or Banzhaf values, at any depth.
pub struct TreeShap(Runner<Scaled>);

impl TreeShap {
    /// An unknown feature sends a row both ways at each split, in proportion to the covers.
    ///
    /// Fails if the model has no covers.
    pub fn path_dependent(model: &Ensemble) -> Result<Self> {
        Self::with_options(model, None, &ShapOptions::default())
    }

    /// An unknown feature takes its value from a background row.
    pub fn interventional(model: &Ensemble, background: &Background) -> Result<Self> {
        Self::with_options(model, Some(background), &ShapOptions::default())
    }

    /// Interventional values with a background, and path-dependent ones without.
    pub fn with_options(
        model: &Ensemble,
        background: Option<&Background>,
        options: &ShapOptions,
    ) -> Result<Self> {
        Self::with_monitor(model, background, options, &Monitor::default())
    }

    /// [`TreeShap::with_options`], which `monitor` can stop: a large background takes time.
    pub fn with_monitor(
        model: &Ensemble,
        background: Option<&Background>,
        options: &ShapOptions,
        monitor: &Monitor,
    ) -> Result<Self> {
        let groups = options.groups.as_ref();
        let transform = Transform::new(model, options.scale)?;
        transform.check_unit()?;
        let model = transform.model();
        let settings = Settings {
            index: options.index,
            order: Order::Values,
            players: leading_columns(model, groups, background)?,
            table_bytes: options.table_bytes.unwrap_or(DEFAULT_TABLE_BYTES),
            forced: options.walk,
        };
        let mut method = method(background, options.index);
        let (kernel, base) = match background {
            Some(background) if !transform.is_identity() => {
                if options.rescale && options.index == Index::Banzhaf {
                    return Err(Error::Unsupported(
                        "Banzhaf values do not add up, so they cannot be rescaled".into(),
                    ));
                }
                let (prepared, base) = prepare(model, background, monitor)?;
                let kernel = if options.rescale {
                    method = Method::Rescaled;
                    let paired = Raw::new(model, Against::Paired, settings, monitor)?;
                    Scaled::Rescaled(Rescaled::new(paired, prepared, &transform)?)
                } else {
                    let Settings { index, players, .. } = settings;
                    Scaled::Enumerated(Enumerated::new(prepared, &transform, index, &players)?)
                };
                (kernel, base)
            }
            _ => {
                transform.check_without_background()?;
                let (kernel, base) = compile(model, background, settings, monitor)?;
                (Scaled::Raw(kernel), base)
            }
        };
        Runner::new(kernel, method, transform, base).grouped(groups).map(Self)
    }

    /// Runs on other vector instructions than the default.
    pub fn with_simd_level(mut self, level: SimdLevel) -> Self {
        self.0.level = level;
        self
    }
}

fn prepare(
    model: &Ensemble,
    background: &Background,
    monitor: &Monitor,
) -> Result<(Option<WeightedBlock>, Base)> {
    let prepared = WeightedBlock::with_monitor(model, background, monitor)?;
    let base = Base::from_background(background, prepared.as_ref());
    Ok((prepared, base))
}

/// The kernel for the raw outputs.
fn compile(
    model: &Ensemble,
    background: Option<&Background>,
    settings: Settings,
    monitor: &Monitor,
) -> Result<(Raw, Base)> {
    if let Some(background) = background {
        let (prepared, base) = prepare(model, background, monitor)?;
        let against = prepared.map_or(Against::Paired, Against::Background);
        return Ok((Raw::new(model, against, settings, monitor)?, base));
    }
    model.check_covers()?;
    let kernel = ShapKernel::new(model, Against::Covers, settings, monitor)?;
    let base = Base::from_covers(model, kernel.mean_prediction());
    Ok((Raw::Walks(kernel), base))
}

fn method(background: Option<&Background>, index: Index) -> Method {
    match (background, index) {
        (None, Index::Shapley) => Method::PathDependent,
        (Some(_), Index::Shapley) => Method::Interventional,
        (None, Index::Banzhaf) => Method::PathDependentBanzhaf,
        (Some(_), Index::Banzhaf) => Method::InterventionalBanzhaf,
    }
}

impl Explainer for TreeShap {
    fn model(&self) -> &Ensemble {
        self.0.model()
    }

    fn base_values(&self) -> Option<&[f64]> {
        self.0.base_values()
    }

    fn explain_into(&self, batch: Batch<'_>, explanation: &mut Explanation) -> Result<()> {
        self.0.run(batch, explanation)
    }
}
