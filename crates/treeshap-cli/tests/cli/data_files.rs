//! Text files as people save them.

use crate::{Sandbox, assert_near, example_values};

const HEADER: &str = "income,debt_ratio,utilization,late_payments,years_employed,housing";
const ROWS: &str = "49400,0.33,0.51,1,2,other\n31800,0.24,,0,5,own\n";

fn explain(sandbox: &Sandbox, content: impl AsRef<[u8]>, options: &str) -> String {
    sandbox.write("rows", content).ok(&format!("treeshap explain $credit rows {options}"))
}

#[test]
fn ordinary_files_give_the_result_of_a_clean_one() {
    let sandbox = Sandbox::new();
    let clean = format!("{HEADER}\n{ROWS}");
    let (wanted, european) =
        (explain(&sandbox, &clean, ""), clean.replace(',', ";").replace('.', ","));
    let each_line = |change: &dyn Fn(&str) -> String| {
        clean.lines().map(|line| change(line) + "\n").collect::<String>()
    };
    let json = r#"{"housing":"other","income":49400,"debt_ratio":0.33,"utilization":0.51,"late_payments":true,"years_employed":2}
        {"income":31800,"debt_ratio":"0.24","utilization":null,"late_payments":0,"years_employed":5.0,"housing":"own","more":[1]}"#;
    let mut variants = vec![
        clean.replace(',', "\t"),
        clean.replace(',', ";"),
        european.clone(),
        format!("Applicants, March;;\n\n{european};;;;;\n;;;;;\n"),
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', "\n\n"),
        clean.trim_end().into(),
        clean.replace(',', " , "),
        format!("{}\n{ROWS}", HEADER.to_uppercase().replace('_', " ")),
        each_line(&|line| line.split(',').rev().collect::<Vec<_>>().join(",")),
        each_line(&|line| format!("x,{line},\"a,b\"")),
        each_line(&|line| format!("{line},")),
        each_line(&|line| format!("\"{}\"", line.replace(',', "\",\""))),
        clean.replace(",1,", ",TRUE,").replace(",0,", ",false,"),
        json.into(),
    ];
    variants
        .extend(["NA", "NaN", "null"].map(|missing| clean.replace(",,", &format!(",{missing},"))));
    for variant in variants {
        assert_eq!(explain(&sandbox, &variant, ""), wanted, "{variant}");
    }
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(explain(&sandbox, utf16, ""), wanted);
    assert_eq!(
        sandbox.write("rows", &clean).ok("gzip -c rows | treeshap explain $credit -"),
        wanted
    );
    assert_eq!(
        explain(&sandbox, clean.replace("other", "3.0").replace("own", "0"), "--codes"),
        wanted
    );
    sandbox.write("rows", format!("{clean},,,,,\n")).says(
        0,
        "treeshap explain $credit rows",
        &["skipped 1 empty row", "line 4"],
    );
}

#[test]
fn an_ambiguous_or_bad_file_is_refused_with_the_place_and_the_way_out() {
    let sandbox = Sandbox::new();
    let clean = format!("{HEADER}\n{ROWS}");
    let cases: [(String, &[&str]); 10] = [
        (clean.replace("other\n", "other\n,,,,,\n"), &["line 3", "--empty-rows"]),
        (clean.replace("49400", "\"49,400\""), &["line 2", "\"income\"", "49,400", "--decimal"]),
        (
            format!("{HEADER},Income\n{}", ROWS.replace('\n', ",1\n")),
            &["columns 1 and 7", "income"],
        ),
        (clean.replace("income", "incme"), &["no column is named \"income\"", "\"incme\""]),
        (clean.replace("0.24", "0.2x"), &["line 3", "\"debt_ratio\"", "\"0.2x\" is not a number"]),
        (clean.replace("own", "castle"), &["line 3", "\"castle\"", "never seen"]),
        (clean.replace(",own", ""), &["line 3 has 5 cells"]),
        (clean.replace("other", "\"other"), &["quote", "never closed"]),
        (ROWS.into(), &["--header no"]),
        (String::new(), &["empty"]),
    ];
    for (content, words) in cases {
        sandbox.write("rows", content).says(1, "treeshap explain $credit rows -o out.csv", words);
        assert!(!sandbox.path("out.csv").exists());
    }
    let gap = clean.replace("other\n", "other\n,,,,,\n");
    assert_eq!(
        ["skip", "missing"]
            .map(|what| explain(&sandbox, &gap, &format!("--empty-rows {what}")).lines().count()),
        [3, 4]
    );
}

#[test]
fn a_model_without_names_takes_columns_by_position() {
    let sandbox = Sandbox::new();
    sandbox.write("other.csv", "plan,group,usage\n0,0,0\n").write("bare.csv", "0,1,2\n1,1,1\n");
    sandbox.says(
        1,
        "treeshap explain $example fixtures/worked-example/row.csv --background other.csv",
        &["same header"],
    );
    sandbox.says(1, "treeshap predict $example bare.csv", &["line 1", "--header"]);
    assert_near(
        sandbox
            .records("treeshap predict $example bare.csv --header no")
            .iter()
            .map(|it| &it["raw"]),
        &[30.0, 90.0],
        0.0,
    );
}

#[test]
fn labels_are_tried_as_written_and_unseen_ones_get_a_notice() {
    let sandbox = Sandbox::new();
    sandbox
        .write("labels.json", r#"{"0": ["NA", "007"]}"#)
        .write("rows.csv", "group,plan,usage\nNA,1,1\n007,1,1\n");
    assert_near(
        sandbox
            .records("treeshap predict $example rows.csv --categories labels.json")
            .iter()
            .map(|it| &it["raw"]),
        &[30.0, 90.0],
        0.0,
    );
    sandbox.write("rows.csv", "a,b,c,d,e\n1,pink,1,1,\n1,pink,1,1,\n1,,1,1,\n");
    let command = "treeshap predict fixtures/models/lightgbm-categories.txt rows.csv";
    sandbox.says(0, command, &["column \"b\"", "\"pink\" in 2 rows"]);
    let records = sandbox.records(command);
    assert_eq!(records[0]["raw"], records[2]["raw"]);
    sandbox.says(
        1,
        "treeshap predict fixtures/models/xgboost21-categories.json rows.csv",
        &["--categories"],
    );
}

#[test]
fn backgrounds_can_be_weighted_paired_filtered_and_matched() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", "site,group,plan,usage\nA,1,1,1\nB,1,1,1\n");
    sandbox.write("others.csv", "site;group;plan;usage;w\nB;0;0;0;1,5\nA;1;0;0;0,5\n");
    // Against the first reference the values are (50, 10, 20), and against the second (0, 0, 40).
    let values = |options: &str, wanted: &[f64]| {
        let records = sandbox.records(&format!(
            "treeshap explain $example rows.csv --id site --background {options}"
        ));
        assert_near(records.iter().flat_map(example_values), wanted, 1e-12);
    };
    values("others.csv --weights w", &[37.5, 7.5, 25.0].repeat(2));
    values("others.csv --weights w --match site", &[0.0, 0.0, 40.0, 50.0, 10.0, 20.0]);
    values("others.csv --ignore w --where 'w > 1.2 and site != A'", &[50.0, 10.0, 20.0].repeat(2));
    values("others.csv --weights w --where 'group >= 1'", &[0.0, 0.0, 40.0].repeat(2));
    sandbox.write("pairs.csv", "group,plan,usage\n0,0,0\n1,0,0\n");
    values("pairs.csv --paired", &[50.0, 10.0, 20.0, 0.0, 0.0, 40.0]);
    let command = "treeshap explain $example rows.csv --id site --background";
    sandbox.says(
        1,
        &format!("{command} fixtures/worked-example/row.csv --paired"),
        &["same number of rows"],
    );
    sandbox.says(
        1,
        &format!("{command} others.csv --ignore w --where 'w > 9'"),
        &["none of the 2 rows", "w > 9"],
    );
    sandbox.says(1, &format!("{command} others.csv --where 'w > 1'"), &["4 columns", "--ignore"]);
    sandbox.says(2, &format!("{command} pairs.csv --method path --paired"), &["cannot be paired"]);
}

#[test]
fn many_chunks_keep_their_order_and_their_bits_on_any_threads() {
    let sandbox = Sandbox::new();
    let rows: String =
        (0..20_000).map(|row| format!("{row},{},{},{}\n", row % 2, row % 3, row % 5)).collect();
    sandbox.write("rows.csv", format!("key,group,plan,usage\n{rows}"));
    let [one, three] = [1, 3].map(|threads| {
        sandbox.ok(&format!("treeshap explain $example rows.csv --id key --threads {threads}"))
    });
    assert!(one == three && one.lines().count() == 20_001);
    assert!(
        one.lines()
            .skip(1)
            .enumerate()
            .all(|(row, line)| line.starts_with(&format!("{row},0,{row},")))
    );
}

#[test]
fn paired_files_are_held_to_their_ids() {
    let sandbox = Sandbox::new();
    sandbox.write("now.csv", "key,group,plan,usage\nA,1,1,1\nB,1,1,1\n");
    sandbox.write("before.csv", "key,group,plan,usage\nB,0,0,0\nA,1,0,0\n");
    let command = "treeshap explain $example now.csv --id key --background before.csv";
    sandbox.says(1, &format!("{command} --paired -o out.csv"), &["same order", "--match"]);
    assert!(!sandbox.path("out.csv").exists());
    let records = sandbox.records(&format!("{command} --match key"));
    assert_near(
        records.iter().flat_map(example_values),
        &[0.0, 0.0, 40.0, 50.0, 10.0, 20.0],
        1e-12,
    );
}

#[test]
fn a_spreadsheets_totals_do_not_join_the_background() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sheet.csv",
        format!("name,{HEADER}\na,1,1,1,1,1,own\nb,2,2,2,2,2,own\nTotal,3,3,3,3,3,\n"),
    );
    let command = "treeshap explain $credit fixtures/credit/declined.csv --background sheet.csv";
    sandbox.says(1, command, &["sheet.csv", "line 4", "--no-totals"]);
    assert_eq!(sandbox.records(&format!("{command} --no-totals")).len(), 1);
}
