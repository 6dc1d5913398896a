//! Where results go, and in what form.
//!
//! A finding gives its own records. JSON Lines keeps their nesting, while CSV and Parquet flatten
//! it. Tables for people are each command's own.

mod columns;
mod flat;
mod json_lines;
mod parquet;
mod picture;
pub mod table;

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use treeshap_explain::{Destination, Records, Value, Writer};

pub use self::picture::{Picture, PictureArgs};
use crate::args::check_stdin;
use crate::usage;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Write to this file, whole or not at all; its extension gives the format
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: a table on a terminal, else csv]
    #[arg(long)]
    format: Option<Format>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Table,
    Csv,
    Tsv,
    #[value(alias = "ndjson")]
    Jsonl,
    Parquet,
}

/// Checks that no input would be replaced. Nothing is created yet.
pub fn destination(path: Option<&Path>, inputs: &[&Path]) -> Result<Destination> {
    check_stdin(inputs)?;
    let destination = Destination::new(path, inputs)?;
    if destination.path().is_some() {
        console::set_colors_enabled(false);
    }
    Ok(destination)
}

/// Opens a destination, whose unfinished file Ctrl-C then removes.
fn open(destination: &Destination) -> Result<Writer> {
    let writer = destination.open()?;
    if let Some(draft) = writer.draft_path().map(Path::to_owned) {
        ctrlc::set_handler(move || {
            _ = std::fs::remove_file(&draft);
            std::process::exit(130);
        })?;
    }
    Ok(writer)
}

/// Writes a whole document.
pub fn write_document(destination: &Destination, bytes: &[u8]) -> Result<()> {
    let mut writer = open(destination)?;
    writer.write_all(bytes)?;
    Ok(writer.commit()?)
}

impl OutputArgs {
    pub fn allows_json_lines(&self) -> bool {
        matches!(self.format, None | Some(Format::Jsonl))
    }

    /// Settles the format.
    pub fn sink(&self, inputs: &[&Path]) -> Result<Sink> {
        let destination = destination(self.output.as_deref(), inputs)?;
        let is_terminal = destination.path().is_none() && std::io::stdout().is_terminal();
        let format = match (self.format, destination.extension()) {
            (Some(format), _) => format,
            (None, None) if is_terminal => Format::Table,
            (None, None) => Format::Csv,
            (None, Some(extension)) => Format::from_str(&extension, true).map_err(|_| {
                usage("the output's extension is not .csv, .tsv, .jsonl or .parquet; give the format with --format")
            })?,
        };
        if format == Format::Parquet && is_terminal {
            return Err(usage("Parquet cannot be shown on a terminal; use --output"));
        }
        let is_preview = is_terminal && self.format.is_none();
        Ok(Sink { destination, format, is_terminal, is_preview, open: None })
    }

    /// The same for a summary, which is a table even in a pipe and covers every row.
    pub fn summary_sink(&self, inputs: &[&Path]) -> Result<Sink> {
        let is_unspecified = self.format.is_none() && self.output.is_none();
        let format = if is_unspecified { Some(Format::Table) } else { self.format };
        Self { output: self.output.clone(), format }.sink(inputs)
    }
}

/// A writer of records in some format.
trait RecordWriter: Send {
    /// `values` follow the fields.
    fn write(&mut self, values: &[Value<'_>]) -> Result<()>;

    /// Writes out all that is held back, and hands back the writer.
    fn finish(self: Box<Self>) -> Result<Writer>;
}

/// An output, which is opened by the first thing written to it.
pub struct Sink {
    destination: Destination,
    format: Format,
    is_terminal: bool,
    is_preview: bool,
    open: Option<Open>,
}

enum Open {
    Records(Box<dyn RecordWriter>),
    Table(Writer),
}

impl Sink {
    pub fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    /// Whether the user asked for no format and is watching, and so gets only the first rows.
    pub fn is_preview(&self) -> bool {
        self.is_preview
    }

    pub fn is_table(&self) -> bool {
        self.format == Format::Table
    }

    /// Writes a finding's records, or else `text` for people.
    pub fn write(&mut self, finding: &dyn Records, text: impl FnOnce() -> String) -> Result<()> {
        if self.is_table() {
            return self.say(text);
        }
        if self.open.is_none() {
            let writer = open(&self.destination)?;
            let fields = finding.fields();
            self.open = Some(Open::Records(match self.format {
                Format::Jsonl => Box::new(json_lines::JsonLinesWriter::new(writer, fields)),
                Format::Parquet => Box::new(parquet::Parquet::new(writer, fields)?),
                Format::Tsv => {
                    Box::new(flat::DelimitedWriter::new(writer, fields, b'\t', self.is_terminal)?)
                }
                _ => Box::new(flat::DelimitedWriter::new(writer, fields, b',', self.is_terminal)?),
            }));
        }
        let mut outcome = Ok(());
        if let Some(Open::Records(writer)) = &mut self.open {
            finding.for_each_record(&mut |values| {
                if outcome.is_ok() {
                    outcome = writer.write(values);
                }
            });
        }
        outcome
    }

    /// Writes text, if the output is for people.
    pub fn say(&mut self, text: impl FnOnce() -> String) -> Result<()> {
        if self.is_table() && self.open.is_none() {
            self.open = Some(Open::Table(open(&self.destination)?));
        }
        if let Some(Open::Table(writer)) = &mut self.open {
            writer.write_all(text().as_bytes())?;
        }
        Ok(())
    }

    /// Without this call an output file never appears.
    pub fn finish(self) -> Result<()> {
        match self.open {
            Some(Open::Records(records)) => Ok(records.finish()?.commit()?),
            Some(Open::Table(writer)) => Ok(writer.commit()?),
            None => Ok(()),
        }
    }
}
