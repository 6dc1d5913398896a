//! The arguments of a command that writes records for each row and output of a table.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use treeshap_audit::Pin;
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
    pub data: PathBuf,
    /// Columns to carry through to the output
    #[arg(long = "id", value_name = "COLUMNS", value_delimiter = ',', help_heading = "Output")]
    pub ids: Vec<String>,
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

    /// Opens the rows, with the carried columns beside `extras`.
    pub fn open(&self, model: &Ensemble, extras: Extras) -> Result<Table> {
        Table::open(
            &self.data,
            model.schema(),
            &self.options,
            &Extras { ids: self.ids.clone(), ..extras },
        )
    }

    /// How to identify the records of results with `n_outputs` outputs.
    pub fn keys(
        &self,
        model: &Ensemble,
        pin: Option<&Pin>,
        table: &Table,
        n_outputs: usize,
    ) -> Result<Keys> {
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
        Ok(Keys {
            ids: table.id_columns(),
            fingerprint: pin.map(|pin| pin.fingerprint().clone()),
            names,
            n_outputs,
            outputs,
        })
    }
}

/// What identifies a record: its row, its output and the carried columns.
pub struct Keys {
    ids: Vec<(String, bool)>,
    /// That of the pinned explainer, if the model is one.
    pub fingerprint: Option<Arc<str>>,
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
        fields.extend(self.fingerprint.as_ref().map(|_| Kind::Text.named("fingerprint")));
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
        values.extend(self.fingerprint.as_deref().map(Value::Text));
        values.extend(chunk.ids(row)[..self.ids.len()].iter().map(Value::from));
        values
    }

    /// Such as `row 3, account 1001, output setosa`.
    pub fn describe(&self, chunk: &Chunk, row: usize, output: usize) -> String {
        let mut parts = vec![format!("row {}", chunk.first_row + row)];
        for ((name, _), id) in self.ids.iter().zip(chunk.ids(row)) {
            parts.push(if *id == Id::Null {
                format!("no {name}")
            } else {
                format!("{name} {}", id.text())
            });
        }
        parts.extend(self.describe_output(output));
        parts.join(", ")
    }

    /// Such as `output setosa`, if there are several.
    pub fn describe_output(&self, output: usize) -> Option<String> {
        let name = self.names.as_ref().map_or(output.to_string(), |names| names[output].clone());
        (self.n_outputs > 1).then(|| format!("output {name}"))
    }

    /// Whether a user means this row by `name`: its first carried column, or without any its number.
    pub fn is_called(&self, chunk: &Chunk, row: usize, name: &str) -> bool {
        match self.ids.is_empty() {
            true => name.trim().parse() == Ok(chunk.first_row + row),
            false => chunk.ids(row)[0].text() == name.trim(),
        }
    }

    /// The error for a name that [`Keys::is_called`] no row.
    pub fn no_row(&self, name: &str) -> anyhow::Error {
        match self.ids.first() {
            Some((column, _)) => anyhow::anyhow!("no row has {name:?} in the column {column:?}"),
            None => anyhow::anyhow!(
                "there is no row {name:?}; rows count from 0, or go by their first --id column"
            ),
        }
    }
}
