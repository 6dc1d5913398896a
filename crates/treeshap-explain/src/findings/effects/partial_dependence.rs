//! The mean prediction over the background, as one or two features are set to each of some values.

use treeshap_audit::Sweep;
use treeshap_core::ndarray::{Array3, Axis, s};
use treeshap_core::{Ensemble, Monitor, Reference};
use treeshap_plot::{Effect, JointEffect, Plot};

use super::{EffectOptions, Grid, GridPoint, Ice, Measure, Varied, Vary};
use crate::findings::record::serialize_as_records;
use crate::findings::{Field, InputValue, Kind, Records, Value};
use crate::{Error, Explainer, Remedy, Result};

/// A curve over one feature, or a surface over two.
#[derive(Debug, Clone)]
pub struct PartialDependence {
    /// The one or two features, with their values.
    pub features: Vec<Varied>,
    /// The first feature's values, by the second's or else one, by outputs.
    pub values: Array3<f64>,
    /// What the numbers are.
    pub measure: Measure,
    /// The rows that they are a mean over.
    pub reference: Reference,
    model: Ensemble,
    notices: Vec<String>,
}

impl Explainer {
    /// The mean prediction over the whole background with a feature set to each of its values.
    pub fn partial_dependence<'a>(
        &self,
        feature: impl Into<Vary<'a>>,
        options: &EffectOptions,
    ) -> Result<PartialDependence> {
        Ok(self.partial_dependences(&[feature.into()], options)?.remove(0))
    }

    /// The same for each of several features, which is quicker than one at a time.
    pub fn partial_dependences(
        &self,
        features: &[Vary<'_>],
        options: &EffectOptions,
    ) -> Result<Vec<PartialDependence>> {
        let varied = self.resolve_grids(self.model().ensemble(), self.legend(), features)?;
        self.means_over(varied.into_iter().map(|one| vec![one]).collect(), options)
    }

    /// The same for every feature, each on the same kind of grid.
    pub fn every_partial_dependence(
        &self,
        grid: &Grid<'_>,
        options: &EffectOptions,
    ) -> Result<Vec<PartialDependence>> {
        let vary = |at| Vary { feature: format!("position:{at}").into(), grid: grid.clone() };
        let features: Vec<_> = (0..self.legend().inputs.len()).map(vary).collect();
        self.partial_dependences(&features, options)
    }

    /// The same with two features set to each pair of their values.
    pub fn joint_dependence(
        &self,
        features: &[Vary<'_>; 2],
        options: &EffectOptions,
    ) -> Result<PartialDependence> {
        let varied = self.resolve_grids(self.model().ensemble(), self.legend(), features)?;
        Ok(self.means_over(vec![varied], options)?.remove(0))
    }

    fn means_over(
        &self,
        sets: Vec<Vec<Varied>>,
        options: &EffectOptions,
    ) -> Result<Vec<PartialDependence>> {
        let background = self.background_table().ok_or_else(|| {
            Error::usage("partial dependence is a mean over rows").with_remedy(Remedy::Background)
        })?;
        let model = self.model().ensemble();
        let measure = self.measure(options)?;
        let sweeps: Vec<Sweep> = sets.iter().map(|features| sweep(features)).collect();
        let monitor = options.monitor.as_deref().unwrap_or(Monitor::idle());
        let means = treeshap_audit::partial_dependence(
            model,
            background,
            &sweeps,
            measure.quantity,
            monitor,
        )?;
        let mut notices = Vec::new();
        if !self.spec().columns.offsets.is_empty() {
            notices.push("the curves are for rows without an offset".into());
        }
        let finding = |(features, values)| PartialDependence {
            features,
            values,
            measure: measure.clone(),
            reference: background.reference(),
            model: model.clone(),
            notices: notices.clone(),
        };
        Ok(sets.into_iter().zip(means).map(finding).collect())
    }
}

pub(super) fn sweep(features: &[Varied]) -> Sweep {
    Sweep {
        inputs: features.iter().map(|feature| feature.input).collect(),
        values: features.iter().map(Varied::numbers).collect(),
    }
}

impl PartialDependence {
    /// The curve above the background's distribution, or a heat map of the surface. `ice` adds some
    /// rows' own curves, which must be over the same values.
    pub fn plot(&self, output: usize, ice: Option<&Ice>) -> Result<Plot> {
        let naming = self.measure.outputs.caption_end(output)?;
        let caption = format!("partial dependence over {}{naming}", self.reference);
        let quantity = self.measure.label("mean prediction");
        let (axis, places) = self.features[0].axis(&self.model);
        let values = self.values.slice(s![.., .., output]).select(Axis(0), &places);
        if ice.is_some_and(|ice| !self.has_values_of(ice)) {
            return Err(Error::usage(
                "rows' curves go with the partial dependence of one feature, on the same grid and scale",
            ));
        }
        if let Some(second) = self.features.get(1) {
            let (second_axis, places) = second.axis(&self.model);
            let values = values.select(Axis(1), &places);
            let features = [axis, second_axis];
            return Ok(JointEffect { features, values: values.view(), quantity, caption }.plot()?);
        }
        let lines = ice.map(|ice| ice.lines(output, &places));
        let lines = lines.as_ref().map(|lines| lines.view());
        Ok(Effect { feature: axis, values: values.column(0), lines, quantity, caption }.plot()?)
    }

    fn has_values_of(&self, ice: &Ice) -> bool {
        let [feature] = &self.features[..] else { return false };
        let bits = |varied: &Varied| varied.numbers().into_iter().map(f64::to_bits);
        feature.input == ice.feature.input
            && bits(feature).eq(bits(&ice.feature))
            && self.measure.quantity == ice.measure.quantity
    }
}

impl Records for PartialDependence {
    fn fields(&self) -> Vec<Field> {
        let mut fields = self.measure.outputs.fields();
        for prefix in &["", "other_"][..self.features.len()] {
            fields.extend(GridPoint::fields(prefix, InputValue::kind(self.model.schema())));
        }
        if self.features.len() == 1 {
            fields.push(Kind::Number.named("share"));
        }
        fields.extend([Kind::Text.named("unit"), Kind::Number.named("mean")]);
        fields
    }

    fn notices(&self) -> &[String] {
        &self.notices
    }

    fn for_each_record(&self, visit: &mut dyn FnMut(&[Value<'_>])) {
        for output in self.measure.shown.clone() {
            for ((first, second), &mean) in self.values.slice(s![.., .., output]).indexed_iter() {
                let mut record: Vec<_> = self.measure.outputs.values(output).collect();
                for (varied, at) in self.features.iter().zip([first, second]) {
                    record.extend(varied.points[at].values(&varied.feature));
                }
                if let [varied] = &self.features[..] {
                    record.push(varied.points[first].share.into());
                }
                record.extend([self.measure.unit.name().into(), mean.into()]);
                visit(&record);
            }
        }
    }
}

serialize_as_records!(PartialDependence);
