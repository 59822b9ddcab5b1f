//! Files that HBase 2.6.4's `StoreFileWriter` wrote from [`cells`], named by encoding, codec and bloom type.
//!
//! Blocks are 600 bytes, index nodes 64 and bloom chunks 128, except that the file with a tag dictionary is one block.
//! The three types of checksum take turns. ZSTD came from `hbase-compression-zstd`. HBase needs plug-ins for LZO and
//! BZIP2: it was given aircompressor's LZO under Hadoop's block framing, and Hadoop's pure-Java BZIP2.

use hbase_protos::FileInfoProto;
use prost::Message;

use super::super::block::{BlockKind, Frame};
use super::super::input::Input;
use super::super::tail::TRAILER_LEN;
use super::*;

const FIXTURES: [(&str, Bloom); 7] = [
    ("none-none-row", Bloom::Row),
    ("prefix-gz-rowcol", Bloom::RowColumn),
    ("diff-snappy-rowprefix", Bloom::RowPrefix(3)),
    ("fast_diff-lz4-row", Bloom::Row),
    ("row_index_v1-zstd-none", Bloom::None),
    ("none-lzo-row", Bloom::Row),
    ("fast_diff-bzip2-row-tag_dictionary", Bloom::Row),
];

fn fixture(name: &str) -> Bytes {
    std::fs::read(format!("{}/src/hfile/testdata/{name}.hfile", env!("CARGO_MANIFEST_DIR"))).unwrap().into()
}

/// Rows with bytes above 127, all kinds of cell, repeated keys and values, and more tags than a dictionary holds.
fn cells() -> Vec<OwnedCell> {
    let mut cells = Vec::new();
    for number in 0..60u8 {
        let row = [b"row-", &[0xF0 + number / 20, 0x80 + number / 4, 0xFF][..2 + usize::from(number / 4 % 2)]].concat();
        let tag_values = [0, number / 4, number, number, number, number, number];
        let tags = (100..).zip(tag_values).flat_map(|(kind, value)| [0, 2, kind, value]);
        let tags: Vec<u8> = tags.filter(|_| number % 2 == 1).collect();
        let parts = CellParts {
            row: if number >= 40 { b"wide" } else { &row },
            family: b"cf",
            qualifier: &[b'q', number / 3][..usize::from(number % 7).min(2)],
            timestamp: [1_700_000_000_000, 1_700_000_000_300, 5][usize::from(number % 3)],
            kind: KINDS[usize::from(number % 13).min(4)],
            value: &vec![number / 2; usize::from(number / 2 % 4) * 3],
            tags: &tags,
        };
        cells.push(OwnedCell::new(parts, 1 << number));
    }
    cells.push(OwnedCell(cells[5].0.clone(), SequenceId(0)));
    sort(&mut cells);
    cells
}

/// The uncompressed body of each block of one kind.
fn bodies(bytes: &Bytes, kind: BlockKind) -> Vec<Vec<u8>> {
    let decompressor = open(bytes.clone()).tail(Io::Read).unwrap().decompressor;
    let mut input = Input(&bytes[..bytes.len() - TRAILER_LEN]);
    let frames = std::iter::from_fn(|| (!input.is_empty()).then(|| Frame::read(&mut input).unwrap()));
    frames.filter(|frame| frame.is(kind)).map(|frame| frame.body(kind, decompressor).unwrap().into_owned()).collect()
}

#[test]
fn we_read_and_seek_in_hbases_files() {
    let cells = cells();
    for (name, _) in FIXTURES {
        let file = open(fixture(name));
        assert_eq!(scan(&file, Io::Read, Direction::Forward).unwrap(), cells, "{name}");
        super::model::check_random_moves(file, &cells, 1, 1000);
    }
}

#[test]
fn we_hash_rows_as_hbase_does() {
    for (name, bloom) in FIXTURES {
        let file = open(fixture(name));
        assert!(cells().iter().all(|cell| passes_bloom(&file, cell.view().row(), cell.view().qualifier())), "{name}");
        assert_eq!(passes_bloom(&file, b"such a row is absent", b"q"), bloom == Bloom::None, "{name}");
        let is_about_rows = matches!(bloom, Bloom::Row | Bloom::RowPrefix(_));
        assert_eq!(file.may_contain(b"such a row is absent", &[], Io::Read), Ok(!is_about_rows), "{name}");
    }
}

#[test]
fn we_encode_blocks_byte_for_byte_as_hbase_does() {
    for (name, _) in &FIXTURES[1..5] {
        let bytes = fixture(name);
        let codec = open(bytes.clone()).tail(Io::Read).unwrap().codec;
        let blocks = bodies(&bytes, BlockKind::EncodedData);
        assert!(blocks.len() > 1);
        for theirs in blocks {
            assert_eq!(codec.encode(&codec.decode(theirs.clone().into()).unwrap(), &mut Vec::new()), theirs, "{name}");
        }
    }
}

#[test]
fn our_file_info_says_what_hbases_does() {
    let entries = |bytes: &Bytes| {
        let body = bodies(bytes, BlockKind::FileInfo).concat();
        FileInfoProto::decode_length_delimited(&body[b"PBUF".len()..]).unwrap().map_entry
    };
    for (&(name, bloom), encoding) in FIXTURES.iter().zip(Encoding::ALL) {
        let options = WriterOptions { bloom, encoding, has_tags: true, create_time: 1234, ..Default::default() };
        let (ours, theirs) = (entries(&write(&cells(), options)), entries(&fixture(name)));
        assert!(ours.len() >= 13);
        ours.iter().for_each(|entry| assert!(theirs.contains(entry), "{name}: {entry:?} is not in {theirs:?}"));
    }
}
