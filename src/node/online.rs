//! The open regions, as requests find them.

use std::sync::{Arc, PoisonError};

use bytes::Bytes;
use crossbeam_utils::sync::{ShardedLock, ShardedLockReadGuard, ShardedLockWriteGuard};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::Node;
use crate::{
    cell::Escaped,
    error::{Error, Result},
    region::Region,
    schema::{RegionInfo, TableName},
};

/// In an order that a seed can reproduce.
pub(super) type ByEncodedName = IndexMap<Bytes, Arc<Region>, RandomState>;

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
    /// A region that is open here, by its name or its encoded name.
    pub fn region(&self, name: &[u8]) -> Result<Arc<Region>> {
        self.check_lease()?;
        let encoded_name = RegionInfo::encoded_part(name);
        let region = self.online.read().get(encoded_name).cloned();
        let not_serving = || Error::NotServingRegion(format!("{:.500}", Escaped(name).to_string()));
        region.or_else(|| self.system_region(encoded_name)).or_else(|| self.primary_of(name)).ok_or_else(not_serving)
    }

    /// Reads that are sent to a replica get the primary's answer.
    fn primary_of(&self, name: &[u8]) -> Option<Arc<Region>> {
        let (primary, replica) = RegionInfo::replica_named(name)?;
        self.online.read().get(RegionInfo::encoded_part(&primary)).filter(|it| replica < it.table.replicas).cloned()
    }

    /// The regions that are open here, other than those of system tables.
    pub fn regions(&self) -> Vec<Arc<Region>> {
        self.online.read().values().cloned().collect()
    }

    pub fn all_regions(&self) -> Vec<Arc<Region>> {
        [&self.regions()[..], if self.is_master() { self.system_regions() } else { &[] }].concat()
    }

    /// Those that are open here.
    pub fn regions_of(&self, table: &TableName) -> Vec<Arc<Region>> {
        let (state, online) = (self.catalog.state(), self.online.read());
        let stored = state.tables.get(table).into_iter().flat_map(|table| table.regions.values());
        let open = stored.filter_map(|region| online.get(region.info.encoded_name()));
        open.chain(self.system_region_of(table).filter(|_| self.is_master())).cloned().collect()
    }
}
