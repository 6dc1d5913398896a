//! The README's example. Run it from the top of the repository.

use treeshap_explain::{Adverse, Explainer};

fn main() -> Result<(), treeshap_explain::Error> {
    let explainer = Explainer::open("fixtures/credit/model.json")?;
    let applicant = serde_json::json!([49400, 0.33, 0.51, 2, 2, "other"]);
    for reason in explainer.reasons(&applicant, Adverse::High, 4)?.of(0) {
        println!("{}: {:+.2}", reason.name, reason.value);
    }
    Ok(())
}
