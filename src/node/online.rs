//! Opens and closes regions, to match the catalog.

use std::sync::{Arc, PoisonError};

use bytes::Bytes;
use crossbeam_utils::sync::{ShardedLock, ShardedLockReadGuard, ShardedLockWriteGuard};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{Node, flusher::FLUSHES_AT_ONCE};
use crate::{catalog::Change, error::Result, region::Region, schema::TableName};

type ByEncodedName = IndexMap<Bytes, Arc<Region>, RandomState>;

/// Every request looks its region up here, so a reader takes only its own thread's part of the lock.
#[derive(Default)]
pub(super) struct Online(ShardedLock<ByEncodedName>);

impl Online {
    pub fn read(&self) -> ShardedLockReadGuard<'_, ByEncodedName> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self) -> ShardedLockWriteGuard<'_, ByEncodedName> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Node {
    /// Stops the regions' writes and compactions, and flushes them. If that fails they carry on.
    pub(super) async fn quiesce(&self, regions: &[Arc<Region>]) -> Result<()> {
        // What would take long is flushed first while writes go on, which shortens their wait.
        let is_slow = |region: &&Arc<Region>| {
            regions.len() > FLUSHES_AT_ONCE || region.unflushed().bytes > region.flush_size_bytes() / 16
        };
        self.flush_regions(&regions.iter().filter(is_slow).cloned().collect::<Vec<_>>()).await?;
        for region in regions {
            region.set_open(false).await;
        }
        let flushed = self.flush_regions(regions).await;
        if flushed.is_err() {
            for region in regions {
                region.set_open(true).await;
            }
        }
        flushed
    }

    /// Commits a change to a table whose lock is held, and puts the regions that then should be open in place of
    /// those that were quiesced.
    pub(super) async fn change_table(&self, table: &TableName, quiesced: &[Arc<Region>], change: Change) -> Result<()> {
        self.catalog.commit(vec![change]).await?;
        let asked: Vec<_> = quiesced.iter().filter(|old| old.compaction_state() != Default::default()).collect();
        for region in self.open_regions(table, quiesced) {
            let is_heir = |old: &&Arc<Region>| {
                old.info.contains(&region.info.start_key) || region.info.contains(&old.info.start_key)
            };
            asked.iter().copied().filter(is_heir).for_each(|old| region.inherit_compaction_requests(old));
            self.look_at(&region);
        }
        self.layout_changed.send_replace(());
        self.garbage_made.notify_one();
        Ok(())
    }

    /// In one step, so that a get never meets an old region after a new one has taken a write. Returns the new ones.
    pub(super) fn open_regions(&self, name: &TableName, closed: &[Arc<Region>]) -> Vec<Arc<Region>> {
        let (state, mut online, mut opened) = (self.catalog.state(), self.online.write(), Vec::new());
        closed.iter().for_each(|region| drop(online.swap_remove(region.info.encoded_name())));
        let Some(table) = state.tables.get(name).filter(|table| table.is_enabled) else { return opened };
        for stored in table.regions.values().filter(|stored| !stored.is_unassigned) {
            let encoded_name = stored.info.name().slice_ref(stored.info.encoded_name());
            let open =
                || Region::open(self.host.clone(), table.descriptor.clone(), stored.info.clone(), &stored.flushed);
            online.entry(encoded_name).or_insert_with(|| opened.push_mut(open()).clone());
        }
        opened
    }
}
