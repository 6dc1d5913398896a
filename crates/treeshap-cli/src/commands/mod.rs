//! One module for each command.

mod coalitions;
mod compare;
mod counterfactual;
mod drift;
mod explain;
mod ice;
mod importance;
mod inspect;
mod interactions;
mod partial_dependence;
mod pin;
mod plot;
mod predict;
mod reasons;
mod recourse;
mod report;
mod trace;
mod verify;

use anyhow::Result;
use clap::CommandFactory;

use crate::output::{destination, write_document};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Inspect(inspect::Args),
    Predict(predict::Args),
    Explain(explain::Args),
    Interactions(interactions::Args),
    Importance(importance::Args),
    PartialDependence(partial_dependence::Args),
    Ice(ice::Args),
    Drift(drift::Args),
    Trace(trace::Args),
    Coalitions(coalitions::Args),
    Verify(verify::Args),
    Reasons(reasons::Args),
    Recourse(recourse::Args),
    Counterfactual(counterfactual::Args),
    Compare(compare::Args),
    Pin(pin::Args),
    Plot(plot::Args),
    Report(report::Args),
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  treeshap completions bash > ~/.local/share/bash-completion/completions/treeshap"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Inspect(args) => args.run(),
            Self::Predict(args) => args.run(),
            Self::Explain(args) => args.run(),
            Self::Interactions(args) => args.run(),
            Self::Importance(args) => args.run(),
            Self::PartialDependence(args) => args.run(),
            Self::Ice(args) => args.run(),
            Self::Drift(args) => args.run(),
            Self::Trace(args) => args.run(),
            Self::Coalitions(args) => args.run(),
            Self::Verify(args) => args.run(),
            Self::Reasons(args) => args.run(),
            Self::Recourse(args) => args.run(),
            Self::Counterfactual(args) => args.run(),
            Self::Compare(args) => args.run(),
            Self::Pin(args) => args.run(),
            Self::Plot(args) => args.run(),
            Self::Report(args) => args.run(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Cli::command(), "treeshap", &mut script);
                write_document(&destination(None, &[])?, &script)
            }
        }
    }
}
