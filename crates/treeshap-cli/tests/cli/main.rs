//! The built command, run through a shell as users run it.
#![cfg(unix)]

mod audit;
mod data_files;
mod deployed;
mod interactions;
mod manual;
mod output;
mod parquet_files;
mod pictures;
mod stream;
mod whole_model;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

/// An empty folder with the fixtures in it. `$credit` is a model, and `$example` the worked example's.
struct Sandbox(tempfile::TempDir);

impl Sandbox {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(treeshap_testkit::fixtures(), folder.path().join("fixtures"))
            .unwrap();
        Self(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, script: &str) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_treeshap")).parent().unwrap().display();
        let mut command = Command::new("sh");
        command
            .args(["-c", script])
            .current_dir(self.0.path())
            .env("PATH", format!("{binaries}:{}", std::env::var("PATH").unwrap()));
        command.envs([
            ("credit", "fixtures/credit/model.json"),
            ("example", "fixtures/worked-example/model.json"),
        ]);
        command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
        command
    }

    /// The standard output and the standard error of a script that must exit with `status`.
    #[track_caller]
    fn exits(&self, status: i32, script: &str) -> [String; 2] {
        let Output { status: found, stdout, stderr } = self.command(script).output().unwrap();
        let texts = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert_eq!(found.code(), Some(status), "{script}\n{}", texts[1]);
        texts
    }

    #[track_caller]
    fn ok(&self, script: &str) -> String {
        let [stdout, _] = self.exits(0, script);
        stdout
    }

    #[track_caller]
    fn records(&self, script: &str) -> Vec<Value> {
        self.ok(&format!("{script} --format jsonl"))
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Asserts that a script exits with `status`, and says all of `words`.
    #[track_caller]
    fn says(&self, status: i32, script: &str, words: &[&str]) {
        let [_, stderr] = self.exits(status, script);
        assert!(
            words.iter().all(|word| stderr.contains(word)),
            "{script}\nlacks one of {words:?}:\n{stderr}"
        );
    }
}

#[track_caller]
fn assert_near<'a>(found: impl IntoIterator<Item = &'a Value>, wanted: &[f64], tolerance: f64) {
    let found: Vec<f64> = found.into_iter().map(|value| value.as_f64().unwrap()).collect();
    assert!(
        found.len() == wanted.len()
            && found.iter().zip(wanted).all(|(a, b)| (a - b).abs() <= tolerance),
        "{found:?} is not {wanted:?}"
    );
}

/// The worked example's values in a record.
fn example_values(record: &Value) -> [&Value; 3] {
    ["group", "plan", "usage"].map(|name| &record["values"][name])
}
