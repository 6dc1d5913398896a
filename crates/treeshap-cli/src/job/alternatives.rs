//! The arguments that name other backgrounds or methods to compare with the first.

use std::path::{Path, PathBuf};

use anyhow::Result;
use treeshap_audit::Setup;

use super::method::{MethodArgs, MethodName, Reading};
use crate::data::Filter;
use crate::usage;

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Alternatives (each may be repeated)")]
pub struct AlternativeArgs {
    /// Another background file, without the first one's --where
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
    vs_method: Vec<MethodName>,
}

pub struct Alternative {
    pub title: String,
    pub setup: Setup,
}

pub const NO_ALTERNATIVE: &str =
    "name something to compare with: --vs-background, --vs-where, --vs-match or --vs-method";

impl AlternativeArgs {
    pub fn files(&self) -> Vec<&Path> {
        self.vs_background.iter().map(PathBuf::as_path).collect()
    }

    /// The lists of columns that alternatives match on.
    pub fn key_columns(&self) -> Vec<Vec<String>> {
        self.vs_match.iter().map(|columns| columns.split(',').map(String::from).collect()).collect()
    }

    pub fn setups(
        &self,
        args: &MethodArgs,
        first: &Setup,
        reading: &Reading<'_>,
    ) -> Result<Vec<Alternative>> {
        let changed = |change: &dyn Fn(&mut MethodArgs, &mut Setup)| {
            let (mut args, mut setup) = (args.clone(), first.clone());
            args.matching = first
                .matching
                .as_ref()
                .map(|matching| matching.columns().to_vec())
                .unwrap_or_default();
            (args.paired, args.method) =
                (false, args.method.filter(|&method| method != MethodName::Path));
            change(&mut args, &mut setup);
            args.apply_options(&mut setup, reading)?;
            let title = args.describe_background().unwrap_or_else(|| setup.method.to_string());
            anyhow::Ok(Alternative { title, setup })
        };
        let change_method = |&method: &MethodName| {
            if method == MethodName::Path && !first.method.needs_background() {
                return Err(usage("the first method is already path; give a --background"));
            }
            changed(&|args, setup| {
                (args.method, args.background, args.rescale, args.banzhaf) =
                    (Some(method), None, false, false);
                if method != MethodName::Ig {
                    (args.switching, setup.switching) = Default::default();
                }
                if method == MethodName::Path {
                    (setup.background, setup.matching) = (None, None);
                }
                setup.method = treeshap_core::Method::Interventional;
            })
        };
        let (keys, mut alternatives) = (self.key_columns(), Vec::new());
        let is_refined = !self.vs_where.is_empty() || !keys.is_empty();
        let mut sources: Vec<_> = self.vs_background.iter().map(|path| (path, None)).collect();
        if is_refined && sources.is_empty() {
            let path = args.background.as_ref().ok_or_else(|| usage("--vs-where and --vs-match need the file that they apply to; name it with --vs-background"))?;
            sources.push((path, args.filter.clone()));
        }
        for (path, filter) in sources {
            let from_file = |filter: &Option<Filter>, columns: Option<&Vec<String>>| {
                changed(&|args, _| {
                    (args.background, args.filter) = (Some(path.clone()), filter.clone());
                    args.matching = columns.unwrap_or(&args.matching).clone();
                })
            };
            alternatives.extend((!is_refined).then(|| from_file(&None, None)));
            alternatives
                .extend(self.vs_where.iter().map(|other| from_file(&Some(other.clone()), None)));
            alternatives.extend(keys.iter().map(|columns| from_file(&filter, Some(columns))));
        }
        alternatives.into_iter().chain(self.vs_method.iter().map(change_method)).collect()
    }
}
