//! One module for each command, and what those that go through rows share.

mod explain;
mod inspect;
mod method;
mod predict;
mod rows;
mod trace;

use anyhow::Result;
use clap::CommandFactory;

use crate::output::Destination;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Inspect(inspect::Args),
    Predict(predict::Args),
    Explain(explain::Args),
    Trace(trace::Args),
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
            Self::Trace(args) => args.run(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Cli::command(), "treeshap", &mut script);
                Destination::new(None, &[])?.write_all(&script)
            }
        }
    }
}
