//! The arguments that name other backgrounds or methods to compare with the first.

use std::path::{Path, PathBuf};

use anyhow::Result;
use treeshap_explain::{Explainer, Filter, MethodName, Roles, Spec};

use super::{JobArgs, MethodArg};
use crate::job::Job;
use crate::terminal::notices;
use crate::usage;

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Alternatives (each may be repeated)")]
pub struct AlternativeArgs {
    /// Another background file, without the first one's --where and --where-response
    #[arg(long, value_name = "FILE")]
    vs_background: Vec<PathBuf>,
    /// Another condition, on --vs-background if it is given and else on --background
    #[arg(long, value_name = "CONDITION")]
    vs_where: Vec<Filter>,
    /// Other columns to match on, in the same file
    #[arg(long, value_name = "COLUMNS")]
    vs_match: Vec<String>,
    /// Another method
    #[arg(long, value_name = "METHOD", hide_possible_values = true)]
    vs_method: Vec<MethodArg>,
}

pub const NO_ALTERNATIVE: &str =
    "name something to compare with: --vs-background, --vs-where, --vs-match or --vs-method";

impl AlternativeArgs {
    pub fn paths(&self) -> Vec<&Path> {
        self.vs_background.iter().map(PathBuf::as_path).collect()
    }

    fn match_columns(&self) -> impl Iterator<Item = Vec<String>> {
        self.vs_match.iter().map(|columns| columns.split(',').map(String::from).collect())
    }

    /// The job, and an explainer for each alternative.
    pub fn open(&self, args: &JobArgs) -> Result<(Job, Vec<Explainer>)> {
        let job = args.open_reading(Roles {
            keys: self.match_columns().flatten().collect(),
            ..Roles::default()
        })?;
        let first = &job.explainer;
        let mut others = Vec::new();
        for (path, changes) in self.backgrounds(args, first.spec())? {
            let file = first.model().open_data_with(path, &args.rows.files.options())?;
            others.push(first.changed(&changes, Some(file.into()))?);
        }
        for &method in &self.vs_method {
            if method == MethodArg::Path
                && MethodName::of(first.legend().method) == MethodName::Path
            {
                return Err(usage("the first method is already path; give a --background"));
            }
            others.push(
                first.changed(&Spec { method: Some(method.into()), ..Spec::default() }, None)?,
            );
        }
        others.iter().for_each(|other| notices(other.notices()));
        Ok((job, others))
    }

    /// Each other background's file, and what is said of it.
    fn backgrounds<'a>(&'a self, args: &'a JobArgs, first: &Spec) -> Result<Vec<(&'a Path, Spec)>> {
        let alike = Spec {
            match_columns: first.match_columns.clone(),
            weights: first.weights.clone(),
            ..Spec::default()
        };
        let mut sources: Vec<(&Path, Spec)> =
            self.paths().into_iter().map(|path| (path, alike.clone())).collect();
        if self.vs_where.is_empty() && self.vs_match.is_empty() {
            return Ok(sources);
        }
        if sources.is_empty() {
            let path = args.method.background.as_deref().ok_or_else(|| {
                usage("--vs-where and --vs-match need the file that they apply to; name it with --vs-background")
            })?;
            let filter = first.filter.clone();
            let where_response = first.where_response.clone();
            sources.push((path, Spec { filter, where_response, ..alike }));
        }
        let mut refined = Vec::new();
        for (path, spec) in sources {
            for filter in &self.vs_where {
                refined.push((path, Spec { filter: Some(filter.clone()), ..spec.clone() }));
            }
            for match_columns in self.match_columns() {
                refined.push((path, Spec { match_columns, ..spec.clone() }));
            }
        }
        Ok(refined)
    }
}
