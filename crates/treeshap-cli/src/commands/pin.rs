//! `treeshap pin`

use std::path::PathBuf;

use anyhow::Result;
use treeshap_explain::{Data, Explainer, Monitor, Roles, Spec};

use crate::args::{FileArgs, MethodArgs, ModelArgs};
use crate::output::{destination, write_document};
use crate::terminal::notices;

/// Put the model, background, method and groups in one file, which every command takes as MODEL
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  treeshap pin model.json --background customers.csv --where 'defaulted = 0' -o credit.pin")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    method: MethodArgs,
    /// The file to write; its fingerprint is printed
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: PathBuf,
    /// Words to keep with it, such as who is in the background; a report shows them
    #[arg(long, value_name = "TEXT", help_heading = "Output")]
    note: Option<String>,
    /// Columns of the background that identify its rows, and are not features
    #[arg(long = "id", value_name = "COLUMNS", value_delimiter = ',', help_heading = "Data files")]
    ids: Vec<String>,
    #[command(flatten)]
    files: FileArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let output =
            destination(Some(&self.output), &[self.model.paths(), self.method.paths()].concat())?;
        let spec = Spec {
            note: self.note,
            ..self.method.spec(self.files.roles(&self.ids, Roles::default()))?
        };
        let model = self.model.open()?;
        let open = |path| model.open_data_with(path, &self.files.options()).map(Data::File);
        let explainer = Explainer::revised(
            &model,
            &spec,
            self.method.background.as_ref().map(open).transpose()?,
        )?;
        notices(explainer.notices());
        if let Some(note) = explainer.dropped_note() {
            notices(&[format!("the note {note:?} was about the old background, and is left out")]);
        }
        let pin = explainer.pin(None)?;
        // What cannot be used later is refused now.
        explainer.compile(Monitor::idle())?;
        write_document(&output, pin.bytes())?;
        if output.path().is_some() {
            write_document(
                &destination(None, &[])?,
                format!("{}\n", pin.fingerprint()).as_bytes(),
            )?;
        }
        Ok(())
    }
}
