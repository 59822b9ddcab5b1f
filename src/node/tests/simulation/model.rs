//! What clients have been told, and so what they may be told next.
//!
//! Each row has one writer, which numbers its puts and deletes. A read must show the row as some write left it: none
//! older than what was acknowledged, or seen, before the read began.

use std::collections::BTreeSet;

pub const ROWS: [&str; 4] = ["a", "b", "x", "y"];

#[derive(Debug, Default, Hash)]
pub struct Model {
    rows: [Row; ROWS.len()],
    /// Increments acknowledged. The next has this plus one as its nonce, however often it is sent.
    pub count: i64,
    pub reads: u64,
}

#[derive(Debug, Default, Hash)]
struct Row {
    sent: u32,
    /// This write has happened, or a later one.
    floor: u32,
    deletes: BTreeSet<u32>,
}

/// Each row's floor as a read begins.
pub type Floors = [u32; ROWS.len()];

impl Model {
    /// Returns the write's number.
    pub fn send(&mut self, row: usize, is_delete: bool) -> u32 {
        let row = &mut self.rows[row];
        row.sent += 1;
        row.deletes.extend(is_delete.then_some(row.sent));
        row.sent
    }

    pub fn acknowledge(&mut self, row: usize, number: u32) {
        self.rows[row].floor = self.rows[row].floor.max(number);
    }

    pub fn floors(&self) -> Floors {
        self.rows.each_ref().map(|row| row.floor)
    }

    /// A put writes its number to both families.
    pub fn observe(&mut self, row: usize, floors: Floors, found: &[u32]) -> Result<(), String> {
        let (Row { sent, deletes, .. }, floor) = (&self.rows[row], floors[row]);
        let number = match *found {
            [] if floor == 0 => Some(0),
            [] => deletes.range(floor..).next().copied(),
            [f, g] => Some(f).filter(|_| f == g && (floor..=*sent).contains(&f)),
            _ => None,
        };
        let wrong = || format!("row {} holds {found:?}, after write {floor} of {:?}", ROWS[row], self.rows[row]);
        let number = number.ok_or_else(wrong)?;
        self.acknowledge(row, number);
        self.reads += 1;
        Ok(())
    }
}

#[test]
fn the_model_refuses_a_lost_write_a_torn_row_and_a_row_that_returns() {
    let mut model = Model::default();
    for is_delete in [false, false, true] {
        model.send(0, is_delete);
    }
    model.acknowledge(0, 2);
    let mut accepts = |found: &[u32]| model.observe(0, model.floors(), found).is_ok();
    let verdicts = [&[1, 1][..], &[2], &[2, 1], &[4, 4], &[2, 2], &[], &[2, 2]].map(&mut accepts);
    assert_eq!(verdicts, [false, false, false, false, true, true, false]);
}
