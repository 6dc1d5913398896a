//! Turns choices in names into an [`Explainer`] in positions. Every rule among them is here.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use treeshap_audit::{Against, Recipe, Rule};
use treeshap_core::{
    Background, Ensemble, Groups, Index, Monitor, Name, Scale, Schema, Unit, Width,
};

use super::Explainer;
use crate::encode::{Encoder, encode_alike, placement};
use crate::peers::{Peers, StoredPeers, StoredTable};
use crate::{
    Data, Error, Legend, MethodName, Model, Outputs, Remedy, ResponseRange, Result, ScaleName,
    Snapshot, Spec, wording,
};

impl Explainer {
    /// As [`Explainer::new`], but the model is compiled by the first call that needs it, or by
    /// [`Explainer::compile`]. Predictions and recourse never do.
    pub fn uncompiled(model: &Model, spec: &Spec, background: Option<Data<'_>>) -> Result<Self> {
        let Some(pinned) = Self::of_pin(model, spec)? else {
            return Self::resolve(model.clone(), spec.clone(), None, background);
        };
        if background.is_none() && !spec.has_choices() {
            return Ok(pinned);
        }
        let differs = |what: &str| {
            Error::usage(format!(
                "the pinned explainer has {what}; pin the model again to change that"
            ))
        };
        if spec.method.is_some_and(|method| Some(method) != pinned.spec.method) {
            return Err(differs(&format!("another method, {}", pinned.legend.method)));
        }
        if !pinned.changed(spec, background)?.has_same_choices(&pinned)? {
            return Err(differs(
                "another background, scale, grouping or wording than is asked for",
            ));
        }
        Ok(pinned)
    }

    /// As [`Explainer::uncompiled`], but a pinned explainer is only a starting point.
    pub fn revised(model: &Model, spec: &Spec, background: Option<Data<'_>>) -> Result<Self> {
        match Self::of_pin(model, &Spec::default())? {
            Some(pinned) => pinned.changed(spec, background),
            None => Self::uncompiled(model, spec, background),
        }
    }

    /// The same but for what `changes` say, and against another background if one is given. It has
    /// no fingerprint, and what was said of the old background does not outlive it.
    pub fn changed(&self, changes: &Spec, background: Option<Data<'_>>) -> Result<Self> {
        let is_path = changes.method == Some(MethodName::Path);
        let replaces_background = background.is_some() || changes.paired;
        if !replaces_background && changes.picks_rows() {
            return Err(needs_background(
                "a filter, weights and matching apply to a background as it is read",
            ));
        }
        let spec = self.spec.changed_by(changes, replaces_background);
        let peers = if replaces_background || is_path { None } else { self.peers.clone() };
        let model = Model { pinned: None, ..self.model.clone() };
        let mut changed = Self::resolve(model, spec, peers, background)?;
        if let (Some(note), None) = (&self.spec.note, &changed.spec.note) {
            changed.dropped_note = Some(note.clone());
        }
        Ok(changed)
    }

    /// The same choices and background for another model, such as a challenger. It must read its
    /// features as this one does, since the background is kept as it was read.
    pub fn for_model(&self, model: &Model) -> Result<Self> {
        let ours = self.model.ensemble.schema();
        let mut snapshot = self.snapshot();
        if model.ensemble.schema().names.is_none() {
            // It goes by position, and tables are then held to this one's order.
            snapshot.spec.feature_names = self.feature_names().map(<[_]>::to_vec);
        }
        let other = Self::restore(model, &snapshot)?;
        let is_alike = self.feature_names() == other.feature_names()
            && encode_alike(ours, other.model.ensemble.schema());
        if self.peers.is_some() && !is_alike {
            return Err(Error::usage(
                "this model has other features or categories than the first, so it cannot share its \
                 background; pin it with a background of its own",
            ));
        }
        Ok(other)
    }

    /// All of it but the model.
    pub fn snapshot(&self) -> Snapshot {
        let store = |peers: &Peers| StoredPeers {
            table: StoredTable::new(peers, &self.spec),
            titles: peers.titles.clone(),
        };
        let features = self.model.ensemble.schema().features.iter();
        let features = features.filter(|(_, feature)| !feature.seen_labels.is_empty());
        Snapshot {
            spec: Spec::clone(&self.spec),
            peers: self.peers.as_ref().map(store),
            labelled: self
                .model
                .are_labels_taught
                .then(|| placement::labelled_inputs(self.model.ensemble.schema())),
            seen_labels: features.map(|(&at, it)| (at, it.seen_labels.clone())).collect(),
        }
    }

    /// An uncompiled explainer of `model`, which may have fewer rounds than that of the snapshot.
    pub fn restore(model: &Model, snapshot: &Snapshot) -> Result<Self> {
        let mut model = model.clone();
        if let Some(inputs) = &snapshot.labelled {
            let mut schema = placement::place(model.ensemble.schema(), inputs);
            for (&input, labels) in &snapshot.seen_labels {
                schema.features.entry(input).or_default().seen_labels.clone_from(labels);
            }
            model = model.taught(model.ensemble.with_schema(schema)?);
        }
        let peers = snapshot.peers.as_ref().map(StoredPeers::restore).transpose()?;
        Self::resolve(model, snapshot.spec.clone(), peers, None)
    }

    /// The explainer that a pin holds, reading tables as `spec` says.
    fn of_pin(model: &Model, spec: &Spec) -> Result<Option<Self>> {
        let Some(pinned) = &model.pinned else { return Ok(None) };
        let mut columns = spec.columns.clone();
        if columns.offsets.is_empty() {
            columns.offsets.clone_from(&pinned.snapshot.spec.columns.offsets);
        }
        let spec = Spec {
            keeps_spaces: spec.keeps_spaces,
            columns,
            table_bytes: spec.table_bytes,
            ..pinned.snapshot.spec.clone()
        };
        let peers = pinned.snapshot.peers.as_ref().map(StoredPeers::restore).transpose()?;
        Self::resolve(model.clone(), spec, peers, None).map(Some)
    }

    fn has_same_choices(&self, other: &Self) -> Result<bool> {
        let against = |it: &Self| it.peers.as_ref().map(|peers| peers.against.sorted()).transpose();
        let switching = |it: &Self| BTreeSet::from_iter(it.recipe.rule().switching().to_vec());
        let legend = |it: &Self| Legend { fingerprint: None, ..Legend::clone(&it.legend) };
        Ok(legend(self) == legend(other)
            && switching(self) == switching(other)
            && (&self.codes, &self.never) == (&other.codes, &other.never)
            && self.spec.match_columns == other.spec.match_columns
            && match (against(self)?, against(other)?) {
                (Some(ours), Some(theirs)) => ours.has_same_rows(&theirs),
                (ours, theirs) => ours.is_none() && theirs.is_none(),
            })
    }

    /// The background is `data` if there is any, and else `peers`.
    fn resolve(
        mut model: Model,
        spec: Spec,
        mut peers: Option<Peers>,
        data: Option<Data<'_>>,
    ) -> Result<Self> {
        let method = check_usage(&spec, peers.is_some() || data.is_some())?;
        let scale = scale(spec.scale, &model.ensemble)?;
        let spec = Arc::new(spec);
        let classes = model.classes.clone();
        let mut encoder = Arc::new(Encoder::new(
            &model.ensemble,
            spec.clone(),
            classes.as_deref(),
            model.may_place_labels,
        ));
        let mut notices = model.ensemble.origin().notices.clone();
        if let Some(data) = data {
            let outputs = Outputs::of_model(&model.ensemble, classes.as_deref());
            let read = Peers::read(&encoder, data, &spec, &outputs)?;
            if read.model.schema() != model.ensemble.schema() {
                encoder = Arc::new(encoder.settled(&read.model));
                model = model.taught(read.model);
            }
            notices.extend(read.notices);
            peers = Some(read.peers);
        }

        let names = feature_names(&spec, &model.ensemble, peers.as_ref())?;
        let has_default_names = names.is_none();
        if let (Some(names), None) = (&names, &model.ensemble.schema().names) {
            encoder = Arc::new(encoder.naming(names));
        }
        let table = peers.as_ref().and_then(|peers| peers.table().table());
        let width = table.map_or(model.ensemble.n_features(), |(rows, _)| rows.ncols());
        let names = names.unwrap_or_else(|| default_names(width));
        let schema =
            Schema { names: Some(names.clone()), ..Schema::new(Width::Exactly(names.len())) };

        let rule = rule(&spec, method, &schema, peers.as_ref())?;
        let groups = if spec.groups.is_empty() {
            None
        } else {
            Some(Groups::new(&schema, spec.groups.clone())?)
        };
        let explained = match (method, &peers) {
            (MethodName::Path, Some(peers)) => {
                model.ensemble.with_covers_from(peers.table(), Monitor::idle())?
            }
            _ => model.ensemble.clone(),
        };
        let recipe =
            Recipe::new(&explained, rule, scale, groups)?.with_table_bytes(spec.table_bytes);
        let mut legend = Legend::new(&recipe, names, classes.as_deref());
        legend.fingerprint = model.pinned.as_ref().map(|pinned| pinned.fingerprint.clone());
        let find = |name: &Name| {
            legend.find_player(name).map_err(|it| it.within("the features that are never cited"))
        };
        Ok(Self {
            never: spec.never.iter().map(find).collect::<Result<_>>()?,
            codes: Arc::new(wording::resolve(&spec, &legend, model.ensemble.schema())?),
            legend: Arc::new(legend),
            model,
            spec,
            peers,
            encoder,
            recipe,
            has_default_names,
            notices,
            dropped_note: None,
            spreads: OnceLock::new(),
            kernel: OnceLock::new(),
            interactions: OnceLock::new(),
            latest_order: Default::default(),
        })
    }
}

pub(super) fn default_names(width: usize) -> Arc<[String]> {
    (0..width).map(|input| format!("f{input}")).collect()
}

fn needs_background(cause: &str) -> Error {
    Error::usage(cause).with_remedy(Remedy::Background)
}

/// Refuses what makes no sense whatever the files hold, and gives the method.
fn check_usage(spec: &Spec, has_table: bool) -> Result<MethodName> {
    use MethodName::*;
    let has_background = has_table || spec.paired;
    let method = spec.method.unwrap_or(if has_background { Interventional } else { Path });
    let is_raw = matches!(spec.scale, None | Some(ScaleName::Raw));
    let fault = match method {
        Interventional | Ig if !has_background => {
            return Err(needs_background("this method compares rows with others"));
        }
        Path if spec.paired || !spec.match_columns.is_empty() => {
            "path-dependent values count one set of covers, so rows cannot be paired or matched"
        }
        Path | Interventional if !spec.switching.is_empty() => "only TreeIG has switching features",
        Ig if spec.banzhaf || spec.rescale => "Banzhaf values and rescaling do not apply to TreeIG",
        _ if spec.rescale && spec.banzhaf => {
            "Banzhaf values do not add up, so they cannot be rescaled"
        }
        _ if spec.rescale && (is_raw || !has_background) => {
            "rescaling needs background rows, and a response or a loss as the scale"
        }
        _ if spec.picks_rows() && (spec.paired || !has_table) => {
            "a filter, weights and matching need a background whose rows are not paired"
        }
        _ if spec.where_response.is_some() && !spec.columns.offsets.is_empty() => {
            ResponseRange::NOT_WITH_OFFSETS
        }
        _ if spec.columns.label.is_some() && spec.scale != Some(ScaleName::Loss) => {
            "labels play no part unless a loss is explained"
        }
        _ => return Ok(method),
    };
    Err(Error::usage(fault))
}

pub(crate) fn scale(name: Option<ScaleName>, model: &Ensemble) -> Result<Scale> {
    let unit = model.task().response_unit();
    match name {
        None | Some(ScaleName::Raw) => Ok(Scale::Raw),
        Some(ScaleName::Probability) if unit != Unit::Probability => {
            let cause = format!("this model's response is in {unit}, not a probability");
            Err(Error::choice(cause).with_remedy(Remedy::ResponseScale))
        }
        Some(ScaleName::Response | ScaleName::Probability) => Ok(Scale::Response),
        Some(ScaleName::Loss) => Ok(Scale::Loss),
    }
}

/// The names that were given, or the model's, or the background's.
fn feature_names(
    spec: &Spec,
    model: &Ensemble,
    peers: Option<&Peers>,
) -> Result<Option<Arc<[String]>>> {
    let titles = peers.and_then(|peers| peers.titles.as_ref());
    let Some(given) = &spec.feature_names else {
        return Ok(model
            .schema()
            .names
            .as_ref()
            .or(titles.and_then(|it| it.meaningful()))
            .cloned());
    };
    titles.map_or(Ok(()), |titles| titles.check_order(given))?;
    let table = peers.and_then(|peers| peers.table().table());
    let width = table.map_or(model.schema().width, |(rows, _)| Width::Exactly(rows.ncols()));
    if !width.admits(given.len()) {
        let holder = if table.is_some() { "the background has" } else { "the model takes" };
        let cause =
            format!("there are {} named features, but {holder} {width} columns", given.len());
        let has_spare_columns = titles.is_some() && width.least() > given.len();
        let error = Error::columns(cause);
        return Err(if has_spare_columns { error.with_remedy(Remedy::Ignore) } else { error });
    }
    Ok(Some(given[..].into()))
}

fn rule(spec: &Spec, method: MethodName, schema: &Schema, peers: Option<&Peers>) -> Result<Rule> {
    let index = if spec.banzhaf { Index::Banzhaf } else { Index::Shapley };
    let against = match peers {
        Some(peers) if !spec.paired => peers.against.clone(),
        _ => Against::Background(Background::paired()),
    };
    Ok(match method {
        MethodName::Path => Rule::PathDependent(index),
        MethodName::Interventional if spec.rescale => Rule::Rescaled(against),
        MethodName::Interventional => Rule::Interventional(index, against),
        MethodName::Ig => {
            let find = |name: &Name| {
                schema
                    .find(name.clone())
                    .map_err(|it| Error::from(it).within("the switching features"))
            };
            Rule::TreeIg {
                baselines: against,
                switching: spec.switching.iter().map(find).collect::<Result<_>>()?,
            }
        }
    })
}
