//! What a region's cells are in at one moment. A view never changes, though its newest memstores grow.

use std::{ops::Bound, sync::Arc};

use bytes::Bytes;
use smallvec::SmallVec;

use super::{Host, memstore::Memstore};
use crate::{
    cell::{Cell, Cells, SequenceId, Timestamp, same_bytes},
    hfile::HFile,
    schema::TableDescriptor,
};

#[derive(Clone)]
pub struct View {
    /// One for each family of the table.
    pub stores: Vec<Store>,
}

impl View {
    /// Adds cells to the newest memstores, and returns the bytes that they took. Their families must exist.
    pub fn insert(&self, table: &TableDescriptor, cells: Cells<'_>, sequence: SequenceId) -> usize {
        let cells: SmallVec<[Cell<'_>; 16]> = cells.collect();
        let runs = cells.chunk_by(|a, b| same_bytes(a.row(), b.row()) && same_bytes(a.family(), b.family()));
        let store = |cell: Cell<'_>| &self.stores[table.family_index(cell.family()).expect("it was checked")];
        runs.rev().map(|run| store(run[0]).memstores[0].insert(run, sequence)).sum()
    }
}

#[derive(Clone)]
pub struct Store {
    /// The one that takes writes, and then those that are being flushed, newest first.
    pub memstores: SmallVec<[Arc<Memstore>; 2]>,
    /// Newest first.
    pub files: Vec<Arc<StoreFile>>,
}

/// A region's claim on an HFile, as the catalog stores it.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Reference {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub family: Bytes,
    #[prost(uint64, tag = "3")]
    pub size_bytes: u64,
    /// Both included.
    #[prost(bytes = "bytes", tag = "4")]
    pub first_row: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    pub last_row: Bytes,
    /// The timestamps that the file holds, or that its markers reach.
    #[prost(int64, tag = "6")]
    pub min_timestamp: Timestamp,
    #[prost(int64, tag = "7")]
    pub max_timestamp: Timestamp,
}

pub struct StoreFile {
    pub reference: Reference,
    pub hfile: Arc<HFile>,
}

impl StoreFile {
    pub fn open(host: &Host, reference: Reference) -> Arc<Self> {
        let source = host.storage.open(&reference.name);
        let hfile = Arc::new(HFile::new(reference.name.clone(), reference.size_bytes, source, host.cache.clone()));
        Arc::new(Self { reference, hfile })
    }

    #[inline]
    pub fn overlaps(&self, (low, high): (Bound<&[u8]>, Bound<&[u8]>)) -> bool {
        let Reference { first_row, last_row, .. } = &self.reference;
        let beyond = |bound, is_beyond: &dyn Fn(&[u8]) -> bool| match bound {
            Bound::Included(row) | Bound::Excluded(row) => is_beyond(row),
            Bound::Unbounded => false,
        };
        !beyond(low, &|low| low > &last_row[..]) && !beyond(high, &|high| high < &first_row[..])
    }

    pub fn min_timestamp(&self) -> Timestamp {
        self.reference.min_timestamp
    }

    pub fn max_timestamp(&self) -> Timestamp {
        self.reference.max_timestamp
    }
}
