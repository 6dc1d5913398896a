//! Overlaps reading, computing and writing, in order and in constant memory.

use std::sync::mpsc::sync_channel;

use anyhow::Result;

use crate::data::{Chunk, Stream};
use crate::output::Destination;
use crate::terminal::{Progress, notice};

/// Passes each chunk of `stream` through `compute` and then `write`, each on its own thread.
pub fn run<T: Send>(
    mut stream: Stream,
    destination: &Destination,
    mut compute: impl FnMut(&Chunk) -> Result<T>,
    mut write: impl FnMut(&Chunk, T) -> Result<()> + Send,
) -> Result<()> {
    if let Some(rows) = destination.preview_rows() {
        stream.stop_after(rows);
    }
    let (read, to_compute) = sync_channel(1);
    // Not scoped: after a failure nobody should wait for a pipe that has gone quiet.
    let reader = std::thread::spawn(move || {
        while let Some(chunk) = stream.next().transpose() {
            let failed = chunk.is_err();
            if read.send(chunk).is_err() || failed {
                break;
            }
        }
        stream.notices()
    });

    let (computed, to_write) = sync_channel::<(Chunk, T)>(1);
    let mut progress = Progress::new(!destination.is_terminal());
    std::thread::scope(|scope| {
        let writer = scope.spawn(move || {
            to_write.into_iter().try_for_each(|(chunk, result)| write(&chunk, result))
        });
        let compute_all = move || {
            for chunk in to_compute {
                let chunk = chunk?;
                let result = compute(&chunk)?;
                progress.update(chunk.first_row + chunk.n_rows(), chunk.share_read);
                if computed.send((chunk, result)).is_err() {
                    break;
                }
            }
            anyhow::Ok(())
        };
        let computed = compute_all();
        writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(computed)
    })?;
    reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).iter().for_each(notice);
    Ok(())
}
