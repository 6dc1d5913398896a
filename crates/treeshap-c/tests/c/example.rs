//! Compiles `examples/explain.c` against the shared library and runs it. `C_RUNNER` is a command to
//! run it under, such as valgrind.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use treeshap_explain::{Explainer, Model, Spec};

use crate::{applicant, assert_near, fixture, xgboosts_contributions};

/// Cargo tells a test nothing of the shared library. Each build of this package has a folder
/// `<hash>/out`, and the newest library in those is of today's source.
fn shared_library() -> PathBuf {
    let test = std::env::current_exe().unwrap();
    let builds = std::fs::read_dir(test.ancestors().nth(3).unwrap()).unwrap();
    let name = format!("out/{DLL_PREFIX}treeshap_c{DLL_SUFFIX}");
    let paths = builds.map(|build| build.unwrap().path().join(&name));
    let built = paths.filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)));
    built.max().expect("cargo has built the library").1
}

#[test]
fn the_example_compiles_without_warnings_and_prints_xgboosts_own_values() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("explain");
    let library = shared_library();
    let mut compiler = Command::new(std::env::var_os("CC").unwrap_or("cc".into()));
    compiler.args(["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-Iinclude"]);
    compiler.arg("examples/explain.c").arg(&library).arg("-o").arg(&program);
    assert!(compiler.status().expect("a C compiler").success());

    let run = |model: &str, request: &str| {
        let row = folder.path().join("row.json");
        std::fs::write(&row, request).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"exec $C_RUNNER "$0" "$1""#]).arg(&program).arg(model);
        let Output { status, stdout, stderr } =
            shell.stdin(std::fs::File::open(row).unwrap()).output().unwrap();
        (status.code(), String::from_utf8([stdout, stderr].concat()).unwrap())
    };

    let model = fixture("credit/model.json");
    // The spaces make it grow its buffer.
    let (status, printed) = run(&model, &format!("{:9000}{:#}\n", "", applicant()));
    assert_eq!((status, printed.lines().count()), (Some(0), 1), "{printed}");
    let record = &printed.parse::<Value>().unwrap()["records"][0];
    let names =
        ["income", "debt_ratio", "utilization", "late_payments", "years_employed", "housing"];
    let values = names.iter().map(|name| &record["values"][name]).chain([&record["base"]]);
    let values: Vec<f64> = values.map(|value| value.as_f64().unwrap()).collect();
    assert_near(&values, &xgboosts_contributions());

    // Unlike a bare model, a pin with a background starts the thread pool.
    let pin = folder.path().join("credit.pin");
    let model = Model::open(model).unwrap();
    let background = model.open_data(fixture("credit/customers.csv")).unwrap();
    let explainer = Explainer::uncompiled(&model, &Spec::default(), Some(background.into()));
    explainer.unwrap().save_pin(&pin, None).unwrap();
    let refusal = r#"{"error":"line 1: no column is named \"income\""}"#;
    assert_eq!(run(pin.to_str().unwrap(), "{}"), (Some(0), format!("{refusal}\n")));

    let (status, printed) = run(&fixture("credit/customers.csv"), "{}");
    assert!(status == Some(1) && printed.starts_with("error: "), "{printed}");
}
