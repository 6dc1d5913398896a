//! A model file or a pinned explainer, opened.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use treeshap_core::{Ensemble, Unit};
use treeshap_io::LoadOptions;

use crate::encode::{Layout, Side};
use crate::{DataFile, Error, FileOptions, Header, Result, Snapshot, Spec, pin};

/// A model, with the choices of its pin if it came from one. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Model {
    pub(crate) ensemble: Ensemble,
    /// The labels of its classes, unless they are 0, 1, 2 and so on.
    pub(crate) classes: Option<Arc<[String]>>,
    /// Whether a table may show that its lists of labels are for other columns.
    pub(crate) may_place_labels: bool,
    /// Whether a table has done so.
    pub(crate) are_labels_taught: bool,
    pub(crate) pinned: Option<Arc<Pinned>>,
    pub(crate) path: Option<PathBuf>,
}

#[derive(Debug)]
pub(crate) struct Pinned {
    pub snapshot: Snapshot,
    pub fingerprint: Arc<str>,
}

impl From<Ensemble> for Model {
    fn from(ensemble: Ensemble) -> Self {
        let task = ensemble.task();
        let are_classes = task.link.gives_classes() || task.unit == Unit::Probability;
        let mut classes = task.classes.clone();
        if classes.is_none() && are_classes {
            classes.clone_from(&task.output_names);
        }
        Self {
            may_place_labels: ensemble.schema().habits.labels_follow_category_columns,
            classes: classes.and_then(unless_numbered),
            ensemble,
            are_labels_taught: false,
            pinned: None,
            path: None,
        }
    }
}

fn unless_numbered(classes: Vec<String>) -> Option<Arc<[String]>> {
    let is_own_number = |(class, label): (usize, &String)| label.parse() == Ok(class as f64);
    (!classes.iter().enumerate().all(is_own_number)).then(|| classes.into())
}

impl Model {
    /// Opens a model file of any library, or a pinned explainer.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &LoadOptions::default())
    }

    /// The same, with what the file does not say.
    pub fn open_with(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        let path = path.as_ref();
        let model = Self::from_bytes(&Self::read(path)?, options);
        Ok(model.map_err(|error| error.within(path.display()))?.read_from(path))
    }

    /// The contents of a model file, decompressed, for [`Model::from_bytes`].
    pub fn read(path: &Path) -> Result<Vec<u8>> {
        treeshap_io::read(path).map_err(|error| Error::from(error).within(path.display()))
    }

    /// The same from the contents of a file.
    pub fn from_bytes(bytes: &[u8], options: &LoadOptions) -> Result<Self> {
        let bytes = &*treeshap_io::decompress(bytes)?;
        if !pin::is_pin(bytes) {
            let mut model = Self::from(options.from_bytes(bytes)?);
            model.may_place_labels &= options.label_columns.is_none() && options.labels.is_empty();
            return Ok(model);
        }
        if *options != LoadOptions::default() {
            return Err(Error::usage(
                "a pinned explainer holds its model as it was loaded, and takes no model options",
            ));
        }
        let pin::Opened { model, classes, snapshot, fingerprint } = pin::open(bytes)?;
        Ok(Self {
            may_place_labels: false,
            pinned: Some(Arc::new(Pinned { snapshot, fingerprint })),
            ..Self::from(model).with_classes(classes.unwrap_or_default())
        })
    }

    /// Says which file it came from, so that nothing written for it replaces that.
    pub fn read_from(self, path: &Path) -> Self {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        Self { path: Some(path), ..self }
    }

    /// Gives a classifier the labels of its classes, unless its file has them or they do not fit.
    pub fn with_classes(self, classes: Vec<String>) -> Self {
        let task = self.ensemble.task();
        let n_outputs = self.ensemble.n_outputs();
        let is_named =
            task.classes.is_some() || task.output_names.as_ref().is_some_and(|it| it.len() > 1);
        if is_named || classes.len() != n_outputs.max(2) {
            return self;
        }
        Self { classes: unless_numbered(classes), ..self }
    }

    /// The same with its labels where a table showed them to be.
    pub(crate) fn taught(&self, ensemble: Ensemble) -> Self {
        Self { ensemble, may_place_labels: false, are_labels_taught: true, ..self.clone() }
    }

    /// The trees.
    pub fn ensemble(&self) -> &Ensemble {
        &self.ensemble
    }

    /// The file that it came from.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The fingerprint, if it is a pinned explainer.
    pub fn fingerprint(&self) -> Option<&str> {
        self.pinned.as_ref().map(|pinned| &*pinned.fingerprint)
    }

    /// Opens a CSV, TSV, JSON Lines or Parquet file of rows for it.
    pub fn open_data(&self, path: impl AsRef<Path>) -> Result<DataFile> {
        self.open_data_with(path, &FileOptions::default())
    }

    /// The same, with what the file's content does not settle.
    pub fn open_data_with(
        &self,
        path: impl AsRef<Path>,
        options: &FileOptions,
    ) -> Result<DataFile> {
        DataFile::open(path.as_ref(), self.ensemble.schema(), options)
    }

    /// The columns that are read from a table of rows: each feature's, and then any other keys
    /// and the offsets.
    pub fn columns_in(&self, header: &Header, spec: &Spec) -> Result<Vec<usize>> {
        let layout = Layout::new(self.ensemble.schema(), header, spec, Side::Rows)?;
        let mut columns = layout.feature_columns();
        for &column in layout.consulted.iter().map(|(_, column)| column).chain(&layout.offsets) {
            if !columns.contains(&column) {
                columns.push(column);
            }
        }
        Ok(columns)
    }

    /// If neither it nor its pin has names for its features, what a header of rows calls them. As
    /// [`Spec::feature_names`], they let choices be made in those names.
    pub fn names_in(&self, header: &Header, spec: &Spec) -> Result<Option<Vec<String>>> {
        let schema = self.ensemble.schema();
        if schema.names.is_some() || self.pinned.is_some() {
            return Ok(None);
        }
        let titles = Layout::new(schema, header, spec, Side::Rows)?.titles;
        Ok(titles.and_then(|titles| Some(titles.meaningful()?.to_vec())))
    }
}
