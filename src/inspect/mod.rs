//! Prints one stored file for a person: an HFile, or anything made of log frames. Stored bytes are always escaped.

mod frames;
mod hfile;

use std::{
    fmt,
    io::{self, Write},
    sync::Arc,
};

use crate::{
    cell::{Cell, Escaped, tags},
    error::{Error, Result},
    hfile::resembles_hfile,
    log::Pieces,
    storage::{ReadAt, read_around_damage},
};

/// How much of a file is searched for a frame, in case its first is damaged.
const SNIFF_BYTES: u64 = 1 << 20;

pub struct Subject {
    pub name: String,
    pub size_bytes: u64,
    pub source: Arc<dyn ReadAt>,
}

/// Prints all that can be read, and then fails with [`Error::Corrupt`] if that was not everything.
pub fn inspect(subject: &Subject, shows_cells: bool, out: &mut dyn Write) -> Result<()> {
    let Subject { name, size_bytes, source } = subject;
    if *size_bytes == 0 {
        return Err(Error::Invalid(format!("{name} is empty")));
    }
    let start = read_around_damage(&**source, 0, SNIFF_BYTES.min(*size_bytes) as usize)?;
    let first_header = Pieces::new(start, None).find_map(|(offset, piece)| piece.header().map(|_| offset));
    let printer = &mut Printer { out, shows_cells };
    // A value in either kind of file may hold the other kind, so the file's own start decides first.
    if first_header != Some(0) && resembles_hfile(*size_bytes, &**source)? {
        hfile::print(subject, printer)
    } else if first_header.is_some() {
        frames::print(subject, printer)
    } else {
        Err(Error::Invalid(format!("{name} is not an HFile, a log segment, a checkpoint or a nonce file")))
    }
}

struct Printer<'a> {
    out: &'a mut dyn Write,
    shows_cells: bool,
}

impl Printer<'_> {
    /// What `writeln!` calls.
    fn write_fmt(&mut self, text: fmt::Arguments<'_>) -> Result<()> {
        self.out.write_fmt(text).map_err(output_error)
    }

    fn cell(&mut self, indent: &str, cell: Cell<'_>) -> Result<()> {
        write!(self, "{indent}{cell:?}/seqid={} value={}", cell.sequence().0, Escaped(cell.value()))?;
        tags(cell.tags()).try_for_each(|(kind, tag)| write!(self, " tag{kind}={}", Escaped(tag)))?;
        writeln!(self)
    }
}

/// A reader that has closed the pipe has seen enough, which is [`Error::Stopping`].
pub fn output_error(cause: io::Error) -> Error {
    if cause.kind() == io::ErrorKind::BrokenPipe {
        Error::Stopping
    } else {
        Error::storage("write", "the output", cause)
    }
}
