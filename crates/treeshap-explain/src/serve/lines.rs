//! Serves a stream: one line out for each line in, whatever that line holds.

use std::io::{self, BufRead, Read, Write};

use super::{Answer, Responder};
use crate::files::MAX_ROW_BYTES;
use crate::{Error, Result};

/// After a longer line than this, its buffer's memory is given back.
const KEPT_BYTES: usize = 1 << 16;

impl Responder {
    /// Answers each line of `input` with a line of `output`, which is flushed before the next is
    /// read. Rows are numbered by their lines, from 0. `describe` words the error for a bad line.
    ///
    /// It returns at the end of the input, or when reading or writing fails.
    pub fn serve(
        &self,
        mut input: impl BufRead,
        mut output: impl Write,
        describe: impl Fn(&Error) -> String,
    ) -> Result<()> {
        let mut request = Vec::new();
        let mut json = Vec::new();
        let mut row = 0;
        while read_line(&mut input, &mut request)? {
            match self.answer(&request, row) {
                Ok(answer) => answer.write(&mut json),
                Err(error) => Answer::write_error(&describe(&error), &mut json),
            }
            json.push(b'\n');
            output.write_all(&json)?;
            output.flush()?;
            for buffer in [&mut request, &mut json] {
                buffer.clear();
                buffer.shrink_to(KEPT_BYTES);
            }
            row += 1;
        }
        Ok(())
    }
}

/// Whether there was a line. Of one that is too long, just enough is kept to show that.
fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    let n_read = input.take(MAX_ROW_BYTES as u64 + 1).read_until(b'\n', line)?;
    line.pop_if(|last| *last == b'\n');
    if line.len() > MAX_ROW_BYTES {
        input.skip_until(b'\n')?;
    }
    Ok(n_read > 0)
}
