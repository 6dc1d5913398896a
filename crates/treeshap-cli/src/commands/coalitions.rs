//! `treeshap coalitions`

use anyhow::{Context, Result, bail};
use treeshap_core::oracle::{LeafShare, MAX_PLAYERS};
use treeshap_core::{Digits, Method, Missing, Node, Precision, Scale, Schema, Test, Tree};

use crate::data::Chunk;
use crate::job::{Job, JobArgs, Rows};
use crate::output::table::{Grid, text, title};
use crate::output::{Destination, Format, Kind, OutputArgs, Sink, Value};
use crate::terminal::printable;
use crate::{pipeline, usage};

/// Show the work: the prediction for every subset of known features
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  treeshap coalitions model.json row.csv
  treeshap coalitions model.json row.csv --background customers.csv --known income,housing")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Only this subset, with the share of each leaf; "" is the empty one
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', help_heading = "Output")]
    known: Option<Vec<String>>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let plan = self.output.plan(&self.job.files())?;
        let (job, rows) = self.job.open()?;
        if job.setup.method == Method::TreeIg {
            return Err(usage("TreeIG has no coalitions; `treeshap trace` shows its work"));
        }
        let Some(names) = &self.known else { return list_all(&job, rows, plan) };
        if job.setup.scale != Scale::Raw {
            return Err(usage("leaves add up only to the raw output, so --known takes no --scale"));
        }
        let players =
            names.iter().filter(|name| !name.is_empty()).map(|name| job.setup.find_player(name));
        list_leaves(&job, rows, plan, &players.collect::<Result<Vec<_>, _>>().context("--known")?)
    }
}

fn describe_known(names: &[&str]) -> String {
    if names.is_empty() {
        "nothing".into()
    } else {
        names.iter().map(|name| text(name)).collect::<Vec<_>>().join(", ")
    }
}

fn list_all(job: &Job, rows: Rows, (destination, format): (Destination, Format)) -> Result<()> {
    let (names, unit) = (job.names(), job.setup.unit()?);
    if names.len() > MAX_PLAYERS {
        bail!(
            "{} features have too many subsets to list, as the limit is {MAX_PLAYERS}; pick one with --known, or use --groups",
            names.len()
        );
    }
    let mut subsets: Vec<usize> = (0..1 << names.len()).collect();
    subsets.sort_by_key(|subset| (subset.count_ones(), std::cmp::Reverse(subset.reverse_bits())));
    let members = |subset: usize| -> Vec<&str> {
        (0..names.len())
            .filter(|player| subset >> player & 1 == 1)
            .map(|player| &*names[player])
            .collect()
    };
    let fields =
        vec![Kind::Text.named("unit"), Kind::Names.named("known"), Kind::Number.named("value")];
    let mut sink = Sink::open(&destination, format, job.keys.fields(fields))?;
    let list = |chunk: &Chunk| {
        let batch = chunk.batch(&job.setup);
        (0..chunk.n_rows())
            .map(|row| Ok(chunk.locate(job.setup.game(&batch, row))?.coalitions()?))
            .collect::<Result<Vec<_>>>()
    };
    sink.write(|| job.heading(), |_| Ok(()))?;
    pipeline::run(
        rows.stream(subsets.len() * job.setup.n_outputs()),
        &destination,
        list,
        |chunk, games| {
            job.keys.records(chunk).try_for_each(|(row, output)| {
                let values =
                    games[row].values().index_axis_move(treeshap_core::ndarray::Axis(1), output);
                let table = || {
                    let (mut grid, digits) =
                        (Grid::new("<>"), Digits::suiting(values.iter().copied()));
                    grid.heading(&["known", "value"]);
                    subsets.iter().for_each(|&subset| {
                        grid.row([describe_known(&members(subset)), digits.plain(values[subset])])
                    });
                    title(&job.keys.describe(chunk, row, output)) + &grid.render()
                };
                sink.write(table, |records| {
                    subsets.iter().try_for_each(|&subset| {
                        let own = [
                            Value::Text(unit.name()),
                            Value::Names(members(subset)),
                            Value::Number(values[subset]),
                        ];
                        records.write(&[&job.keys.values(chunk, row, output), &own[..]].concat())
                    })
                })
            })
        },
    )?;
    sink.finish()
}

fn list_leaves(
    job: &Job,
    rows: Rows,
    (destination, format): (Destination, Format),
    known: &[usize],
) -> Result<()> {
    let (model, schema, unit) = (&job.setup.model, job.setup.schema(), job.setup.unit()?);
    let names: Vec<&str> = known.iter().map(|&player| &*job.names()[player]).collect();
    let mut fields =
        vec![Kind::Text.named("unit"), Kind::Names.named("known"), Kind::Number.named("value")];
    fields.extend([
        Kind::Integer.named("tree"),
        Kind::Integer.named("leaf"),
        Kind::Text.named("path"),
        Kind::Number.named("share"),
        Kind::Number.named("leaf_value"),
    ]);
    let mut sink = Sink::open(&destination, format, job.keys.fields(fields))?;
    let weigh = |chunk: &Chunk| {
        let (batch, is_known) = (chunk.batch(&job.setup), |player| known.contains(&player));
        let weigh_row = |row| {
            chunk
                .locate(job.setup.game(&batch, row))
                .map(|game| (game.value(is_known), game.leaf_shares(is_known)))
        };
        (0..chunk.n_rows()).map(weigh_row).collect::<Result<Vec<_>>>()
    };
    sink.write(|| job.heading(), |_| Ok(()))?;
    let n_leaves: usize = model.trees().iter().map(Tree::n_leaves).sum();
    pipeline::run(rows.stream(3 * n_leaves), &destination, weigh, |chunk, games| {
        job.keys.records(chunk).try_for_each(|(row, output)| {
            let (value, shares) = (games[row].0[output], &games[row].1);
            let leaves = shares.iter().filter_map(|share| {
                let tree = &model.trees()[share.tree];
                let value = tree.leaf_value(share.leaf, output)?;
                Some((share, describe_path(&schema, tree, share.leaf), value))
            });
            let table = || {
                let (mut grid, digits) = (Grid::new(">>>>><"), Digits::suiting([value]));
                grid.heading(&["tree", "leaf", "value", "share", "adds", "path"]);
                let total = |name: &str, total| {
                    ["", "", "", "", &digits.plain(total), name].map(String::from)
                };
                grid.row(total("the model's offset", model.offsets()[output]));
                for (&LeafShare { tree, leaf, share }, path, value) in leaves.clone() {
                    grid.row([
                        tree.to_string(),
                        leaf.to_string(),
                        digits.plain(value),
                        format!("{share:.4}"),
                        digits.plain(share * value),
                        printable(&path).into(),
                    ]);
                }
                grid.row(total("total", value));
                title(&format!(
                    "{}, knowing {}",
                    job.keys.describe(chunk, row, output),
                    describe_known(&names)
                )) + &grid.render()
            };
            sink.write(table, |records| {
                leaves.clone().try_for_each(|(share, path, leaf_value)| {
                    let mut record = job.keys.values(chunk, row, output);
                    record.extend([
                        Value::Text(unit.name()),
                        Value::Names(names.clone()),
                        Value::Number(value),
                    ]);
                    record.extend([
                        share.tree.into(),
                        share.leaf.into(),
                        Value::Text(&path),
                        Value::Number(share.share),
                        Value::Number(leaf_value),
                    ]);
                    records.write(&record)
                })
            })
        })
    })?;
    sink.finish()
}

/// Either side of `value <= threshold`, exactly. XGBoost's `< 2` is stored as at most 1.99…, so the
/// next number up is used where it is the shorter.
fn describe_threshold(schema: &Schema, threshold: f64) -> [String; 2] {
    let single = threshold as f32;
    let single = if f64::from(single) > threshold { single.next_down() } else { single };
    let [last, next] = match schema.rules.precision {
        Precision::F32 => [single, single.next_up()].map(|number| format!("{number:?}")),
        Precision::F64 => [threshold, threshold.next_up()].map(|number| format!("{number:?}")),
    };
    let (signs, number) =
        if next.len() + 2 < last.len() { (["<", ">="], next) } else { (["<=", ">"], last) };
    signs.map(|sign| format!("{sign} {}", number.trim_end_matches(".0")))
}

/// The tests on the way to a leaf.
fn describe_path(schema: &Schema, tree: &Tree, leaf: usize) -> String {
    let first_leaf = |mut node: usize| loop {
        match &tree.nodes()[node] {
            Node::Split(split) => node = split.children[0],
            &Node::Leaf(leaf) => break leaf,
        }
    };
    let (mut node, mut tests) = (0, Vec::new());
    while let Node::Split(split) = &tree.nodes()[node] {
        let (side, name) =
            (usize::from(leaf >= first_leaf(split.children[1])), schema.name(split.feature));
        let test = match &split.test {
            Test::AtMost(threshold) => {
                format!("{name} {}", describe_threshold(schema, *threshold)[side])
            }
            Test::OneOf(set) => {
                let labels: Vec<_> = set
                    .codes()
                    .iter()
                    .map(|&code| schema.describe_code(split.feature, code))
                    .collect();
                format!("{name} {} ({})", ["in", "not in"][side], labels.join(" "))
            }
        };
        let takes_missing = split.child(f64::NAN) == split.children[side]
            && schema.feature(split.feature).missing != Missing::Refused;
        tests.push(if takes_missing { test + " or missing" } else { test });
        node = split.children[side];
    }
    tests.join(", ")
}
