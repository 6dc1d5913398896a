//! `plot` and `report`.

use crate::Sandbox;

const CUSTOMERS: &str = "$credit fixtures/credit/customers.csv";

#[test]
fn every_plot_is_svg_that_names_the_features() {
    let sandbox = Sandbox::new();
    sandbox.ok("head -n 2 fixtures/credit/applicants.csv > one.csv");
    let kinds = [
        "waterfall --row 7",
        "bar",
        "beeswarm",
        "dependence --feature housing",
        "interactions",
        "staircase --background one.csv",
        "compare --vs-background one.csv",
    ];
    for kind in kinds {
        let svg = sandbox.ok(&format!("treeshap plot {kind} {CUSTOMERS}"));
        assert!(
            roxmltree::Document::parse(&svg).is_ok()
                && svg.contains("housing")
                && svg.contains("log-odds"),
            "{kind}"
        );
    }
    sandbox.says(1, &format!("treeshap plot waterfall {CUSTOMERS} --row 500"), &["no row \"500\""]);
}

#[test]
fn a_dependence_plot_says_what_colours_it() {
    let sandbox = Sandbox::new();
    let plot = |options: &str| {
        sandbox.ok(&format!("treeshap plot dependence {CUSTOMERS} --feature income {options}"))
    };
    assert!(plot("").contains("with income, by the exact interaction values of all 500 rows"));
    assert!(plot("--color housing --title '<Pay>'").contains(">&lt;Pay&gt;<"));
    assert!(plot("--color housing").contains(">housing:<"));
    assert!(!plot("--no-color").contains("interact"));
    assert!(!plot("--background fixtures/credit/applicants.csv --method ig").contains("exact"));
    sandbox.write("groups.json", r#"{"means": ["income", "debt_ratio"]}"#);
    assert!(plot("--groups groups.json").contains("the whole group “means”"));
    sandbox.says(1, &format!("treeshap plot dependence {CUSTOMERS} --color incme"), &["income"]);
}

#[test]
fn a_png_is_written_or_the_lack_of_fonts_is_named() {
    let sandbox = Sandbox::new();
    let output =
        sandbox.command(&format!("treeshap plot bar {CUSTOMERS} -o bar.png")).output().unwrap();
    match std::fs::read(sandbox.path("bar.png")) {
        Ok(bytes) => assert!(bytes.starts_with(b"\x89PNG") && bytes.len() > 10_000),
        Err(_) => assert!(String::from_utf8_lossy(&output.stderr).contains("no fonts")),
    }
}

#[test]
fn the_readme_shows_todays_waterfall() {
    let sandbox = Sandbox::new();
    let svg =
        sandbox.ok("treeshap plot waterfall $credit fixtures/credit/applicants.csv --id applicant");
    assert!(
        svg == sandbox.read("fixtures/../docs/waterfall.svg"),
        "draw docs/waterfall.svg again with this command"
    );
}

#[test]
fn a_report_has_every_section_and_keeps_users_text_as_text() {
    let sandbox = Sandbox::new();
    let rename = |name: &str| {
        sandbox
            .read(&format!("fixtures/worked-example/{name}"))
            .replace("plan", "<script>x</script>")
    };
    sandbox.write("rows.csv", rename("row.csv")).write("<b>.csv", rename("customers.csv"));
    let setup = "$example --background '<b>.csv'";
    let options =
        "--adverse high --cutoff 60 --features usage --vs-where 'group = 1' --title '<i>'";
    sandbox.ok(&format!("treeshap report {setup} rows.csv {options} -o report.html"));
    let (page, fingerprint) =
        (sandbox.read("report.html"), sandbox.ok(&format!("treeshap pin {setup} -o p.pin")));
    for wanted in [
        fingerprint.trim(),
        "interventional SHAP",
        "10 background rows",
        "+23.00",
        "0.5 or less",
        "Sensitivity",
        "Verified: every value",
        "not the world",
        "<svg",
    ] {
        assert!(page.contains(wanted), "{wanted}");
    }
    for unwanted in ["<script", "<b>", "<i>", "src=", "href="] {
        assert!(!page.contains(unwanted), "{unwanted}");
    }
}
