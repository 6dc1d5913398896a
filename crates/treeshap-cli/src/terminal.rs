//! Messages and progress on stderr, and text that is safe to show.

use std::borrow::Cow;
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};

/// Text from a user's file with its control characters spelled out, so that it cannot drive a
/// terminal or reorder what is shown around it.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

pub fn report(kind: &str, message: &str) {
    let kind = console::style(kind).for_stderr().bold();
    // There is nowhere left to complain of a closed stderr.
    _ = writeln!(std::io::stderr(), "{kind}: {}", printable(message));
}

pub fn notice(message: impl AsRef<str>) {
    report("note", message.as_ref());
}

/// `count` and a noun that takes an s.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A bar that appears once work has gone on for a while, and only on a terminal.
pub struct Progress {
    started: Instant,
    bar: Option<ProgressBar>,
    wanted: bool,
}

impl Progress {
    const DELAY: Duration = Duration::from_millis(500);
    const STEPS: u64 = 10_000;

    pub fn new(wanted: bool) -> Self {
        Self {
            started: Instant::now(),
            bar: None,
            wanted: wanted && std::io::stderr().is_terminal(),
        }
    }

    /// `share` is how much of the input those rows are, if its size is known.
    pub fn update(&mut self, rows: usize, share: Option<f64>) {
        let seconds = self.started.elapsed().as_secs_f64();
        if !self.wanted || seconds < Self::DELAY.as_secs_f64() {
            return;
        }
        let bar = self.bar.get_or_insert_with(|| {
            let template =
                if share.is_some() { "{wide_bar} {percent:>3}%  {msg}" } else { "{spinner} {msg}" };
            let style = ProgressStyle::with_template(template).expect("the templates are valid");
            ProgressBar::new(Self::STEPS).with_style(style)
        });
        let mut message = format!(
            "{} rows, {}/s",
            HumanCount(rows as u64),
            HumanCount((rows as f64 / seconds) as u64)
        );
        if let Some(share) = share.filter(|&share| share > 0.0) {
            let left = Duration::from_secs_f64(seconds * (1.0 - share).max(0.0) / share);
            message += &format!(", {:#} left", indicatif::HumanDuration(left));
            bar.set_position((share * Self::STEPS as f64) as u64);
        }
        bar.set_message(message);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
