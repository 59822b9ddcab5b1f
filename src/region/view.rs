//! What a region's cells are in at one moment. A view never changes, though its newest memstores grow.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{memstore::Memstore, reference::StoreFile, stored::Milestone};
use crate::{
    cell::{Cell, Cells, SequenceId, same_bytes},
    schema::TableDescriptor,
};

#[derive(Clone)]
pub struct View {
    /// One for each family of the table.
    pub stores: Vec<Store>,
    pub milestones: Vec<Milestone>,
}

impl View {
    pub fn files(&self) -> Vec<Arc<StoreFile>> {
        self.stores.iter().flat_map(|store| store.files.iter().cloned()).collect()
    }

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
    /// Oldest first.
    pub files: Vec<Arc<StoreFile>>,
}
