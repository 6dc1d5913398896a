//! Opens a file or the standard input, and turns it into lines of UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Error, Result};

/// The longest row of a text file.
pub const MAX_ROW_BYTES: usize = 64 << 20;

pub enum Content {
    Parquet(File),
    Text(Text),
}

/// Text whose every line ends in `\n`.
pub struct Text {
    /// The first lines, whole, from which a format learns the file's layout.
    pub sample: Vec<u8>,
    pub rest: BufReader<Box<dyn Read + Send>>,
    pub meter: Meter,
}

impl Text {
    /// The sample and the rest, as one stream again.
    pub fn into_reader(self) -> Box<dyn BufRead + Send> {
        Box::new(Cursor::new(self.sample).chain(self.rest))
    }
}

/// How much of a file has been read.
#[derive(Debug, Clone, Default)]
pub struct Meter {
    read: Arc<AtomicU64>,
    size: Option<u64>,
}

impl Meter {
    pub fn share(&self) -> Option<f64> {
        self.size.map(|size| self.read.load(Ordering::Relaxed) as f64 / size.max(1) as f64)
    }
}

/// A reader that counts its bytes on a [`Meter`].
struct Metered<R> {
    inner: R,
    meter: Meter,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.meter.read.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// Tells the format from the content.
pub fn open(path: &Path) -> Result<Content> {
    let mut meter = Meter::default();
    let mut reader: Box<dyn Read + Send> = if is_stdin(path) {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        let about = file.metadata()?;
        if about.is_file() {
            meter.size = Some(about.len());
        }
        Box::new(Metered { inner: file, meter: meter.clone() })
    };
    let mut seekable = meter.size.is_some();
    let mut magic = peek(&mut reader)?;
    if magic.starts_with(b"\x1f\x8b") {
        reader = Box::new(flate2::read::MultiGzDecoder::new(reader));
        magic = peek(&mut reader)?;
        seekable = false;
    }
    match &magic[..] {
        // A CSV's first column could be called PAR1, but would go on in text.
        [b'P', b'A', b'R', b'1', next, ..]
            if next.is_ascii_control() && !next.is_ascii_whitespace() =>
        {
            if seekable {
                return Ok(Content::Parquet(File::open(path)?));
            }
            // Parquet keeps its index at the end.
            let mut copy = tempfile::tempfile()?;
            io::copy(&mut reader, &mut copy)?;
            copy.rewind()?;
            Ok(Content::Parquet(copy))
        }
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err(Error::file("this is a workbook or a zip archive; save the sheet as CSV"))
        }
        _ => sample(reader, meter).map(Content::Text),
    }
}

/// The first bytes, which the reader will give again.
fn peek(reader: &mut Box<dyn Read + Send>) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    reader.by_ref().take(8).read_to_end(&mut start)?;
    let rest = std::mem::replace(reader, Box::new(io::empty()));
    *reader = Box::new(Cursor::new(start.clone()).chain(rest));
    Ok(start)
}

fn sample(reader: Box<dyn Read + Send>, meter: Meter) -> Result<Text> {
    const LINES: usize = 1000;
    const ENOUGH_BYTES: usize = 1 << 20;
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(reader);
    let lines: Box<dyn Read + Send> =
        Box::new(UnixLines { inner: decoded, last: b'\n', line_bytes: 0 });
    let mut text =
        Text { sample: Vec::new(), rest: BufReader::with_capacity(1 << 16, lines), meter };
    for line in 0..LINES {
        if text.rest.read_until(b'\n', &mut text.sample)? == 0
            || (line >= 20 && text.sample.len() > ENOUGH_BYTES)
        {
            break;
        }
        if line == 0 && text.sample.contains(&0) {
            return Err(Error::file(
                "this is not CSV, JSON Lines or Parquet; text must be UTF-8, or UTF-16 with a \
                 byte-order mark",
            ));
        }
    }
    Ok(text)
}

/// Ends every line with `\n`, the last one too, so that line numbers are right whatever the file uses.
struct UnixLines<R> {
    inner: R,
    last: u8,
    line_bytes: usize,
}

impl<R: Read> Read for UnixLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        if count == 0 {
            if buffer.is_empty() || matches!(self.last, b'\n' | b'\r') {
                return Ok(0);
            }
            buffer[0] = b'\n';
            self.last = b'\n';
            return Ok(1);
        }
        let mut kept = count;
        if self.last == b'\r' || buffer[..count].contains(&b'\r') {
            kept = 0;
            for at in 0..count {
                let byte = buffer[at];
                let previous = std::mem::replace(&mut self.last, byte);
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from(!(byte == b'\n' && previous == b'\r'));
            }
        } else {
            self.last = buffer[count - 1];
        }
        self.line_bytes = memchr::memrchr(b'\n', &buffer[..kept])
            .map_or(self.line_bytes + kept, |end| kept - end);
        if self.line_bytes > MAX_ROW_BYTES {
            return Err(io::Error::other(format!(
                "a line is longer than the limit of {} MiB",
                MAX_ROW_BYTES >> 20
            )));
        }
        if kept == 0 { self.read(buffer) } else { Ok(kept) }
    }
}
