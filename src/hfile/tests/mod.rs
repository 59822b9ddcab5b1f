//! Tests of whole files, and what they share.

mod audits;
mod damage;
mod from_hbase;
mod model;
mod reads;

use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::*;
use crate::cell::{Cell, CellBlock, CellParts, Cursor, Direction, Io, Kind, SequenceId};
use crate::error::Result;
use crate::storage::{ReadAt, Upload};

const NAME: &str = "data/test";
const KINDS: [Kind; 5] =
    [Kind::DeleteFamily, Kind::DeleteColumn, Kind::DeleteFamilyVersion, Kind::DeleteVersion, Kind::Put];

#[derive(Clone, Debug, PartialEq, Eq)]
struct OwnedCell(CellBlock, SequenceId);

impl OwnedCell {
    fn new(parts: CellParts<'_>, sequence: u64) -> Self {
        let mut block = CellBlock::default();
        block.push_parts(parts);
        Self(block, SequenceId(sequence))
    }

    fn put(row: &str, qualifier: &str, value: &[u8]) -> Self {
        Self::new(CellParts::put(row.as_bytes(), b"f", qualifier.as_bytes(), 1, value), 1)
    }

    fn view(&self) -> Cell<'_> {
        self.0.cells().next().unwrap().with_sequence(self.1)
    }
}

impl Upload for Arc<Mutex<Vec<u8>>> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.lock().extend_from_slice(bytes);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

fn write(cells: &[OwnedCell], options: WriterOptions) -> Bytes {
    let out = Arc::new(Mutex::new(Vec::new()));
    let mut writer = Writer::new(Box::new(out.clone()), options);
    cells.iter().for_each(|cell| writer.append(cell.view()).unwrap());
    let summary = writer.finish(SequenceId(99)).unwrap();

    let bytes = std::mem::take(&mut *out.lock());
    let row = |cell: Option<&OwnedCell>| cell.map(|cell| cell.view().row().to_vec()).unwrap_or_default();
    let timestamps = cells.iter().map(|cell| cell.view().timestamp());
    let hides_older = cells.iter().any(|cell| KINDS[..2].contains(&cell.view().kind()));
    let expected = Summary {
        size_bytes: bytes.len() as u64,
        cell_count: cells.len() as u64,
        first_row: row(cells.first()),
        last_row: row(cells.last()),
        min_timestamp: if hides_older { 0 } else { timestamps.clone().min().unwrap_or(i64::MAX) },
        max_timestamp: timestamps.max().unwrap_or(-1),
        row_count: cells.chunk_by(|left, right| left.view().row() == right.view().row()).count() as u64,
        marker_count: cells.iter().filter(|cell| !cell.view().is_put()).count() as u64,
        ..summary.clone()
    };
    assert_eq!(summary, expected);
    bytes.into()
}

fn passes_bloom(file: &HFile, row: &[u8], qualifier: &[u8]) -> bool {
    file.may_contain(row, &[Bytes::copy_from_slice(qualifier)], Io::Read).unwrap()
}

fn open(bytes: Bytes) -> Arc<HFile> {
    open_from(bytes.len(), Arc::new(bytes), Arc::new(BlockCache::new(64 << 20)))
}

fn open_from(len: usize, source: Arc<dyn ReadAt>, cache: Arc<BlockCache>) -> Arc<HFile> {
    Arc::new(HFile::new(NAME.into(), len as u64, source, cache))
}

fn scan(file: &Arc<HFile>, io: Io, direction: Direction) -> Result<Vec<OwnedCell>> {
    let (mut cursor, mut cells) = (FileCursor::new(file.clone(), io), Vec::new());
    cursor.seek_row(Bound::Unbounded, direction)?;
    while cursor.row().is_some() {
        while let Some(cell) = cursor.cell() {
            cells.push(OwnedCell::new(cell.parts(), cell.sequence().0));
            cursor.advance()?;
        }
        cursor.step_row(direction)?;
    }
    Ok(cells)
}

fn sort(cells: &mut [OwnedCell]) {
    cells.sort_by(|left, right| {
        let (left, right) = (left.view(), right.view());
        (left.row(), left.column_key(), right.sequence()).cmp(&(right.row(), right.column_key(), left.sequence()))
    });
}

/// Short keys from few letters, so that they often repeat and are often prefixes of one another.
fn random_key(random: &mut fastrand::Rng, lens: std::ops::RangeInclusive<usize>) -> Vec<u8> {
    (0..random.usize(lens)).map(|_| [0, b'a', b'b', 0xFF][random.usize(..4)]).collect()
}

fn random_timestamp(random: &mut fastrand::Rng) -> i64 {
    [0, 1, 2, 300, 1_700_000_000_000, 1_700_000_000_007, i64::MAX][random.usize(..7)]
}

/// In order. A few rows are very wide.
fn random_cells(random: &mut fastrand::Rng, rows: usize, has_tags: bool) -> Vec<OwnedCell> {
    let mut cells = Vec::new();
    for _ in 0..rows {
        let row = random_key(random, 1..=5);
        for _ in 0..if random.u8(..12) == 0 { random.usize(20..120) } else { random.usize(1..4) } {
            let parts = CellParts {
                row: &row,
                family: b"cf",
                qualifier: &random_key(random, 0..=2),
                timestamp: random_timestamp(random),
                kind: KINDS[random.usize(..12).min(4)],
                value: &vec![random.u8(..2); [0, 1, 8, 8, 200][random.usize(..5)]],
                tags: if has_tags && random.bool() { &[0, 2, 9, 1] } else { &[] },
            };
            cells.push(OwnedCell::new(parts, random.u64(..) >> random.u8(1..64)));
        }
    }
    sort(&mut cells);
    cells
}
