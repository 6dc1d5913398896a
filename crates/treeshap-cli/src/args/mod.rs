//! The arguments that commands share. Each group becomes a value of `treeshap-explain`.

mod actions;
mod alternatives;
mod curves;
mod files;
mod method;
mod model;
mod stream;

use std::path::{Path, PathBuf};

use anyhow::Result;
use treeshap_explain::{Adverse, Data, Explainer, Model, Name, Roles, Spec};

pub use self::actions::{ActionArgs, parse_limit};
pub use self::alternatives::{AlternativeArgs, NO_ALTERNATIVE};
pub use self::curves::CurveArgs;
pub use self::files::FileArgs;
pub use self::method::{MethodArg, MethodArgs, ScaleArg};
pub use self::model::ModelArgs;
pub use self::stream::StreamArgs;
use crate::job::Job;
use crate::terminal::notices;
use crate::usage;

/// A model and some rows.
#[derive(Debug, clap::Args)]
pub struct RowArgs {
    #[command(flatten)]
    pub model: ModelArgs,
    /// The rows: CSV, TSV, JSON Lines (each gzipped or not) or Parquet; - for a pipe
    #[arg(value_name = "DATA")]
    pub data: PathBuf,
    /// Columns to carry through to the output
    #[arg(long = "id", value_name = "COLUMNS", value_delimiter = ',', help_heading = "Output")]
    ids: Vec<String>,
    /// Only this output of a model that has several, by name or by number from 0
    #[arg(long, value_name = "OUTPUT", help_heading = "Output", value_parser = parse_name)]
    class: Option<Name>,
    #[command(flatten)]
    pub files: FileArgs,
}

/// The same, with how they are explained.
#[derive(Debug, clap::Args)]
pub struct JobArgs {
    #[command(flatten)]
    pub rows: RowArgs,
    #[command(flatten)]
    pub method: MethodArgs,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum AdverseArg {
    /// A high prediction is bad for the row, as a risk of default is
    High,
    /// A low one is, as a chance of approval is
    Low,
}

impl From<AdverseArg> for Adverse {
    fn from(adverse: AdverseArg) -> Self {
        match adverse {
            AdverseArg::High => Self::High,
            AdverseArg::Low => Self::Low,
        }
    }
}

pub fn parse_name(text: &str) -> Result<Name, std::convert::Infallible> {
    Ok(Name::typed(text))
}

impl RowArgs {
    pub fn paths(&self) -> Vec<&Path> {
        [self.model.paths(), vec![&self.data]].concat()
    }

    /// For what needs no method.
    pub fn open(&self) -> Result<Job> {
        self.open_with(Spec::default(), None)
    }

    pub fn open_with(&self, spec: Spec, background: Option<&Path>) -> Result<Job> {
        self.open_for(self.model.open()?, spec, background)
    }

    fn open_for(&self, model: Model, spec: Spec, background: Option<&Path>) -> Result<Job> {
        let mut spec = Spec { columns: self.files.roles(&self.ids, spec.columns), ..spec };
        let open = |path: &Path| model.open_data_with(path, &self.files.options());
        let rows = open(&self.data)?;
        spec.feature_names =
            model.names_in(rows.header(), &spec).map_err(|it| it.within(self.data.display()))?;
        let mut background = background.map(open).transpose()?;
        // Paired references are streamed beside the rows.
        let references = if spec.paired { background.take() } else { None };
        let explainer = Explainer::uncompiled(&model, &spec, background.map(Data::File))?;
        notices(explainer.notices());
        let stream = explainer.stream(rows, references)?;
        Ok(Job { explainer, stream, output: self.class.clone() })
    }
}

impl JobArgs {
    pub fn paths(&self) -> Vec<&Path> {
        [self.rows.paths(), self.method.paths()].concat()
    }

    pub fn open(&self) -> Result<Job> {
        self.open_reading(Roles::default())
    }

    /// `roles` are more columns to read from the rows.
    pub fn open_reading(&self, roles: Roles) -> Result<Job> {
        let spec = self.method.spec(roles)?;
        self.rows.open_with(spec, self.method.background.as_deref())
    }

    /// The same rows for another model, which the model options do not apply to. A pinned explainer
    /// keeps its own choices; any other model takes those of the `first`.
    pub fn open_challenger(&self, path: &Path, first: &Explainer, roles: Roles) -> Result<Job> {
        if self.paths().contains(&Path::new("-")) {
            return Err(usage("with --vs-model each file is read twice, so none can be a pipe"));
        }
        let model = Model::open(path)?;
        let spec = self.method.spec(roles)?;
        if model.fingerprint().is_some() {
            return self.rows.open_for(
                model,
                Spec { columns: spec.columns, ..Spec::default() },
                None,
            );
        }
        if first.model().fingerprint().is_none() {
            return self.rows.open_for(model, spec, self.method.background.as_deref());
        }
        let explainer = first.for_model(&model).map_err(|error| error.within(path.display()))?;
        let rows = model.open_data_with(&self.rows.data, &self.rows.files.options())?;
        let stream = explainer.stream(rows, None)?;
        Ok(Job { explainer, stream, output: self.rows.class.clone() })
    }
}

/// Fails if the standard input would have to be read twice.
pub fn check_stdin(paths: &[&Path]) -> Result<()> {
    if paths.iter().filter(|&&path| path == Path::new("-")).count() > 1 {
        return Err(usage("only one file can come from the standard input"));
    }
    Ok(())
}
