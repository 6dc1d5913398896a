//! The `treeshap` command. It parses arguments and prints findings; `treeshap-explain` does the rest.

mod args;
mod commands;
mod job;
mod output;
mod progress;
mod remedies;
mod terminal;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::Parser;
use treeshap_explain::{Error, ErrorKind};

/// Exact explanations of XGBoost, LightGBM, CatBoost and scikit-learn models
#[derive(Debug, Parser)]
#[command(name = "treeshap", version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    /// Threads to compute on [default: RAYON_NUM_THREADS, or every core]
    #[arg(long, global = true, value_name = "N", display_order = 900)]
    threads: Option<NonZeroUsize>,
}

const EXAMPLES: &str = "\
Examples:
  treeshap inspect model.json
  treeshap explain model.json rows.csv
  treeshap explain model.json rows.parquet --background sample.csv --id account -o values.parquet
  treeshap reasons model.json rows.csv --background approved.csv --adverse high --top 4
  treeshap report model.json rows.csv --background approved.csv -o report.html

Exit status: 0 done, 1 refused input or a failed check, 2 wrong usage.";

const MOST_THREADS: usize = 1024;

/// Options that make no sense together, in a way that the parser cannot see.
fn usage(message: impl ToString) -> anyhow::Error {
    Error::new(ErrorKind::Usage, message).into()
}

fn run(cli: Cli) -> anyhow::Result<()> {
    if let Some(threads) = cli.threads {
        if threads.get() > MOST_THREADS {
            return Err(usage(format!("--threads can be at most {MOST_THREADS}")));
        }
        rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global()?;
    }
    cli.command.run()
}

fn main() -> ExitCode {
    let Err(error) = run(Cli::parse()) else { return ExitCode::SUCCESS };
    if is_closed_pipe(&error) {
        return ExitCode::SUCCESS;
    }
    let error = as_typed(error);
    terminal::report("error", &error.message(remedies::option));
    ExitCode::from(if error.kind() == ErrorKind::Usage { 2 } else { 1 })
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let own = error.downcast_ref::<std::io::Error>().map(|error| ErrorKind::Io(error.kind()));
    let kind = own.or(error.downcast_ref::<Error>().map(Error::kind));
    kind == Some(ErrorKind::Io(std::io::ErrorKind::BrokenPipe))
}

fn as_typed(error: anyhow::Error) -> Error {
    error
        .downcast::<Error>()
        .or_else(|error| error.downcast::<treeshap_plot::Error>().map(Error::from))
        .unwrap_or_else(|error| Error::new(ErrorKind::Choice, format!("{error:#}")))
}
