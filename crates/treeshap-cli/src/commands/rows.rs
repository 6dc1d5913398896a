//! The arguments of a command that writes records for each row and output of a table.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use treeshap_core::Ensemble;

use crate::data::{Chunk, DataOptions, Extras, Id, Table};
use crate::model::ModelArgs;
use crate::output::{Field, Kind, Value};

#[derive(Debug, clap::Args)]
pub struct RowArgs {
    #[command(flatten)]
    pub model: ModelArgs,
    /// The rows: CSV, TSV, JSON Lines (each gzipped or not) or Parquet; - for a pipe
    #[arg(value_name = "DATA")]
    data: PathBuf,
    /// Columns to carry through to the output
    #[arg(long = "id", value_name = "COLUMNS", value_delimiter = ',', help_heading = "Output")]
    ids: Vec<String>,
    /// Only this output of a model that has several, by name or by number from 0
    #[arg(long, value_name = "OUTPUT", help_heading = "Output")]
    class: Option<String>,
    #[command(flatten)]
    pub options: DataOptions,
}

impl RowArgs {
    pub fn files(&self) -> Vec<&Path> {
        [self.model.files(), vec![&self.data]].concat()
    }

    /// Opens the rows, with these columns of numbers beside the features.
    pub fn open(&self, model: &Ensemble, numbers: &[String], ignored: &[String]) -> Result<Table> {
        let extras =
            Extras { ids: self.ids.clone(), numbers: numbers.to_vec(), ignored: ignored.to_vec() };
        Table::open(&self.data, model.schema(), &self.options, &extras)
    }

    /// Opens another file with the same features, which need not have the rows' extra columns.
    pub fn open_companion(
        &self,
        path: &Path,
        model: &Ensemble,
        mut extras: Extras,
    ) -> Result<Table> {
        extras.ignored.extend_from_slice(&self.ids);
        Table::open(path, model.schema(), &self.options, &extras)
    }

    /// How to identify the records of results with `n_outputs` outputs.
    pub fn keys(&self, model: &Ensemble, table: &Table, n_outputs: usize) -> Result<Keys> {
        let names = model.task().output_names.clone().filter(|names| names.len() == n_outputs);
        let mut outputs = 0..n_outputs;
        if let Some(class) = &self.class {
            let by_name = names.iter().flatten().position(|name| name == class);
            let Some(output) =
                by_name.or_else(|| class.parse().ok()).filter(|output| outputs.contains(output))
            else {
                let known = names
                    .map_or_else(|| format!("0 to {}", n_outputs - 1), |names| names.join(", "));
                bail!("there is no output {class:?}; the outputs are {known}");
            };
            outputs = output..output + 1;
        }
        Ok(Keys { ids: table.id_columns(), names, n_outputs, outputs })
    }
}

/// What identifies a record: its row, its output and the carried columns.
pub struct Keys {
    ids: Vec<(String, bool)>,
    names: Option<Vec<String>>,
    n_outputs: usize,
    /// The outputs to write.
    pub outputs: Range<usize>,
}

impl Keys {
    /// Each row and output to write.
    pub fn records(&self, chunk: &Chunk) -> impl Iterator<Item = (usize, usize)> {
        (0..chunk.n_rows()).flat_map(|row| self.outputs.clone().map(move |output| (row, output)))
    }

    /// The keys' fields, and then the command's own.
    pub fn fields(&self, own: Vec<Field>) -> Vec<Field> {
        let mut fields = vec![Kind::Integer.named("row"), Kind::Integer.named("output")];
        fields.extend(self.names.as_ref().map(|_| Kind::Text.named("output_name")));
        for (name, is_integer) in &self.ids {
            let mut name = name.clone();
            while fields.iter().chain(&own).any(|field| field.name == name) {
                name.insert_str(0, "id.");
            }
            fields.push(if *is_integer { Kind::Integer } else { Kind::Text }.named(name));
        }
        [fields, own].concat()
    }

    /// The start of a record.
    pub fn values<'a>(&'a self, chunk: &'a Chunk, row: usize, output: usize) -> Vec<Value<'a>> {
        let mut values = Vec::with_capacity(16);
        values.extend([chunk.first_row + row, output].map(Value::from));
        values.extend(self.names.as_ref().map(|names| Value::Text(&names[output])));
        values.extend(chunk.ids(row).iter().map(Value::from));
        values
    }

    /// Such as `row 3, account 1001, output setosa`.
    pub fn describe(&self, chunk: &Chunk, row: usize, output: usize) -> String {
        let mut parts = vec![format!("row {}", chunk.first_row + row)];
        for ((name, _), id) in self.ids.iter().zip(chunk.ids(row)) {
            parts.push(match id {
                Id::Null => format!("no {name}"),
                Id::Integer(id) => format!("{name} {id}"),
                Id::Text(id) => format!("{name} {id}"),
            });
        }
        if self.n_outputs > 1 {
            parts.push(format!(
                "output {}",
                self.names.as_ref().map_or(output.to_string(), |names| names[output].clone())
            ));
        }
        parts.join(", ")
    }
}
