//! Where results go, and the habits of a good command.

use std::io::Write;
use std::process::Stdio;

use crate::{Sandbox, assert_near};

fn many_rows(count: usize) -> String {
    format!("group,plan,usage\n{}", "1,0,1\n".repeat(count))
}

fn files(sandbox: &Sandbox) -> Vec<String> {
    sandbox.ok("ls -A").lines().map(String::from).collect()
}

#[test]
fn a_failure_leaves_the_old_file_and_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox
        .write("out.csv", "old")
        .write("rows.csv", many_rows(30_000))
        .write("bad.csv", many_rows(30_000) + "x,1,1\n");
    sandbox.says(1, "treeshap explain $example bad.csv -o out.csv", &["line 30002"]);
    // A limit on the size of files stands in for a full disk.
    sandbox.says(
        1,
        "trap '' XFSZ; ulimit -f 50; treeshap explain $example rows.csv -o out.csv",
        &["cannot write out.csv"],
    );
    sandbox.says(1, "treeshap explain $example rows.csv -o ./rows.csv", &["also an input"]);
    assert_eq!(
        (sandbox.read("out.csv"), sandbox.read("rows.csv")),
        ("old".into(), many_rows(30_000))
    );
    assert_eq!(files(&sandbox), ["bad.csv", "fixtures", "out.csv", "rows.csv"]);
}

#[test]
fn ctrl_c_leaves_no_file() {
    let sandbox = Sandbox::new();
    let mut child = sandbox
        .command("exec treeshap explain $example - -o out.csv")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    // More than the pipe and the queues hold, so the output is open by the time that this returns.
    let mut input = child.stdin.take().unwrap();
    input.write_all(many_rows(200_000).as_bytes()).unwrap();
    assert_eq!(files(&sandbox).len(), 2);
    sandbox.ok(&format!("kill -INT {}", child.id()));
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(files(&sandbox), ["fixtures"]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::new();
    let script = "(treeshap explain $example rows.csv; echo $? > status) | head -n 1";
    let [stdout, stderr] = sandbox.write("rows.csv", many_rows(50_000)).exits(0, script);
    assert_eq!((stdout.lines().count(), &*stderr, &*sandbox.read("status")), (1, "", "0\n"));
}

#[test]
fn users_text_stays_text() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", "key,=SUM(A1),plan,usage\n@cmd,1,1,1\n-5,1,1,1\n\u{1b}[2Jx,1,1,1\n");
    let csv = sandbox.ok("treeshap explain $example rows.csv --id key");
    assert!(
        csv.contains(",'=SUM(A1),") && csv.contains(",'@cmd,") && csv.contains(",-5,"),
        "{csv}"
    );
    for options in ["--id key --format table", "--id key --format jsonl"] {
        assert!(
            !sandbox
                .ok(&format!("treeshap explain $example rows.csv {options}"))
                .contains('\u{1b}')
        );
    }
    sandbox.write("rows.csv", "group,plan,usage\n\u{1b}[2J,1,1\n");
    assert!(!sandbox.exits(1, "treeshap explain $example rows.csv")[1].contains('\u{1b}'));
}

#[test]
fn options_pick_the_format_the_top_values_and_the_output() {
    let sandbox = Sandbox::new();
    let command = "treeshap explain $example fixtures/worked-example/row.csv";
    let top = sandbox.records(&format!("{command} --top 1")).remove(0);
    assert_eq!(top["top"][0]["name"], "group");
    assert_near([&top["top"][0]["value"], &top["rest"]], &[73.0 / 3.0, 41.0 / 3.0], 1e-12);
    assert_eq!(
        sandbox.ok(&format!("{command} -o out.tsv.gz && gzip -dc out.tsv.gz")),
        sandbox.ok(command).replace(',', "\t")
    );
    sandbox.says(2, &format!("{command} -o out.xlsx"), &["--format"]);

    sandbox.write("rows.csv", "a,b,c,d,e\n1,2,3,4,5\n");
    let command = "treeshap explain fixtures/models/lightgbm-multiclass.txt rows.csv";
    assert_eq!(sandbox.records(&format!("{command} --class 2")), sandbox.records(command)[2..]);
}

#[test]
fn help_version_and_completions_are_there() {
    let sandbox = Sandbox::new();
    let help = sandbox.ok("treeshap --help");
    let commands = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.starts_with("  help"));
    for command in commands
        .filter(|line| !line.starts_with("   "))
        .map(|line| line.split_whitespace().next().unwrap())
    {
        assert!(sandbox.ok(&format!("treeshap {command} --help")).contains("Example"), "{command}");
    }
    assert_eq!(
        sandbox.ok("treeshap --version"),
        concat!("treeshap ", env!("CARGO_PKG_VERSION"), "\n")
    );
    assert!(sandbox.ok("treeshap completions bash").contains("--background"));
}

/// `script` gives the command a terminal.
#[test]
#[cfg(target_os = "linux")]
fn a_terminal_gets_a_table_in_colour_unless_no_color_is_set() {
    let sandbox = Sandbox::new();
    let run = |variables: &str| {
        sandbox.ok(&format!(
            "TERM=xterm {variables} script -qec \"treeshap explain $example rows.csv\" /dev/null"
        ))
    };
    sandbox.write("rows.csv", many_rows(60));
    let coloured = run("");
    let plain = run("NO_COLOR=1");
    assert!(coloured.contains("\u{1b}[") && !plain.contains('\u{1b}'));
    assert!(plain.contains("base value") && plain.contains("only the first 50 rows"));
}

#[test]
fn an_output_keeps_its_permissions_appends_with_the_shell_and_spares_the_model() {
    let sandbox = Sandbox::new();
    let command = "treeshap predict model.json fixtures/worked-example/row.csv";
    sandbox.ok("cp $example model.json; echo old > out.csv; chmod 600 out.csv; echo first > log");
    assert!(sandbox.ok(&format!("{command} -o out.csv; ls -l out.csv")).starts_with("-rw-------"));
    sandbox.ok(&format!("{command} -o /dev/stdout --format csv >> log"));
    assert_eq!(sandbox.read("log"), format!("first\n{}", sandbox.read("out.csv")));
    sandbox.says(1, "ln -s model.json link; treeshap pin model.json -o link", &["also an input"]);
}
