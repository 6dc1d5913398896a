//! The `treeshap` command. It reads files and prints results; the mathematics is in the libraries.

mod commands;
mod data;
mod job;
mod model;
mod output;
mod pipeline;
mod terminal;

use std::io::ErrorKind;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::Parser;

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
#[derive(Debug)]
struct Usage(String);

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

fn usage(message: impl Into<String>) -> anyhow::Error {
    Usage(message.into()).into()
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
    let is_closed_pipe = |cause: &(dyn std::error::Error + 'static)| {
        cause.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == ErrorKind::BrokenPipe)
    };
    if error.chain().any(is_closed_pipe) {
        return ExitCode::SUCCESS;
    }
    terminal::report("error", &format!("{error:#}"));
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}
