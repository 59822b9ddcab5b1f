//! What is asked of storage, and what stays in the cache.

use std::time::{Duration, Instant};

use super::*;
use crate::cell::ColumnKey;
use crate::error::Error;

/// Notes the length of each read.
struct Watched {
    bytes: Bytes,
    reads: Mutex<Vec<usize>>,
    is_resident: Mutex<bool>,
    cache: Arc<BlockCache>,
}

impl ReadAt for Watched {
    fn read_at(&self, offset: u64, len: usize) -> Result<Bytes> {
        self.reads.lock().push(len);
        self.bytes.read_at(offset, len)
    }

    fn read_resident(&self, offset: u64, len: usize) -> Option<Bytes> {
        self.bytes.read_at(offset, len).ok().filter(|_| *self.is_resident.lock())
    }
}

impl Watched {
    fn new(cells: &[OwnedCell], block_size_bytes: usize) -> Arc<Self> {
        Self::with(cells, WriterOptions { block_size_bytes, ..Default::default() })
    }

    fn with(cells: &[OwnedCell], options: WriterOptions) -> Arc<Self> {
        let (bytes, (reads, is_resident)) = (write(cells, options), Default::default());
        Arc::new(Self { bytes, reads, is_resident, cache: Arc::new(BlockCache::new(64 << 20)) })
    }

    fn open(self: &Arc<Self>) -> Arc<HFile> {
        open_from(self.bytes.len(), self.clone(), self.cache.clone())
    }

    fn take_reads(&self) -> Vec<usize> {
        std::mem::take(&mut self.reads.lock())
    }
}

fn rows(count: usize, value_len: usize) -> Vec<OwnedCell> {
    (0..count).map(|row| OwnedCell::put(&format!("row{row:05}"), "q", &vec![7; value_len])).collect()
}

#[test]
fn a_file_opens_on_first_use_with_one_read() {
    let source = Watched::new(&rows(100, 1000), 4096);
    let file = source.open();
    assert_eq!(file.may_contain(b"a", &[], Io::CacheOnly), Err(Error::WouldBlock));
    assert_eq!(scan(&file, Io::CacheOnly, Direction::Forward), Err(Error::WouldBlock));
    assert_eq!(source.take_reads(), [0usize; 0]);
    assert_eq!(file.may_contain(b"a", &[], Io::Read), Ok(false));
    assert_eq!(source.take_reads().len(), 1);
}

#[test]
fn a_get_reads_only_the_block_of_its_row() {
    let cells = rows(12, 5000);
    let source = Watched::new(&cells, 4096);
    let file = source.open();
    file.tail(Io::Read).unwrap();
    source.take_reads();
    for cell in &cells {
        let mut cursor = FileCursor::new(file.clone(), Io::ReadUncached);
        cursor.seek_row(Bound::Included(cell.view().row()), Direction::Forward).unwrap();
        assert_eq!(cursor.cell(), Some(cell.view()));
        cursor.advance().unwrap();
        assert_eq!((cursor.row(), cursor.cell()), (Some(cell.view().row()), None));
        assert!(matches!(source.take_reads()[..], [5000..5200]));
    }
}

#[test]
fn a_read_that_must_be_quick_loads_only_small_resident_blocks_of_a_quick_codec_in_time() {
    let (cells, usual) = (rows(500, 1000), WriterOptions::default());
    let large = WriterOptions { block_size_bytes: 1 << 20, ..usual };
    let (in_time, too_late) =
        (Io::ReadResident(Instant::now() + Duration::from_secs(3600)), Io::ReadResident(Instant::now()));
    for (options, is_quick) in [
        (usual, true),
        (WriterOptions { compression: Compression::Zstd, encoding: Encoding::FastDiff, ..usual }, true),
        (WriterOptions { compression: Compression::Gz, ..usual }, false),
        (large, false),
        (WriterOptions { compression: Compression::Zstd, ..large }, false),
        (WriterOptions { encoding: Encoding::FastDiff, ..large }, false),
    ] {
        let source = Watched::with(&cells, options);
        let file = source.open();
        let get = |io| FileCursor::new(file.clone(), io).seek_row(Bound::Included(b"row00007"), Direction::Forward);
        assert_eq!((get(in_time), source.take_reads().len()), (Err(Error::WouldBlock), 0));
        file.tail(Io::Read).unwrap();
        source.take_reads();
        assert_eq!(get(in_time), Err(Error::WouldBlock));
        *source.is_resident.lock() = true;
        assert_eq!(get(too_late), Err(Error::WouldBlock));
        assert_eq!(get(in_time), if is_quick { Ok(()) } else { Err(Error::WouldBlock) }, "{options:?}");
        assert_eq!(scan(&file, Io::Read, Direction::Forward).unwrap(), cells);
        assert_eq!(source.take_reads(), [0usize; 0]);
    }
}

#[test]
fn a_wide_row_is_crossed_by_the_index() {
    let mut cells: Vec<_> = (0..200).map(|column| OwnedCell::put("a", &format!("{column:03}"), &[7; 5000])).collect();
    cells.push(OwnedCell::put("b", "", b""));
    let source = Watched::new(&cells, 4096);
    let mut cursor = FileCursor::new(source.open(), Io::Read);
    cursor.seek_row(Bound::Unbounded, Direction::Forward).unwrap();
    source.take_reads();
    cursor.seek_in_row(ColumnKey::first(b"100")).unwrap();
    assert_eq!((cursor.cell(), source.take_reads().len()), (Some(cells[100].view()), 1));
    cursor.step_row(Direction::Forward).unwrap();
    assert_eq!((cursor.cell(), source.take_reads().len()), (Some(cells[200].view()), 2));
    cursor.step_row(Direction::Reverse).unwrap();
    assert_eq!((cursor.cell(), source.take_reads().len()), (Some(cells[0].view()), 0));
}

#[test]
fn scans_read_ahead_by_megabytes_in_both_directions() {
    let source = Watched::new(&rows(200, 64 << 10), 64 << 10);
    for direction in [Direction::Forward, Direction::Reverse] {
        assert_eq!(scan(&source.open(), Io::ReadUncached, direction).unwrap().len(), 200);
        let reads = source.take_reads();
        assert!(reads.len() <= 11 && reads.iter().max() == Some(&(4 << 20)), "{direction:?}: {reads:?}");
    }
}

#[test]
fn the_cache_holds_what_was_read_until_the_file_is_dropped() {
    let bystander = rows(3, 100);
    // The larger file has more blocks than it keeps a list of.
    for cells in [rows(10, 600), rows(1100, 600)] {
        let source = Watched::new(&cells, 512);
        let other_bytes = write(&bystander, WriterOptions::default());
        let other = open_from(other_bytes.len(), Arc::new(other_bytes), source.cache.clone());
        scan(&other, Io::ReadUncached, Direction::Forward).unwrap();
        assert_eq!(source.cache.used_bytes(), 0);
        scan(&other, Io::Read, Direction::Forward).unwrap();
        let other_used = source.cache.used_bytes();

        let file = source.open();
        scan(&file, Io::Read, Direction::Forward).unwrap();
        assert!(source.cache.used_bytes() > 600 * cells.len() as u64);
        assert_eq!(scan(&file, Io::CacheOnly, Direction::Forward).unwrap(), cells);
        drop(file);
        assert_eq!(source.cache.used_bytes(), other_used);

        source.cache.set_capacity(0);
        assert_eq!(source.cache.used_bytes(), 0);
        assert_eq!(scan(&other, Io::Read, Direction::Forward).unwrap(), bystander);
        assert_eq!(scan(&other, Io::CacheOnly, Direction::Forward), Err(Error::WouldBlock));
    }
}

#[test]
fn the_bloom_filter_rules_out_99_in_100_absent_rows() {
    let file = open(write(&rows(5000, 0), WriterOptions { block_size_bytes: 512, ..Default::default() }));
    let passes = |row: &usize| file.may_contain(format!("row{row:05}x").as_bytes(), &[], Io::Read).unwrap();
    assert!((0..5000).filter(passes).count() < 75);
}
