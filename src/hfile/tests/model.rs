//! The cursor against a vector, under random moves and every kind of file.

use super::*;
use crate::cell::ColumnKey;

struct Model<'a> {
    rows: Vec<&'a [OwnedCell]>,
    row: Option<usize>,
    cell: usize,
}

impl<'a> Model<'a> {
    fn key(&self, row: usize) -> &'a [u8] {
        self.rows[row][0].view().row()
    }

    fn cell(&self) -> Option<Cell<'a>> {
        self.rows[self.row?].get(self.cell).map(OwnedCell::view)
    }

    fn seek_row(&mut self, start: Bound<&[u8]>, direction: Direction) {
        use std::ops::RangeBounds;
        let mut rows = 0..self.rows.len();
        let is_within = |range: (Bound<&[u8]>, Bound<&[u8]>), row| RangeBounds::<[u8]>::contains(&range, self.key(row));
        self.row = match direction {
            Direction::Forward => rows.find(|row| is_within((start, Bound::Unbounded), *row)),
            Direction::Reverse => rows.rfind(|row| is_within((Bound::Unbounded, start), *row)),
        };
        self.cell = 0;
    }
}

/// `file` must hold `cells`.
pub fn check_random_moves(file: Arc<HFile>, cells: &[OwnedCell], seed: u64, moves: usize) {
    let mut random = fastrand::Rng::with_seed(seed);
    let rows = cells.chunk_by(|left, right| left.view().row() == right.view().row()).collect();
    let (mut model, mut cursor) = (Model { rows, row: None, cell: 0 }, FileCursor::new(file, Io::Read));
    for step in 0..moves {
        let direction = if random.bool() { Direction::Forward } else { Direction::Reverse };
        let known = random.choice(cells).map(OwnedCell::view).filter(|_| random.bool());
        match (random.u8(..10), model.row) {
            (0..4, _) if model.cell().is_some() => {
                cursor.advance().unwrap();
                model.cell += 1;
            }
            (0..6, Some(row)) => {
                let qualifier = random_key(&mut random, 0..=2);
                let key = match random.u8(..4) {
                    0 => ColumnKey::first(&qualifier),
                    1 => ColumnKey::last(&qualifier),
                    2 => ColumnKey { qualifier: &qualifier, timestamp: random_timestamp(&mut random), kind: 8 },
                    _ => random.choice(model.rows[row]).unwrap().view().column_key(),
                };
                cursor.seek_in_row(key).unwrap();
                while model.cell().is_some_and(|cell| cell.column_key() < key) {
                    model.cell += 1;
                }
            }
            (6..8, Some(row)) => {
                cursor.step_row(direction).unwrap();
                model.seek_row(Bound::Excluded(model.key(row)), direction);
            }
            _ => {
                let row = known.map_or_else(|| random_key(&mut random, 0..=5), |cell| cell.row().to_vec());
                let starts = [Bound::Unbounded, Bound::Excluded(&row[..]), Bound::Included(&row[..])];
                let start = starts[random.usize(..9).div_ceil(4)];
                cursor.seek_row(start, direction).unwrap();
                model.seek_row(start, direction);
            }
        }
        assert_eq!(cursor.row(), model.row.map(|row| model.key(row)), "seed {seed}, step {step}");
        assert_eq!(cursor.cell(), model.cell(), "seed {seed}, step {step}");
    }
}

#[test]
fn the_cursor_agrees_with_a_vector() {
    let mut deepest_index = 0;
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let options = WriterOptions {
            is_major: false,
            block_size_bytes: [1, 100, 400, 4000][random.usize(..4)],
            bloom: [Bloom::None, Bloom::Row, Bloom::RowColumn, Bloom::RowPrefix(2)][random.usize(..4)],
            encoding: Encoding::ALL[seed as usize % 5],
            compression: if seed < 25 { Compression::ALL[seed as usize / 5] } else { Compression::None },
            has_tags: random.bool(),
            create_time: 0,
        };
        let rows = if seed < 25 { 10 } else { [0, 1, 20, 90][random.usize(..4)] };
        let cells = random_cells(&mut random, rows, options.has_tags);
        let file = open(write(&cells, options));
        assert_eq!(scan(&file, Io::ReadUncached, Direction::Forward).unwrap(), cells, "seed {seed}");
        assert!(
            cells.iter().all(|cell| passes_bloom(&file, cell.view().row(), cell.view().qualifier())),
            "seed {seed}"
        );
        deepest_index = deepest_index.max(file.tail(Io::Read).unwrap().levels);
        check_random_moves(file, &cells, seed, 600);
    }
    assert!(deepest_index >= 4);
}

#[test]
fn the_longest_rows_and_values_of_many_chunks_survive_every_codec() {
    let mut random = fastrand::Rng::with_seed(1);
    let value: Vec<u8> = (0..140_000).map(|_| random.u8(..)).collect();
    let row = |end: &str| "r".repeat(crate::cell::MAX_ROW_LEN - 1) + end;
    let cells = [OwnedCell::put(&row("a"), "", b""), OwnedCell::put(&row("b"), "q", &value)];
    for (encoding, compression) in Encoding::ALL.into_iter().zip(Compression::ALL) {
        let file = open(write(&cells, WriterOptions { encoding, compression, ..Default::default() }));
        assert!(scan(&file, Io::Read, Direction::Forward).unwrap() == cells, "{encoding:?}, {compression:?}");
    }
}

#[test]
fn the_writer_refuses_cells_that_the_file_would_lose() {
    let parts = CellParts::put(b"r", b"f", b"q", 5, b"");
    let followers = [
        CellParts { row: b"a", ..parts },
        CellParts { qualifier: b"a", ..parts },
        CellParts { timestamp: 6, ..parts },
        CellParts { kind: Kind::DeleteColumn, ..parts },
        CellParts { family: b"g", ..parts },
        CellParts { tags: &[0, 1, 9], ..parts },
    ];
    for follower in followers {
        let mut writer = Writer::new(Box::new(Arc::new(Mutex::new(Vec::new()))), WriterOptions::default());
        writer.append(OwnedCell::new(parts, 2).view()).unwrap();
        let outcome = writer.append(OwnedCell::new(follower, 1).view());
        assert!(matches!(outcome, Err(crate::error::Error::Invalid(_))), "{follower:?}");
    }
}
