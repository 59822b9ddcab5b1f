//! A region: a range of a table's rows, in memstores and HFiles.
//!
//! Reads take no lock. They load a [`View`], and ignore cells past their read point. Writes pass one at a time through
//! `writer`, which gives each its sequence id and its place in the WAL, so both run in the same order. The read point
//! follows durability.

mod admission;
mod compaction;
mod flush;
mod host;
mod intake;
mod memory;
mod memstore;
mod nonces;
mod read;
mod record;
mod reference;
mod rewrite;
mod split;
mod stored;
mod view;
mod write;

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering},
};

use arc_swap::ArcSwap;
pub use compaction::{Compaction, CompactionState, Survey};
pub use flush::{Load, Unflushed};
pub use host::{DATA_FOLDER, Host, Stores};
pub use intake::ForeignFile;
pub use memory::{Charge, Gauge, Memory};
pub use nonces::{Nonce, NonceFile, Nonces};
pub use read::{
    ActiveScanner, Cuts, FamilyQuery, Metrics, Output, Pace, Piece, Probe, Query, Scanner, Snapshot, warm_up,
};
pub use record::Record;
pub use reference::Reference;
use smallvec::smallvec;
pub use stored::{Compacted, Flushed};
use tokio::sync::{Mutex, MutexGuard};
pub use write::{Applied, Condition, Expectation, Mutation, MutationKind, Pending, Write};

use self::{
    admission::Pacer,
    compaction::Compactions,
    flush::{Flusher, Generations},
    memstore::Memstore,
    read::ReadPoints,
    reference::StoreFile,
    view::{Store, View},
    write::Writer,
};
use crate::{
    cell::{Cells, Escaped, RowOrder, SequenceId},
    error::{Error, Result},
    hfile::HFile,
    metrics::{ROWS_READ, ROWS_WRITTEN},
    schema::{RegionInfo, TableDefaults, TableDescriptor},
};

pub struct Region {
    pub info: RegionInfo,
    pub table: Arc<TableDescriptor>,
    pub requests: Requests,
    host: Arc<Host>,
    limits: TableDefaults,
    /// Replaced only while `writer` is held.
    view: ArcSwap<View>,
    /// Every write up to here is wholly applied, and as durable as it asked to be. Never moves back.
    read_point: AtomicU64,
    read_points: ReadPoints,
    /// Changed only while `writer` is held.
    is_open: AtomicBool,
    writer: Arc<Mutex<Writer>>,
    /// Held for the whole of a flush and for the commit of a compaction, and taken before `writer`.
    flusher: Mutex<Flusher>,
    /// What is in memory only. Held briefly, and taken last.
    unflushed: parking_lot::Mutex<Generations>,
    compactions: Compactions,
    /// Slows writers while compactions are behind.
    pacer: Pacer,
}

/// Rows read and written since the region was opened.
#[derive(Default)]
pub struct Requests {
    reads: AtomicU64,
    writes: AtomicU64,
    filtered: AtomicU64,
    /// The size of the answer to the last get that was not inline, if it was too long to be. Otherwise 0.
    pub long_get_bytes: AtomicUsize,
}

impl Requests {
    fn count_reads(&self, rows: u64) {
        self.reads.fetch_add(rows, Ordering::Relaxed);
        ROWS_READ.add(rows);
    }

    fn count_writes(&self, rows: u64) {
        self.writes.fetch_add(rows, Ordering::Relaxed);
        ROWS_WRITTEN.add(rows);
    }

    pub fn reads(&self) -> u64 {
        self.reads.load(Ordering::Relaxed)
    }

    /// Rows that scans read, and their filters left out.
    pub fn filtered(&self) -> u64 {
        self.filtered.load(Ordering::Relaxed)
    }

    pub fn writes(&self) -> u64 {
        self.writes.load(Ordering::Relaxed)
    }
}

impl Region {
    /// Opens the region as its flushes left it. Reads nothing.
    pub fn open(host: Arc<Host>, table: Arc<TableDescriptor>, info: RegionInfo, flushed: &Flushed) -> Arc<Self> {
        let store = |family: &[u8]| {
            let references = flushed.files.iter().filter(|file| file.family == family);
            Store {
                memstores: smallvec![Arc::new(Memstore::new(row_order(&info), host.memstores.clone()))],
                files: references.map(|reference| StoreFile::open(&host, reference.clone())).collect(),
            }
        };
        let stores = table.families.iter().map(|family| store(&family.name)).collect();
        let (view, limits) =
            (View { stores, milestones: flushed.milestones.clone() }, table.limits(*host.defaults.lock()));
        Arc::new(Self {
            requests: Requests::default(),
            compactions: Compactions::new(table.compaction_settings(limits.compaction)),
            pacer: Pacer::default(),
            limits,
            view: ArcSwap::from_pointee(view),
            read_point: AtomicU64::new(flushed.sequence),
            read_points: ReadPoints::new(SequenceId(flushed.earliest_read_point)),
            is_open: AtomicBool::new(true),
            writer: Arc::new(Mutex::new(Writer::new(SequenceId(flushed.sequence), flushed.clock))),
            flusher: Mutex::new(Flusher::new(flushed)),
            unflushed: Default::default(),
            info,
            table,
            host,
        })
    }

    /// For a read-only region that is stored nowhere: makes these its cells. They can never be flushed, so they do not
    /// count as memstore. An open scanner goes on in them at its next call.
    pub fn replace_cells(&self, cells: Cells<'_>) {
        let store = |_| Store {
            memstores: smallvec![Arc::new(Memstore::new(self.order(), Arc::default()))],
            files: Vec::new(),
        };
        let view = View { stores: self.table.families.iter().map(store).collect(), milestones: Vec::new() };
        view.insert(&self.table, cells, SequenceId(0));
        self.view.store(Arc::new(view));
    }

    /// For such a region: adds puts and markers, which reads see all at once. Calls must not overlap.
    pub fn amend_cells(&self, cells: Cells<'_>) {
        let sequence = self.read_point().0 + 1;
        self.view.load().insert(&self.table, cells, SequenceId(sequence));
        self.read_point.store(sequence, Ordering::Release);
    }

    /// Takes the writer unless it is given.
    async fn change_view(&self, writer: Option<MutexGuard<'_, Writer>>, change: impl FnOnce(&mut View)) {
        let writer = match writer {
            Some(writer) => writer,
            None => self.writer.lock().await,
        };
        let mut view = View::clone(&self.view.load());
        change(&mut view);
        let old = self.view.swap(Arc::new(view));
        drop(writer);
        // Freeing a full memstore takes milliseconds.
        self.host.env.blocking(move || drop(old)).await;
    }

    pub fn check_open(&self) -> Result<()> {
        if self.is_open.load(Ordering::Acquire) { Ok(()) } else { Err(Error::NotServingRegion(self.info.to_string())) }
    }

    /// A closed region refuses writes, and ends scans and compactions. What was written before is still to be flushed.
    pub async fn set_open(&self, is_open: bool) {
        let _writer = self.writer.lock().await;
        self.is_open.store(is_open, Ordering::Release);
    }

    /// Closes it, and waits for any commit that is under way. What it has not flushed is given up.
    pub async fn abandon(&self) {
        self.set_open(false).await;
        drop(self.flusher.lock().await);
    }

    pub fn family_index(&self, name: &[u8]) -> Result<usize> {
        self.table
            .family_index(name)
            .ok_or_else(|| Error::NoSuchFamily { family: Escaped(name).to_string(), region: self.info.to_string() })
    }

    pub fn check_row(&self, row: &[u8]) -> Result<()> {
        if self.info.contains(row) { Ok(()) } else { Err(Error::WrongRegion(self.out_of_range(row))) }
    }

    pub fn references(&self) -> Vec<Reference> {
        self.view.load().files().iter().map(|file| file.reference.clone()).collect()
    }

    pub fn hfiles(&self) -> Vec<Arc<HFile>> {
        self.view.load().files().iter().map(|file| file.hfile.clone()).collect()
    }

    /// How many files it has, and the size of its share in them.
    pub fn file_totals(&self) -> (usize, u64) {
        let view = self.view.load();
        let files = view.stores.iter().flat_map(|store| &store.files);
        files.fold((0, 0), |(count, bytes), file| (count + 1, bytes + file.reference.share_bytes()))
    }

    /// From one view, so that a flush cannot hide rows as it moves them from memstores to files.
    pub fn may_hold_rows(&self) -> bool {
        let view = self.view.load();
        view.stores.iter().any(|store| !store.files.is_empty() || store.memstores.iter().any(|each| !each.is_empty()))
    }

    fn out_of_range(&self, row: &[u8]) -> String {
        let (start, end, row) = (Escaped(&self.info.start_key), Escaped(&self.info.end_key), Escaped(row));
        format!("Requested row out of range for {}, startKey='{start}', endKey='{end}', row='{row}'", self.info)
    }

    fn read_point(&self) -> SequenceId {
        SequenceId(self.read_point.load(Ordering::Acquire))
    }

    fn order(&self) -> RowOrder {
        row_order(&self.info)
    }

    fn max_row_bytes(&self) -> usize {
        (self.limits.max_row_bytes as usize).min(self.host.memory.max_row_bytes())
    }
}

/// As in HBase's status, anything counts as a megabyte: MapReduce skips regions of size 0.
pub fn megabytes(bytes: u64) -> u64 {
    (bytes >> 20).max(bytes.min(1))
}

fn row_order(info: &RegionInfo) -> RowOrder {
    if info.table.is_meta() { RowOrder::Meta } else { RowOrder::Bytes }
}
