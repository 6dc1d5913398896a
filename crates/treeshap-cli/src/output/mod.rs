//! Where results go, and in what form.
//!
//! A command declares its [`Field`]s once and then writes records of [`Value`]s. JSON Lines keeps
//! their nesting, while CSV and Parquet flatten it. Tables for people are the command's own.

mod destination;
mod flat;
mod json_lines;
mod parquet;
mod record;
pub mod table;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;

pub use self::destination::{Destination, Writer};
pub use self::record::{Field, Kind, Value};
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
pub enum Format {
    Table,
    Csv,
    Tsv,
    #[value(alias = "ndjson")]
    Jsonl,
    Parquet,
}

impl OutputArgs {
    /// Settles the format and checks that no input would be replaced. Nothing is created yet.
    pub fn plan(&self, inputs: &[&Path]) -> Result<(Destination, Format)> {
        let mut destination = Destination::new(self.output.as_deref(), inputs)?;
        let format = match (self.format, destination.extension()) {
            (Some(format), _) => format,
            (None, None) if destination.is_terminal() => {
                destination.limit_to_preview();
                Format::Table
            }
            (None, None) => Format::Csv,
            (None, Some(extension)) => Format::from_str(&extension, true).map_err(|_| {
                usage("the output's extension is not .csv, .tsv, .jsonl or .parquet; give the format with --format")
            })?,
        };
        if format == Format::Parquet && destination.is_terminal() {
            return Err(usage("Parquet cannot be shown on a terminal; use --output"));
        }
        Ok((destination, format))
    }

    /// The same for a summary, which is a table even in a pipe and covers every row.
    pub fn plan_text(&self, inputs: &[&Path]) -> Result<(Destination, Format)> {
        let format = self.format.or(self.output.is_none().then_some(Format::Table));
        Self { output: self.output.clone(), format }.plan(inputs)
    }
}

/// A writer of records in some format.
pub trait Records: Send {
    /// `values` follow the fields.
    fn write(&mut self, values: &[Value<'_>]) -> Result<()>;

    /// Writes out all that is held back, and hands back the writer.
    fn finish(self: Box<Self>) -> Result<Writer>;
}

/// An open output.
pub enum Sink {
    Records(Box<dyn Records>),
    Table(Writer),
}

impl Sink {
    pub fn open(destination: &Destination, format: Format, fields: Vec<Field>) -> Result<Self> {
        let (writer, on_terminal) = (destination.open()?, destination.is_terminal());
        Ok(Self::Records(match format {
            Format::Table => return Ok(Self::Table(writer)),
            Format::Csv => Box::new(flat::Delimited::new(writer, fields, b',', on_terminal)?),
            Format::Tsv => Box::new(flat::Delimited::new(writer, fields, b'\t', on_terminal)?),
            Format::Jsonl => Box::new(json_lines::JsonLines::new(writer, &fields)),
            Format::Parquet => Box::new(parquet::Parquet::new(writer, fields)?),
        }))
    }

    /// Writes text for people, or else what `records` does.
    pub fn write(
        &mut self,
        text: impl FnOnce() -> String,
        records: impl FnOnce(&mut dyn Records) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Records(sink) => records(sink.as_mut()),
            Self::Table(writer) => Ok(writer.write_all(text().as_bytes())?),
        }
    }

    /// Without this call an output file never appears.
    pub fn finish(self) -> Result<()> {
        match self {
            Self::Records(records) => records.finish()?.commit(),
            Self::Table(writer) => writer.commit(),
        }
    }
}
