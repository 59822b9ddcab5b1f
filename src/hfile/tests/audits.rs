//! An audit finds any damage, and hands over exactly the cells that it does not report lost.

use super::super::tail::TRAILER_LEN;
use super::*;

fn audit(bytes: &[u8]) -> (Audit, Vec<OwnedCell>) {
    let mut found = Vec::new();
    let audit = Audit::of(NAME, bytes.len() as u64, Arc::new(Bytes::copy_from_slice(bytes)), |_, cells| {
        found.extend(cells.iter().map(|cell| OwnedCell::new(cell.parts(), cell.sequence().0)));
        Ok(())
    });
    (audit.unwrap(), found)
}

/// Returns how many cells were lost.
#[track_caller]
fn assert_accounted_for(damaged: &[u8], cells: &[OwnedCell]) -> usize {
    let (audit, found) = audit(damaged);
    assert!(!audit.flaws.is_empty());
    let mut found = found.iter().peekable();
    let lost: Vec<_> = cells.iter().filter(|cell| found.next_if_eq(cell).is_none()).collect();
    assert_eq!(found.next(), None, "a cell was made up");
    for row in lost.iter().map(|cell| cell.view().row()) {
        let is_within = |Hole { from_row, to_row }: &Hole| {
            from_row.as_ref().is_none_or(|from| from <= row) && to_row.as_ref().is_none_or(|to| to >= row)
        };
        assert!(audit.holes.iter().any(is_within), "{audit:?}");
    }
    lost.len()
}

#[test]
fn one_changed_byte_costs_at_most_its_own_block() {
    let cells: Vec<_> = (0..10).map(|row| OwnedCell::put(&format!("row{row}"), "q", b"value")).collect();
    let bytes = write(&cells, WriterOptions { block_size_bytes: 1, ..Default::default() });
    for at in (0..bytes.len() - TRAILER_LEN).chain([bytes.len() - TRAILER_LEN, bytes.len() - 100, bytes.len() - 1]) {
        let mut damaged = bytes.to_vec();
        damaged[at] ^= 2;
        let lost = assert_accounted_for(&damaged, &cells);
        assert!(lost <= 1 && audit(&damaged).0.holes.len() == lost, "byte {at}");
    }
}

#[test]
fn cells_outlive_the_tail_in_every_layout() {
    let mut random = fastrand::Rng::with_seed(1);
    for (encoding, compression) in Encoding::ALL.into_iter().flat_map(|one| Compression::ALL.map(|other| (one, other)))
    {
        for has_tags in [false, true] {
            let cells = random_cells(&mut random, 20, has_tags);
            let options =
                WriterOptions { block_size_bytes: 300, encoding, compression, has_tags, ..Default::default() };
            let bytes = write(&cells, options);
            let (sound, found) = audit(&bytes);
            assert_eq!((sound.flaws, sound.holes, &found), (vec![], vec![], &cells));
            assert_eq!(assert_accounted_for(&bytes[..bytes.len() - TRAILER_LEN - 5], &cells), 0, "{options:?}");
            assert_accounted_for(&bytes[..random.usize(..bytes.len())], &cells);
            let (mut damaged, at) = (bytes.to_vec(), random.usize(..bytes.len() - TRAILER_LEN - 200));
            random.fill(&mut damaged[at..at + 200]);
            assert_accounted_for(&damaged, &cells);
        }
    }
}

#[test]
fn a_file_inside_a_value_is_not_taken_for_cells() {
    let options = WriterOptions { block_size_bytes: 1, ..Default::default() };
    let inner = write(&[OwnedCell::put("b1", "q", b"inner"), OwnedCell::put("b2", "q", b"inner")], options);
    for rows in [["a", "b", "c"], ["b", "c", "d"]] {
        let cells = rows.map(|row| OwnedCell::put(row, "q", if row == "b" { &inner } else { b"" }));
        let mut damaged = write(&cells, options).to_vec();
        let value = memchr::memmem::find(&damaged, &inner).unwrap();
        let header = memchr::memmem::rfind(&damaged[..value], b"DATABLK*").unwrap();
        damaged[header..header + 33].fill(0);
        assert_eq!(assert_accounted_for(&damaged, &cells), 1);
    }
}

#[test]
fn a_file_without_cells_is_sound() {
    let (audit, _) = audit(&write(&[], WriterOptions::default()));
    assert_eq!((audit.flaws, audit.holes), (vec![], vec![]));
}
