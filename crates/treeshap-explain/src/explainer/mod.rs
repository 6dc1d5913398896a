//! A model with its choices, checked and ready.

mod pinning;
mod resolve;
mod running;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, OnceLock, RwLock};

use treeshap_audit::Recipe;
use treeshap_core::ndarray::ArrayView2;
use treeshap_core::{Background, Input, Monitor, Player, ShapInteractions, SubsetInteractions};

pub(crate) use self::resolve::scale;
pub(crate) use self::running::{Chunking, for_each_run};
use crate::encode::{Encoder, FileReader, Layout, Mention, Side};
use crate::peers::Peers;
use crate::words::file_name;
use crate::{
    Cases, Code, Data, DataFile, Error, Legend, Model, Result, Roles, RowPlace, Series, Spec,
    Stream, Table,
};

/// A model with its choices, checked once. It cannot change, and can be shared between threads.
///
/// Every finding takes any [`Data`]. To ask several of the same rows, or to pick an output,
/// [read](Explainer::read) them first.
pub struct Explainer {
    model: Model,
    spec: Arc<Spec>,
    peers: Option<Peers>,
    encoder: Arc<Encoder>,
    pub(crate) recipe: Recipe,
    legend: Arc<Legend>,
    /// Whether the features' names are only `f0`, `f1` and so on, which a table's own may replace.
    has_default_names: bool,
    pub(crate) codes: Arc<BTreeMap<Player, Code>>,
    pub(crate) never: BTreeSet<Player>,
    notices: Vec<String>,
    dropped_note: Option<String>,
    spreads: OnceLock<Vec<f64>>,
    kernel: OnceLock<Box<dyn treeshap_core::Explainer>>,
    interactions: OnceLock<ShapInteractions>,
    /// The order of interactions that was last asked for, and its kernel.
    latest_order: RwLock<Option<(usize, Arc<SubsetInteractions>)>>,
}

impl std::fmt::Debug for Explainer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Explainer").field("legend", &self.legend).finish_non_exhaustive()
    }
}

impl Explainer {
    /// Opens a pinned explainer, or a model file for path-dependent SHAP values.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(&Model::open(path)?, &Spec::default(), None)
    }

    /// Checks the choices, reads the background and compiles the model. With a pinned explainer the
    /// choices may repeat what it holds, but not change it.
    pub fn new(model: &Model, spec: &Spec, background: Option<Data<'_>>) -> Result<Self> {
        let explainer = Self::uncompiled(model, spec, background)?;
        explainer.compile(&Monitor::default())?;
        Ok(explainer)
    }

    /// The model, with its labels where the background showed them to be.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The choices, with those of its pin.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// What its results are about.
    pub fn legend(&self) -> &Arc<Legend> {
        &self.legend
    }

    /// The features' names, if the model, the choices or the background give any.
    pub fn feature_names(&self) -> Option<&[String]> {
        (!self.has_default_names).then_some(&self.legend.inputs)
    }

    /// The background as the model reads it.
    pub fn background(&self) -> Option<ArrayView2<'_, f64>> {
        Some(self.background_table()?.table()?.0)
    }

    /// The same with its weights.
    pub(crate) fn background_table(&self) -> Option<&Background> {
        Some(self.peers.as_ref()?.table())
    }

    /// Each input's standard deviation in the background, if there is one.
    pub(crate) fn spreads(&self) -> Option<&[f64]> {
        let peers = self.peers.as_ref()?;
        Some(self.spreads.get_or_init(|| peers.spreads(self.model.ensemble.schema())))
    }

    /// What the user should know of how the model and the background were read.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// The note of the explainer that it was [changed](Explainer::changed) from, if that went with
    /// its background.
    pub fn dropped_note(&self) -> Option<&str> {
        self.dropped_note.as_deref()
    }

    /// The files that it was made from, which nothing that it writes may replace.
    pub fn files(&self) -> Vec<&Path> {
        let background = self.peers.as_ref().and_then(|peers| peers.path.as_deref());
        self.model.path().into_iter().chain(background).collect()
    }

    /// Such as `approved.csv, where age > 30`, if the background came from a file.
    pub(crate) fn describe_background(&self) -> Option<String> {
        self.peers.as_ref()?.describe(&self.spec)
    }

    /// The same, or else the name of the pin's file.
    pub(crate) fn describe_source(&self) -> Option<String> {
        let pin = self.model.pinned.as_ref().and(self.model.path());
        self.describe_background().or(pin.map(file_name))
    }

    /// Reads rows.
    pub fn read<'a>(&self, data: impl Into<Data<'a>>) -> Result<Cases> {
        self.checked(self.encoder.read(data.into(), Side::Rows)?)
    }

    /// Reads rows whose other columns have other roles than its choices give them.
    pub fn read_with<'a>(&self, data: impl Into<Data<'a>>, roles: Roles) -> Result<Cases> {
        self.checked(Arc::new(self.encoder.with_roles(roles)).read(data.into(), Side::Rows)?)
    }

    /// Reads some values of one input, each with its label if it is one.
    pub(crate) fn read_values(
        &self,
        input: Input,
        name: &str,
        series: &Series<'_>,
    ) -> Result<Vec<(f64, Option<String>)>> {
        self.encoder.values_of(input, name, series)
    }

    /// Reads a table that starts at row `first_row`, and whose notices owe nothing to any other.
    pub(crate) fn read_alone(&self, table: &dyn Table, first_row: usize) -> Result<Cases> {
        let cases = self.encoder.of_table(table, Side::Rows, Mention::EveryTime)?;
        self.checked(Cases { first_row, ..cases })
    }

    fn checked(&self, cases: Cases) -> Result<Cases> {
        self.check_width(cases.n_inputs())?;
        self.check_layout(&cases.layout)?;
        Ok(cases)
    }

    /// The same rows with their true labels, for a loss. A classifier takes its own classes.
    pub fn with_labels(&self, cases: Cases, labels: &Series<'_>) -> Result<Cases> {
        if self.legend.scale != treeshap_core::Scale::Loss {
            return Err(Error::usage(
                "labels play no part unless a loss is explained; leave them out",
            ));
        }
        cases.check_count("labels", labels.n_rows())?;
        let labels = self.encoder.labels(labels, Default::default());
        let labels = labels
            .map_err(|(row, error)| error.within(format!("the labels, {}", RowPlace::Row(row))))?;
        Ok(Cases { labels: Some(labels.into()), ..cases })
    }

    /// The same rows, each with the same row of `references` to be compared with.
    pub fn with_references<'a>(
        &self,
        cases: Cases,
        references: impl Into<Data<'a>>,
    ) -> Result<Cases> {
        if !self.spec.paired {
            return Err(Error::usage(
                "references play no part unless rows are paired; leave them out",
            ));
        }
        cases.with_references(&self.encoder.read(references.into(), Side::References)?)
    }

    /// Reads a file a chunk at a time, beside a file of references if rows are paired.
    pub fn stream(&self, rows: DataFile, references: Option<DataFile>) -> Result<Stream> {
        let name = rows.name();
        let layout = self.encoder.layout(rows.header(), Side::Rows);
        layout.and_then(|layout| self.check_layout(&layout)).map_err(|error| error.within(name))?;
        let open = |file, side| FileReader::new(file, self.encoder.clone(), side);
        let references = references.map(|file| open(file, Side::References)).transpose()?;
        let stream = Stream::new(open(rows, Side::Rows)?, references);
        let legend = self.legend_for_stream(&stream);
        Ok(stream.sized_for(legend.players.len() * legend.outputs.count))
    }

    fn check_width(&self, width: usize) -> Result<()> {
        let expected = if self.has_default_names && self.peers.is_none() {
            self.model.ensemble.schema().width
        } else {
            treeshap_core::Width::Exactly(self.legend.inputs.len())
        };
        if !expected.admits(width) {
            return Err(treeshap_core::Error::Width { what: "rows", expected, found: width }.into());
        }
        Ok(())
    }

    fn check_layout(&self, layout: &Layout) -> Result<()> {
        let Some(titles) = &layout.titles else { return Ok(()) };
        if let Some(given) = &self.spec.feature_names {
            titles.check_order(given)?;
        }
        match self.peers.as_ref().and_then(|peers| peers.titles.as_ref()) {
            Some(theirs) if self.model.ensemble.schema().names.is_none() => {
                titles.check_same(theirs)
            }
            _ => Ok(()),
        }
    }

    /// What the results for some rows are about. They take the table's names where there are no
    /// better ones.
    pub fn legend_for(&self, cases: &Cases) -> Arc<Legend> {
        self.legend_with(&cases.layout, cases.n_inputs())
    }

    /// The same for rows that are yet to be read.
    pub fn legend_for_stream(&self, stream: &Stream) -> Arc<Legend> {
        self.legend_with(stream.layout(), stream.layout().features.len())
    }

    fn legend_with(&self, layout: &Layout, width: usize) -> Arc<Legend> {
        let titles = layout.titles.as_ref().and_then(|titles| titles.meaningful());
        let keeps_spaces =
            self.spec.keeps_spaces && self.spec.feature_names.is_none() && layout.has_spaces;
        let names = match titles {
            _ if self.legend.has_groups() => return self.legend.clone(),
            Some(titles) if self.has_default_names || keeps_spaces => titles.clone(),
            _ if width != self.legend.inputs.len() => resolve::default_names(width),
            _ => return self.legend.clone(),
        };
        Arc::new(self.legend.renamed(names))
    }
}
