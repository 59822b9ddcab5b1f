//! Cell blocks, damaged before or after they are compressed. What passes the checks must be safe to read.

#![no_main]

use grampus::{
    cell::{CellBlock, CellParts, Cells, Kind, tags},
    rpc::Compressor,
};
use libfuzzer_sys::{
    arbitrary::{self, Arbitrary},
    fuzz_target,
};

const MAX_PLAIN_BYTES: usize = 10_000;

#[derive(Arbitrary, Debug)]
struct Input<'a> {
    compressor: u8,
    /// Positions, and the bytes to put there.
    damage: [Vec<(u16, u8)>; 2],
    /// Row, family, qualifier, value and tags; the timestamp; the kind.
    cells: Vec<([&'a [u8]; 5], i64, u8)>,
    noise: &'a [u8],
}

fuzz_target!(|input: Input| {
    let compressor = [Compressor::Gzip, Compressor::Deflate, Compressor::Snappy][usize::from(input.compressor % 3)];
    let mut block = CellBlock::default();
    for (parts, timestamp, kind) in input.cells {
        let [row, family, qualifier, value, tags] = parts.map(|part| &part[..part.len().min(100)]);
        let kind = Kind::from_code(kind).unwrap_or(Kind::Put);
        block.push_parts(CellParts { row, family, qualifier, timestamp, kind, value, tags });
    }
    let plain = damaged(block.into_bytes(), &input.damage[0]);
    let compressed = compressor.compress(&plain);
    assert_eq!(compressor.decompress(&compressed, plain.len()).as_ref(), Ok(&plain));

    read_cells(&plain);
    read_cells(input.noise);
    for bytes in [&damaged(compressed, &input.damage[1]), input.noise] {
        if let Ok(plain) = compressor.decompress(bytes, MAX_PLAIN_BYTES) {
            assert!(plain.len() <= MAX_PLAIN_BYTES);
            read_cells(&plain);
        }
    }
});

fn damaged(mut bytes: Vec<u8>, damage: &[(u16, u8)]) -> Vec<u8> {
    for &(at, byte) in damage {
        if let Some(at) = usize::from(at).checked_rem(bytes.len()) {
            bytes[at] = byte;
        }
    }
    bytes
}

fn read_cells(bytes: &[u8]) {
    let Some(cells) = Cells::parse(bytes) else { return };
    let mut rest = bytes;
    assert!(Cells::split_off(&mut rest, cells.clone().count()).is_some() && rest.is_empty());
    let mut copy = CellBlock::default();
    for cell in cells.clone() {
        assert!(tags(cell.tags()).count() <= cell.tags().len());
        copy.push_parts(cell.parts());
    }
    assert!(copy.cells().eq(cells));
}
