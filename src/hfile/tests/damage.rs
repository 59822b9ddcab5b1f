//! A damaged file gives an error that names it, or else the right answer.

use super::super::data::{CellFormat, DataBlock};
use super::super::encoding::Codec;
use super::super::index::IndexBlock;
use super::super::tail::TRAILER_LEN;
use super::*;
use crate::error::Error;

/// Returns whether the damage was noticed.
fn read_damaged(bytes: Bytes, cells: &[OwnedCell]) -> bool {
    let file = open(bytes);
    let outcome = scan(&file, Io::Read, Direction::Forward).and_then(|found| {
        assert_eq!(found, cells);
        cells.iter().try_for_each(|cell| file.may_contain(cell.view().row(), &[], Io::Read).map(|may| assert!(may)))
    });
    match &outcome {
        Err(Error::Corrupt { object, .. }) => assert_eq!(object, NAME),
        // The trailer has no checksum, so damage there may look like a feature that we lack.
        Err(Error::Unimplemented(what)) => assert!(what.contains(NAME)),
        other => assert_eq!(*other, Ok(())),
    }
    outcome.is_err()
}

fn small_file(compression: Compression) -> (Vec<OwnedCell>, Bytes) {
    let cells: Vec<_> = (0..10).map(|row| OwnedCell::put(&format!("row{row}"), "q", b"value")).collect();
    let bytes = write(&cells, WriterOptions { block_size_bytes: 1, compression, ..Default::default() });
    (cells, bytes)
}

#[test]
fn a_change_to_any_byte_of_any_block_is_noticed() {
    let (cells, bytes) = small_file(Compression::None);
    assert_eq!(open(bytes.clone()).tail(Io::Read).unwrap().levels, 2);
    for at in 0..bytes.len() - TRAILER_LEN {
        let mut damaged = bytes.to_vec();
        // This turns the code for CRC32C into that for no checksum.
        damaged[at] ^= 2;
        assert!(read_damaged(damaged.into(), &cells), "byte {at}");
    }
}

#[test]
fn a_changed_trailer_never_changes_the_cells() {
    for compression in [Compression::None, Compression::Lz4] {
        let (cells, bytes) = small_file(compression);
        let trailer = bytes.len() - TRAILER_LEN;
        let mut noticed = 0;
        for (at, bit) in (trailer..trailer + 100).flat_map(|at| (0..8).map(move |bit| (at, bit))) {
            let mut damaged = bytes.to_vec();
            damaged[at] ^= 1 << bit;
            noticed += usize::from(read_damaged(damaged.into(), &cells));
        }
        assert!(noticed > 400);
    }
}

#[test]
fn a_file_cut_short_at_either_end_is_refused() {
    let (cells, bytes) = small_file(Compression::None);
    for len in [0, 1, TRAILER_LEN - 1, TRAILER_LEN, bytes.len() - 1] {
        assert!(read_damaged(bytes.slice(..len), &cells));
        assert!(read_damaged(bytes.slice(bytes.len() - len..), &cells));
    }
}

#[test]
fn other_blocks_are_read_past_a_damaged_one() {
    let (cells, bytes) = small_file(Compression::None);
    let mut damaged = bytes.to_vec();
    damaged[40] ^= 1;
    let file = open(damaged.into());
    let error = scan(&file, Io::Read, Direction::Forward).unwrap_err();
    assert_eq!(error.to_string(), "data/test is damaged: the block at offset 0 fails its checksum");

    let mut cursor = FileCursor::new(file, Io::Read);
    cursor.seek_row(Bound::Included(b"row1"), Direction::Forward).unwrap();
    assert_eq!(cursor.cell(), Some(cells[1].view()));
}

/// A faulty writer would give its mistakes good checksums.
#[test]
fn decoders_refuse_noise_or_give_well_formed_cells() {
    let mut random = fastrand::Rng::with_seed(1);
    let format = CellFormat { has_tags: true, has_sequence: true };
    let (mut plain, mut index) = (Vec::new(), IndexBlock::default());
    for cell in &random_cells(&mut random, 9, true)[..9] {
        format.put(&mut plain, cell.view());
        index.push(cell.view().key(), super::super::block::Extent { offset: 0, len: 0 });
    }
    let mut with_noise = |bytes: &[u8]| {
        let mut bytes = bytes.to_vec();
        let at = random.usize(..bytes.len());
        bytes[at] = [0, 1, 0x7F, 0xFF, random.u8(..)][random.usize(..5)];
        bytes
    };
    let mut accepted = 0;
    for (round, encoding) in Encoding::ALL.into_iter().cycle().take(4000).enumerate() {
        let codec = Codec { encoding, format, has_tag_dictionary: round % 7 == 0 };
        let body = with_noise(codec.encode(&plain, &mut Vec::new()));
        if let Some(block) = codec.decode(body.into()).and_then(|plain| DataBlock::parse(plain, format)) {
            for (row, cell) in (0..block.row_count()).flat_map(|row| block.cells_of(row).map(move |cell| (row, cell))) {
                assert_eq!(block.cell(cell).parts().row, block.row(row));
            }
            accepted += 1;
        }
        assert!(IndexBlock::parse_non_root(&with_noise(&index.to_non_root())).is_none_or(|node| !node.is_empty()));
    }
    assert!((1..4000).contains(&accepted));
}
