//! Runs every `console` block of the README and the manual. `UPDATE_MANUAL=1` rewrites their output.

use crate::Sandbox;

/// These print a table on a terminal, which is what the manual shows.
const TABLES: [&str; 7] =
    ["predict", "explain", "trace", "coalitions", "reasons", "recourse", "counterfactual"];

fn run(sandbox: &Sandbox, command: &str) -> String {
    let script = command.replace("cargo run --release --", "treeshap");
    let is_table = TABLES.iter().any(|name| script.starts_with(&format!("treeshap {name}")))
        && ![" -o ", "--format"].iter().any(|option| script.contains(option));
    let output = sandbox.ok(&(script + if is_table { " --format table" } else { "" }));
    // Rounding errors depend on the vector instructions.
    let steady = |line: &str| {
        format!(
            "{}\n",
            line.split_once(", to within ")
                .map_or(line.into(), |(start, _)| format!("{start}, to within ..."))
        )
    };
    output.trim_end().lines().map(steady).collect()
}

#[test]
fn the_readmes_rust_is_the_example_that_is_compiled() {
    let root = treeshap_testkit::fixtures().join("..");
    let read = |path: &str| std::fs::read_to_string(root.join(path)).unwrap();
    let example = read("crates/treeshap-explain/examples/reasons.rs");
    let (_comment, code) = example.split_once("\n\n").unwrap();
    assert!(read("README.md").contains(code));
}

#[test]
fn the_manuals_commands_print_what_it_shows() {
    let root = treeshap_testkit::fixtures().join("..");
    let pages = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut n_commands = 0;
    for page in pages
        .filter(|page| page.extension().is_some_and(|it| it == "md"))
        .chain([root.join("README.md")])
    {
        let text = std::fs::read_to_string(&page).unwrap();
        let sandbox = Sandbox::new();
        let mut rebuilt = String::new();
        let mut command = String::new();
        let mut is_inside = false;
        for line in text.split_inclusive('\n') {
            is_inside &= !line.starts_with("```");
            let is_command = is_inside && (line.starts_with("$ ") || !command.is_empty());
            rebuilt += if is_inside && !is_command { "" } else { line };
            command += if is_command { line.trim_start_matches("$ ") } else { "" };
            if is_command && !line.ends_with("\\\n") {
                rebuilt += &run(&sandbox, std::mem::take(&mut command).trim_end());
                n_commands += 1;
            }
            is_inside |= line.starts_with("```console");
        }
        if std::env::var_os("UPDATE_MANUAL").is_some() {
            std::fs::write(&page, rebuilt).unwrap();
        } else {
            let difference =
                text.lines().zip(rebuilt.lines()).find(|(shown, printed)| shown != printed);
            assert!(text == rebuilt, "{}: {difference:#?}", page.display());
        }
    }
    assert!(n_commands > 15);
}

#[test]
fn the_credit_model_gives_xgboosts_own_contributions() {
    let sandbox = Sandbox::new();
    let records = sandbox.records("treeshap explain $credit fixtures/credit/applicants.csv");
    let theirs = sandbox.read("fixtures/credit/xgboost-contributions.csv");
    let mut lines = theirs.lines().map(|line| line.split(','));
    let names: Vec<&str> = lines.next().unwrap().collect();
    assert_eq!(records.len(), 3);
    for (record, line) in records.iter().zip(lines) {
        let ours = names.iter().map(|name| record["values"].get(name).unwrap_or(&record["base"]));
        crate::assert_near(ours, &line.map(|cell| cell.parse().unwrap()).collect::<Vec<_>>(), 2e-6);
    }
}

#[test]
fn tree_ig_equals_the_reference_package_on_the_benchmark_models() {
    let sandbox = Sandbox::new();
    let data: serde_json::Value =
        serde_json::from_str(&sandbox.read("fixtures/benchmark/data.json")).unwrap();
    let line = |row: &serde_json::Value| row.to_string().replace(['[', ']'], "") + "\n";
    sandbox.write("baseline.csv", line(&data["baseline"])).write(
        "rows.csv",
        data["rows"].as_array().unwrap()[..20].iter().map(line).collect::<String>(),
    );
    for name in ["gb3", "et12"] {
        let records = sandbox.records(&format!("treeshap explain fixtures/benchmark/{name}.json.gz rows.csv --background baseline.csv --method ig"));
        let wanted: Vec<Vec<f64>> = serde_json::from_value(data["treeig"][name].clone()).unwrap();
        crate::assert_near(
            records
                .iter()
                .flat_map(|record| (0..20).map(|feature| &record["values"][format!("f{feature}")])),
            &wanted.concat(),
            1e-9,
        );
    }
}
