//! Writes an answer, or an error in its place, as JSON on one line.

use crate::{Field, Records, write_json};

/// What was found for one request.
pub struct Answer {
    /// The finding.
    pub records: Box<dyn Records>,
    /// What the caller should know of how the request was read.
    pub notices: Vec<String>,
}

impl std::fmt::Debug for Answer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Answer").field("notices", &self.notices).finish_non_exhaustive()
    }
}

impl Answer {
    /// Appends `{"records": [...]}`, with `notices` too if there are any.
    pub fn write(&self, json: &mut Vec<u8>) {
        let fields = self.records.fields();
        json.extend_from_slice(br#"{"records":["#);
        let mut separator = "";
        self.records.for_each_record(&mut |values| {
            json.extend_from_slice(separator.as_bytes());
            write_json(&Field::object(&fields, values), json);
            separator = ",";
        });
        json.push(b']');
        if !self.notices.is_empty() {
            json.extend_from_slice(br#","notices":"#);
            write_json(&self.notices, json);
        }
        json.push(b'}');
    }

    /// Appends `{"error": message}`.
    pub fn write_error(message: &str, json: &mut Vec<u8>) {
        write_json(&serde_json::json!({"error": message}), json);
    }
}
