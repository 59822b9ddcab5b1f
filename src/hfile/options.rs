//! The settings of a family that shape its files.

use crate::cell::{MAX_ROW_LEN, Timestamp};

#[derive(Clone, Copy, Debug)]
pub struct WriterOptions {
    /// A data block ends once its cells take this much, before encoding and compression. That is HBase's rule, and
    /// shows in the rows at which regions split.
    pub block_size_bytes: usize,
    pub bloom: Bloom,
    pub encoding: Encoding,
    pub compression: Compression,
    /// Whether any cell may have tags. It costs every cell two bytes.
    pub has_tags: bool,
    /// Whether it is made from all the files of its store.
    pub is_major: bool,
    pub create_time: Timestamp,
}

/// HBase's defaults for a family.
impl Default for WriterOptions {
    fn default() -> Self {
        Self {
            block_size_bytes: 64 << 10,
            bloom: Bloom::Row,
            encoding: Encoding::None,
            compression: Compression::None,
            has_tags: false,
            is_major: false,
            create_time: 0,
        }
    }
}

/// What a file's bloom filter holds (`BloomType`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bloom {
    None,
    Row,
    RowColumn,
    /// So many bytes of each row, or all of a shorter one.
    RowPrefix(usize),
}

impl Bloom {
    /// `prefix_len` is the family's `RowPrefixBloomFilter.prefix_length`, which only a prefix bloom needs.
    pub fn from_name(name: &str, prefix_len: Option<usize>) -> Option<Self> {
        let prefix = prefix_len.filter(|len| (1..=MAX_ROW_LEN).contains(len)).map(Self::RowPrefix);
        let mut all = [Self::None, Self::Row, Self::RowColumn].into_iter().chain(prefix);
        all.find(|bloom| bloom.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "NONE",
            Self::Row => "ROW",
            Self::RowColumn => "ROWCOL",
            Self::RowPrefix(_) => "ROWPREFIX_FIXED_LENGTH",
        }
    }
}

/// How cells lie in a data block (`DataBlockEncoding`). The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    None = 0,
    Prefix = 2,
    Diff = 3,
    FastDiff = 4,
    RowIndexV1 = 7,
}

impl Encoding {
    pub const ALL: [Self; 5] = [Self::None, Self::Prefix, Self::Diff, Self::FastDiff, Self::RowIndexV1];

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|encoding| encoding.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "NONE",
            Self::Prefix => "PREFIX",
            Self::Diff => "DIFF",
            Self::FastDiff => "FAST_DIFF",
            Self::RowIndexV1 => "ROW_INDEX_V1",
        }
    }
}

/// How every block of a file is compressed (`Compression.Algorithm`). The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gz = 1,
    None = 2,
    Snappy = 3,
    Lz4 = 4,
    Zstd = 6,
}

/// HBase's codecs in the order of their numbers, each with the one that we write for it.
pub(super) const CODECS: [(&str, Compression); 9] = [
    ("LZO", Compression::Lz4),
    ("GZ", Compression::Gz),
    ("NONE", Compression::None),
    ("SNAPPY", Compression::Snappy),
    ("LZ4", Compression::Lz4),
    ("BZIP2", Compression::Zstd),
    ("ZSTD", Compression::Zstd),
    ("LZMA", Compression::Zstd),
    ("BROTLI", Compression::Zstd),
];

impl Compression {
    pub const ALL: [Self; 5] = [Self::None, Self::Gz, Self::Snappy, Self::Lz4, Self::Zstd];

    /// The codec to write with for a family that asks for `name`: that one, or one that does its job better.
    pub fn from_name(name: &str) -> Option<Self> {
        CODECS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, compression)| *compression)
    }

    pub fn name(self) -> &'static str {
        CODECS[self as usize].0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_hbases_in_any_case() {
        assert_eq!(Encoding::from_name("fast_Diff"), Some(Encoding::FastDiff));
        assert_eq!(Encoding::from_name("PREFIX_TREE"), None);
        assert_eq!(Compression::from_name("lzo"), Some(Compression::Lz4));
        assert_eq!(Compression::from_name("BZip2"), Some(Compression::Zstd));
        assert_eq!(Compression::from_name("gzip"), None);
        assert_eq!(Bloom::from_name("rowcol", Some(3)), Some(Bloom::RowColumn));
        assert_eq!(Bloom::from_name("ROWPREFIX_FIXED_LENGTH", Some(3)), Some(Bloom::RowPrefix(3)));
        assert_eq!(Bloom::from_name("ROWPREFIX_FIXED_LENGTH", Some(0)), None);
        assert_eq!(Bloom::from_name("ROWPREFIX_FIXED_LENGTH", None), None);
    }
}
