//! Gives a region's files sequence ids under which equal keys come in the order that HBase gave them.
//!
//! HBase compares the cells' ids, and then their files' places in the store. Our compactions merge any files, so only
//! ids may decide. Two kinds of cell have none of their own: those of a bulk load, which take their file's, and old
//! ones, whose ids a major compaction has set to 0. The latter lose to every numbered cell and tie with each other, so
//! where such files overlap they are numbered 0, 1, 2 and so on, below the ids that regions give to writes.

use std::cmp::Reverse;

use crate::{
    cell::Timestamp,
    migrate::{cells::InputFile, hbase::StoreFile},
    region::Reference,
};

#[derive(Clone)]
pub struct Standing {
    /// What HBase sorts a store's files by, oldest first (`StoreFileComparators.SEQ_ID`).
    place: (Option<u64>, Reverse<u64>, Timestamp, String),
    ids: Ids,
}

#[derive(Clone, Copy)]
enum Ids {
    /// The cells' own. A compaction of all files, or a writer that is no region server, may have left them 0.
    Own { may_be_zero: bool },
    /// One for all. It is 0 after a bulk load that assigned none.
    Loaded(u64),
}

impl Standing {
    pub fn of(file: &StoreFile, input: &InputFile) -> Self {
        let metadata = &input.metadata;
        let sequence = file.loaded_at.or(metadata.sequence);
        let ids = match (file.loaded_at.is_some() || metadata.bulk_load_time.is_some()) && !metadata.keeps_sequences {
            true => Ids::Loaded(sequence.unwrap_or(0)),
            false => Ids::Own { may_be_zero: metadata.is_major || metadata.max_cell_sequence == 0 },
        };
        let load_time = metadata.bulk_load_time.unwrap_or(Timestamp::MAX);
        Self { place: (sequence, Reverse(input.file.size_bytes), load_time, file.name.clone()), ids }
    }
}

/// Oldest first.
pub fn arrange(mut files: Vec<(Reference, Standing)>) -> Vec<Reference> {
    files.sort_by(|(_, left), (_, right)| left.place.cmp(&right.place));
    let mut arranged = Vec::<(Reference, bool)>::with_capacity(files.len());
    for (mut file, Standing { ids, .. }) in files {
        let older = arranged
            .iter()
            .filter(|(older, is_ranked)| *is_ranked && older.family == file.family && older.overlaps(&file));
        let rank = older.map(|(older, _)| older.least_sequence + 1).max().unwrap_or(0);
        let (least, greatest) = match ids {
            Ids::Loaded(0) => (rank.max(1), rank.max(1)),
            Ids::Loaded(sequence) => (sequence, sequence),
            // Zeros are taken to be the oldest file's unless that has been raised, since a minor compaction keeps them.
            Ids::Own { may_be_zero } if may_be_zero || rank > 1 => (rank, file.sequence.max(rank)),
            Ids::Own { .. } => (0, file.sequence),
        };
        (file.least_sequence, file.sequence, file.is_loaded) = (least, greatest, matches!(ids, Ids::Loaded(_)));
        arranged.push((file, !matches!(ids, Ids::Loaded(1..))));
    }
    arranged.into_iter().map(|(file, _)| file).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each file is its sequence id, its ids and its one row. The answer is each one's least and greatest id.
    fn ranges(files: &[(u64, Ids, &'static str)]) -> Vec<(u64, u64)> {
        let file = |&(sequence, ids, row): &(u64, Ids, &'static str)| {
            let reference = Reference { sequence, first_row: row.into(), last_row: row.into(), ..Reference::default() };
            (reference, Standing { place: (Some(sequence), Reverse(0), 0, String::new()), ids })
        };
        arrange(files.iter().map(file).collect()).iter().map(|file| (file.least_sequence, file.sequence)).collect()
    }

    #[test]
    fn only_files_whose_cells_could_tie_are_renumbered() {
        let (zeroed, flushed) = (Ids::Own { may_be_zero: true }, Ids::Own { may_be_zero: false });
        let usual = [(30, flushed, "a"), (10, zeroed, "a"), (20, Ids::Loaded(20), "a"), (40, flushed, "a")];
        assert_eq!(ranges(&usual), [(0, 10), (20, 20), (0, 30), (0, 40)]);
        assert_eq!(ranges(&[(10, zeroed, "a"), (20, zeroed, "b")]), [(0, 10), (0, 20)]);
        assert_eq!(ranges(&[(10, zeroed, "a"), (20, zeroed, "a"), (30, zeroed, "a")]), [(0, 10), (1, 20), (2, 30)]);
        assert_eq!(ranges(&[(0, Ids::Loaded(0), "a"), (20, flushed, "a")]), [(1, 1), (2, 20)]);
    }
}
