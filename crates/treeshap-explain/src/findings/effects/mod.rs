//! What the prediction does as a feature changes: for each row, and in the mean over the background.

mod grid;
mod ice;
mod partial_dependence;

use std::ops::Range;
use std::sync::Arc;

use treeshap_audit::Quantity;
use treeshap_core::{Monitor, Name, Unit};

pub use self::grid::{Grid, GridPoint, Spacing, Varied, Vary};
pub use self::ice::Ice;
pub use self::partial_dependence::PartialDependence;
use crate::{Error, Explainer, Outputs, Result, ScaleName};

/// What curves are made of.
#[derive(Debug, Clone, Default)]
pub struct EffectOptions {
    /// The raw output or the response. By default the response if the explainer explains that.
    pub scale: Option<ScaleName>,
    /// Only this output is reported.
    pub output: Option<Name>,
    /// Lets another thread stop the call.
    pub monitor: Option<Arc<Monitor>>,
}

/// What the numbers of a curve are.
#[derive(Debug, Clone)]
pub struct Measure {
    /// The model's outputs.
    pub outputs: Outputs,
    /// Those of them that are reported.
    pub shown: Range<usize>,
    /// The unit.
    pub unit: Unit,
    quantity: Quantity,
}

impl Explainer {
    fn measure(&self, options: &EffectOptions) -> Result<Measure> {
        let model = self.model().ensemble();
        let explained = self.spec().scale.filter(|&scale| scale != ScaleName::Loss);
        let (quantity, unit) = match crate::explainer::scale(options.scale.or(explained), model)? {
            treeshap_core::Scale::Raw => (Quantity::Raw, model.task().unit),
            treeshap_core::Scale::Response => (Quantity::Response, model.task().response_unit()),
            treeshap_core::Scale::Loss => {
                return Err(Error::usage("a curve shows the prediction, not a loss"));
            }
        };
        let outputs = Outputs::of_model(model, self.model().classes.as_deref());
        let shown = outputs.shown(options.output.as_ref())?;
        Ok(Measure { outputs, shown, unit, quantity })
    }
}

impl Measure {
    /// Such as `prediction (probability)`.
    fn label(&self, what: &str) -> String {
        format!("{what} ({})", self.unit)
    }
}
