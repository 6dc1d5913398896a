//! A bar that appears once work has gone on for a while, and only on a terminal.

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressStyle};
use treeshap_explain::Monitor;

const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);
const STEPS: u64 = 10_000;

pub struct Progress(Option<(Sender<Chunk>, JoinHandle<()>)>);

/// The rows that are being worked on.
#[derive(Default)]
struct Chunk {
    monitor: Arc<Monitor>,
    n_rows: usize,
    /// How much of the input has been read by its end, if that is known.
    share_read: Option<f64>,
}

impl Progress {
    pub fn new(is_wanted: bool) -> Self {
        if !is_wanted || !std::io::stderr().is_terminal() {
            return Self(None);
        }
        let (sender, chunks) = channel();
        Self(Some((sender, std::thread::spawn(move || show(&chunks)))))
    }

    /// Says that work starts on the next chunk.
    pub fn follow(&self, monitor: Arc<Monitor>, n_rows: usize, share_read: Option<f64>) {
        if let Some((sender, _)) = &self.0 {
            _ = sender.send(Chunk { monitor, n_rows, share_read });
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}

fn show(chunks: &Receiver<Chunk>) {
    let started = Instant::now();
    let mut bar: Option<ProgressBar> = None;
    let mut current = Chunk::default();
    let mut rows_before = 0;
    loop {
        match chunks.recv_timeout(TICK) {
            Ok(next) => rows_before += std::mem::replace(&mut current, next).n_rows,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        if started.elapsed() < DELAY {
            continue;
        }
        let rows = rows_before + current.monitor.rows_done().min(current.n_rows);
        let share = current
            .share_read
            .map(|share| share * rows as f64 / (rows_before + current.n_rows).max(1) as f64);
        draw(bar.get_or_insert_with(|| new_bar(share.is_some())), rows, share, started.elapsed());
    }
    bar.iter().for_each(ProgressBar::finish_and_clear);
}

fn new_bar(knows_size: bool) -> ProgressBar {
    let template = if knows_size { "{wide_bar} {percent:>3}%  {msg}" } else { "{spinner} {msg}" };
    ProgressBar::new(STEPS)
        .with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
}

fn draw(bar: &ProgressBar, rows: usize, share: Option<f64>, elapsed: Duration) {
    let rate = rows as f64 / elapsed.as_secs_f64();
    let mut message = format!("{} rows, {}/s", HumanCount(rows as u64), HumanCount(rate as u64));
    if let Some(share) = share.filter(|&share| share > 0.0) {
        message +=
            &format!(", {:#} left", HumanDuration(elapsed.mul_f64((1.0 - share).max(0.0) / share)));
        bar.set_position((share * STEPS as f64) as u64);
    }
    bar.set_message(message);
}
