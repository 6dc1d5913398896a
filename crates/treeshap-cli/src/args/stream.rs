//! `--stream`, which answers each line of the standard input as it comes.

use std::io;
use std::path::Path;

use anyhow::Result;
use treeshap_explain::{Data, Explainer, Legend, Query, Question, Responder, Roles, Spec};

use super::{MethodArgs, RowArgs, check_stdin};
use crate::output::OutputArgs;
use crate::terminal::notices;
use crate::{remedies, usage};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Serving")]
pub struct StreamArgs {
    /// With - as DATA, answer each JSON object on the standard input with a line of JSON, at once
    #[arg(long = "stream", id = "stream", conflicts_with = "output")]
    pub is_on: bool,
    /// The keys of a model that has no feature names, in the order of its features
    #[arg(long, value_name = "NAMES", value_delimiter = ',', requires = "stream")]
    feature_names: Option<Vec<String>>,
}

impl StreamArgs {
    /// Serves until the input ends. `method` is left out by a command that has none.
    pub fn serve(
        &self,
        rows: &RowArgs,
        method: Option<&MethodArgs>,
        output: &OutputArgs,
        question: impl FnOnce(&Legend) -> Result<Question>,
    ) -> Result<()> {
        check_usage(rows, method, output)?;
        let explainer = self.open(rows, method)?;
        notices(explainer.notices());
        let query = Query {
            question: question(explainer.legend())?,
            output: rows.class.clone(),
            sparse: rows.files.options().sparse,
        };
        let responder = Responder::new(explainer, query)?;
        let input = io::BufReader::with_capacity(1 << 16, io::stdin());
        Ok(responder.serve(input, io::stdout().lock(), |error| error.message(remedies::option))?)
    }

    fn open(&self, rows: &RowArgs, method: Option<&MethodArgs>) -> Result<Explainer> {
        let mut spec = match method {
            Some(method) => method.spec(Roles::default())?,
            None => Spec::default(),
        };
        spec.columns = rows.files.roles(&rows.ids, spec.columns);
        spec.feature_names.clone_from(&self.feature_names);
        let model = rows.model.open()?;
        if spec.feature_names.is_some() && model.ensemble().schema().names.is_some() {
            return Err(usage("the model has feature names of its own; leave out --feature-names"));
        }
        let open = |path| model.open_data_with(path, &rows.files.options());
        let background = method.and_then(|method| method.background.as_ref());
        let background = background.map(open).transpose()?;
        Ok(Explainer::uncompiled(&model, &spec, background.map(Data::File))?)
    }
}

fn check_usage(rows: &RowArgs, method: Option<&MethodArgs>, output: &OutputArgs) -> Result<()> {
    if rows.data != Path::new("-") {
        return Err(usage("--stream reads the standard input; give - in place of the data file"));
    }
    check_stdin(&[rows.paths(), method.map(MethodArgs::paths).unwrap_or_default()].concat())?;
    if !output.allows_json_lines() {
        return Err(usage("--stream always writes lines of JSON; leave out --format"));
    }
    let has_background = method.is_some_and(|method| method.background.is_some());
    if let Some(option) = rows.files.first_csv_option()
        && !has_background
    {
        return Err(usage(format!("{option} is for CSV files, and --stream reads JSON")));
    }
    Ok(())
}
