//! `treeshap pin`

use std::path::PathBuf;

use anyhow::Result;
use treeshap_audit::Pin;

use crate::data::DataOptions;
use crate::job::{MethodArgs, Reading, compile};
use crate::model::ModelArgs;
use crate::output::Destination;
use crate::usage;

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
    /// Columns of the background that are not features, for a model without names
    #[arg(long = "id", value_name = "COLUMNS", value_delimiter = ',', help_heading = "Data files")]
    ids: Vec<String>,
    #[command(flatten)]
    options: DataOptions,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let destination = Destination::new(
            Some(&self.output),
            &[self.model.files(), self.method.files()].concat(),
        )?;
        self.method.check()?;
        if self.method.paired {
            return Err(usage(
                "paired references come with the rows, so they cannot be pinned; --match can",
            ));
        }
        let (model, pinned) = self.model.load()?;
        // A pinned explainer is a starting point here, which the options may change.
        let mut setup = pinned
            .map_or_else(|| treeshap_audit::Setup::new(&model, None), |pin| pin.setup().clone());
        self.method.apply(
            &mut setup,
            &Reading { options: &self.options, ignored: self.ids.clone(), rows: None },
        )?;
        setup.note = self.note.or(setup.note);
        let pin = Pin::new(&setup).or_else(|error| compile(&setup).and(Err(error.into())))?;
        destination.write_all(pin.bytes())?;
        match destination.extension() {
            Some(_) => Destination::new(None, &[])?
                .write_all(format!("{}\n", pin.fingerprint()).as_bytes()),
            None => Ok(()),
        }
    }
}
