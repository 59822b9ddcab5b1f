//! Prints a segment of a WAL or of the catalog, a checkpoint or a nonce file. The frames say which it is.

use super::{Printer, Subject};
use crate::{
    catalog,
    cell::Escaped,
    error::{Error, Result},
    log::{Frame, Header, Piece, Pieces, VERSION},
    region::Record,
    storage::read_around_damage,
};

/// A segment ends at 64 MiB, with one more frame, which may hold the largest request.
const MAX_OBJECT_BYTES: u64 = 2 << 30;

#[derive(Clone, Copy)]
enum Contents {
    Edits,
    Writes,
}

pub fn print(Subject { name, size_bytes, source }: &Subject, out: &mut Printer<'_>) -> Result<()> {
    if *size_bytes > MAX_OBJECT_BYTES {
        return Err(Error::Invalid(format!("{name} is over 2 GiB, which no file of a log is")));
    }
    let pieces = Pieces::new(read_around_damage(&**source, 0, *size_bytes as usize)?, None);
    let (title, contents) = identify(pieces.clone());
    writeln!(out, "{title} of {size_bytes} bytes")?;
    // The first sign of damage, and the first frame that may only be torn, with its position.
    let (mut flaw, mut torn, mut next) = (None, None, None);
    for (offset, piece) in pieces {
        if let Some(Header { position, durable, version, .. }) = piece.header() {
            if version != VERSION {
                return Err(Error::Invalid(format!("{name} is in log format {version}, which is too new")));
            }
            flaw = flaw.or(torn.filter(|(_, position)| Some(durable) > *position).map(|(offset, _)| offset));
            next = Some(position);
        }
        match piece {
            Piece::Intact(frame) => {
                next = Some(frame.position().next());
                if !print_frame(offset, &frame, contents, out)? {
                    flaw.get_or_insert(offset);
                }
            }
            Piece::Broken(broken) => {
                let (len, is_in_log) = (broken.bytes.len(), broken.header.is_none_or(|header| header.log != 0));
                let what = match broken.may_be_torn && is_in_log {
                    true if broken.is_blank() => "of zeros",
                    true => "that are incomplete, as a crash may leave them",
                    false => "that are damaged",
                };
                writeln!(out, "At offset {offset}: {len} bytes {what}")?;
                if broken.may_be_torn && is_in_log {
                    torn.get_or_insert((offset, next));
                } else {
                    flaw.get_or_insert(offset);
                }
            }
        }
    }
    flaw.map_or(Ok(()), |offset| Err(Error::corrupt(name, format_args!("the frame at offset {offset} is unreadable"))))
}

fn identify(mut pieces: Pieces) -> (&'static str, Contents) {
    let holds_nonces = |frame: &Frame| frame.records().all(|record| Record::decode(record).is_some());
    match pieces.find_map(|(_, piece)| Some((piece.header()?.log, piece))) {
        Some((catalog::LOG_ID, _)) => ("Catalog segment", Contents::Edits),
        Some((0, Piece::Intact(frame))) if holds_nonces(&frame) => ("Nonce file", Contents::Writes),
        Some((0, Piece::Intact(_))) => ("Checkpoint", Contents::Edits),
        Some((0, Piece::Broken(_))) => ("Checkpoint or nonce file", Contents::Edits),
        _ => ("WAL segment", Contents::Writes),
    }
}

/// False if a record is malformed.
fn print_frame(offset: usize, frame: &Frame, contents: Contents, out: &mut Printer<'_>) -> Result<bool> {
    let marker = if frame.is_marker() { ", a marker that fences the writer" } else { "" };
    writeln!(out, "At offset {offset}: frame {}, {} bytes{marker}", frame.position().0, frame.byte_len())?;
    let mut is_sound = true;
    for record in frame.records().filter(|record| !record.is_empty()) {
        match contents {
            Contents::Edits => {
                for change in catalog::changes_in(record) {
                    is_sound &= change.is_ok();
                    match change {
                        Ok(change) => writeln!(out, "  {change:?}")?,
                        Err(error) => writeln!(out, "  {error}")?,
                    }
                }
            }
            Contents::Writes => match Record::decode(record) {
                Some(record) => print_write(record, out)?,
                None => {
                    is_sound = false;
                    writeln!(out, "  a malformed record of {} bytes", record.len())?;
                }
            },
        }
    }
    Ok(is_sound)
}

fn print_write(record: Record<'_>, out: &mut Printer<'_>) -> Result<()> {
    let Record { region, sequence, time, nonce, results, mut cells, .. } = record;
    write!(out, "  region {region}, sequence {}, time {time}", sequence.0)?;
    if let Some(nonce) = nonce {
        write!(out, ", {nonce:?}")?;
    }
    if let Some(first) = cells.clone().next() {
        write!(out, ", row {}, cells: {}", Escaped(first.row()), cells.clone().count())?;
    }
    writeln!(out)?;
    if out.shows_cells {
        cells.try_for_each(|cell| out.cell("    ", cell))?;
        results.into_iter().try_for_each(|cell| out.cell("    answered ", cell))?;
    }
    Ok(())
}
