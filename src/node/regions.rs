//! Splits, merges, truncates, assigns and unassigns regions. Each stops writes, flushes, and makes one commit.
//!
//! A region whose bounds or contents change gets a new id, and so a new name: clients then look it up again, and no
//! record in a WAL is its own.

use std::{
    ops::Range,
    slice::from_ref,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use bytes::Bytes;

use super::{
    Node,
    errands::{Duty, Posted},
    protocol::{Ask, Split},
};

use crate::{
    catalog::{Change, RegionRecord, Replacement, Switch},
    cell::Escaped,
    error::{Error, Result},
    region::{Flushed, Region},
    schema::{RegionInfo, Values, restrict_split_row},
};

/// A split waits for its table's lock, and for a flush.
const SPLIT_PATIENCE: Duration = Duration::from_secs(300);

impl Node {
    /// A region, open or not, by its name or its encoded name.
    pub fn find_region(&self, name: &[u8]) -> Result<RegionInfo> {
        let stored = || {
            let (state, primary) = (self.catalog.state(), RegionInfo::replica_named(name).map(|(primary, _)| primary));
            let encoded_name = RegionInfo::encoded_part(primary.as_deref().unwrap_or(name));
            state.regions().map(|region| &region.info).find(|info| info.encoded_name() == encoded_name).cloned()
        };
        let unknown = || Error::UnknownRegion(format!("{:.500}", Escaped(name).to_string()));
        self.region(name).ok().map(|region| region.info.clone()).or_else(stored).ok_or_else(unknown)
    }

    /// Flushes it first. `None` if it is too small to split.
    pub async fn best_split_row(&self, region: &Arc<Region>) -> Result<Option<Bytes>> {
        self.flush_region(region).await?;
        let region = region.clone();
        self.env().blocking(move || region.middle_row()).await
    }

    /// Unlike a request, it flushes nothing until it knows that the region can split.
    pub(super) async fn split_outgrown(&self, region: Arc<Region>) -> Result<()> {
        let name = region.info.name().clone();
        let row = self.env().blocking(move || region.middle_row()).await?;
        let row = row.ok_or_else(|| Error::Invalid("it has no row to split at".into()))?;
        self.ask_master(Ask::Split(Split { region: name, row }), SPLIT_PATIENCE).await.map(drop)
    }

    pub async fn split_region(&self, name: &[u8], row: Option<Bytes>) -> Result<()> {
        let info = self.find_region(name)?;
        let _lock = self.lock_for_growth(&info.table).await;
        let refuse = |why: &str| Err(Error::Invalid(format!("Region {info} cannot be split: {why}")));
        if !self.catalog.state().is_on(Switch::Split) {
            return refuse("the split switch is off");
        }
        let region = self.changeable_region(&info)?;
        if !region.table.is_split_enabled || !region.is_splittable() {
            return refuse("region split is disabled for the table");
        }
        let row = match row.filter(|row| !row.is_empty()) {
            Some(row) => Some(restrict_split_row(row, Values::of_table(region.table.schema()))),
            None => {
                self.dispatch(Duty::Flush, from_ref(&info)).await?;
                let flushed = self.changeable_region(&info)?;
                self.env().blocking(move || flushed.middle_row()).await?
            }
        };
        let Some(row) = row else { return refuse("it is too small to have a middle. Give a split row") };
        if row == info.start_key || !info.contains(&row) {
            return refuse(&format!("the split row {:.500} is not inside it", Escaped(&row).to_string()));
        }
        self.check_growth(&region.table, from_ref(&row), 1)?;

        let closed = self.dispatch(Duty::Close, from_ref(&info)).await?;
        let flushed = self.catalog.state().region(&info)?.flushed.clone();
        let bounds = [(info.start_key.clone(), row.clone()), (row.clone(), info.end_key.clone())];
        let halves = self.env().blocking(move || region.divide(&flushed, &row)).await;
        let daughters = self.new_region_ids(2).zip(bounds).zip(halves);
        let daughters = daughters.map(|((id, bounds), flushed)| RegionRecord::new(id, bounds, flushed)).collect();
        self.replace_regions(&[info], closed, daughters).await
    }

    /// They must be neighbours. HBase can be forced to merge others, which leaves regions that overlap.
    pub async fn merge_regions(&self, names: &[Bytes], is_forced: bool) -> Result<()> {
        let mut infos = names.iter().map(|name| self.find_region(name)).collect::<Result<Vec<_>>>()?;
        let refuse = |why: &str| Err(Error::CannotMerge(format!("Unable to merge {why}")));
        infos.sort_by(|left, right| left.start_key.cmp(&right.start_key));
        let [first, .., last] = &infos[..] else { return refuse("fewer than two regions") };
        let _lock = self.schema_locks.lock_table(&first.table).await;
        if !self.catalog.state().is_on(Switch::Merge) {
            return Err(Error::Invalid("Merge failed because the merge switch is off".into()));
        }
        for [left, right] in infos.array_windows() {
            if left.table != right.table {
                return refuse(&format!("regions from different tables: {left} and {right}"));
            } else if left == right {
                return refuse(&format!("a region with itself: {left}"));
            } else if left.end_key != right.start_key {
                let forced = if is_forced { ". Grampus does not implement forcing that" } else { "" };
                return refuse(&format!("non-adjacent regions {left} and {right}{forced}"));
            }
        }
        let parents = infos.iter().map(|info| self.changeable_region(info)).collect::<Result<Vec<_>>>();
        let parents = parents.map_err(|error| Error::CannotMerge(format!("Unable to merge: {error}")))?;
        if !parents[0].table.is_merge_enabled {
            return Err(Error::Invalid("Merge failed as region merge is disabled for the table".into()));
        }

        // A lone server swaps them for the merged region in one step. In a cluster their owners may differ.
        let closed = self.dispatch(if self.is_clustered() { Duty::Evict } else { Duty::Close }, &infos).await?;
        let flushed = {
            let state = self.catalog.state();
            Flushed::merge(&infos.iter().map(|info| Ok(&state.region(info)?.flushed)).collect::<Result<Vec<_>>>()?)
        };
        let merged =
            RegionRecord::new(self.new_region_ids(1).start, (first.start_key.clone(), last.end_key.clone()), flushed);
        self.replace_regions(&infos, closed, vec![merged]).await
    }

    pub async fn truncate_region(&self, name: &[u8]) -> Result<()> {
        let info = self.find_region(name)?;
        let _lock = self.schema_locks.lock_table(&info.table).await;
        self.changeable_region(&info)?;
        let closed = self.dispatch(Duty::Close, from_ref(&info)).await?;
        let bounds = (info.start_key.clone(), info.end_key.clone());
        let emptied = RegionRecord::new(self.new_region_ids(1).start, bounds, Flushed::default());
        self.replace_regions(&[info], closed, vec![emptied]).await
    }

    /// It stays closed, across restarts too, until it is assigned or its table is enabled.
    pub async fn unassign_region(&self, name: &[u8]) -> Result<()> {
        let info = self.find_region(name)?;
        let _lock = self.schema_locks.lock_table(&info.table).await;
        self.changeable_region(&info)?;
        let closed = self.dispatch(Duty::Evict, from_ref(&info)).await?;
        let record = self.catalog.state().region(&info)?.to_record();
        self.replace_regions(&[info], closed, vec![RegionRecord { is_unassigned: true, logs: Vec::new(), ..record }])
            .await
    }

    /// Says whether it was closed.
    pub async fn assign_region(&self, name: &[u8]) -> Result<bool> {
        let info = self.find_region(name)?;
        let _lock = self.schema_locks.lock_table(&info.table).await;
        self.require_enabled(&info.table)?;
        if self.system_region_of(&info.table).is_some() || !self.catalog.state().region(&info)?.is_unassigned {
            return Ok(false);
        }
        let assigned = RegionRecord { is_unassigned: false, ..self.catalog.state().region(&info)?.to_record() };
        self.replace_regions(&[info], Vec::new(), vec![assigned]).await.map(|()| true)
    }

    /// Ids are the time of creation, raised where needed so that no two regions ever share one.
    pub(super) fn new_region_ids(&self, count: usize) -> Range<u64> {
        let (count, now) = (count as u64, self.env().now().cast_unsigned());
        let committed = self.catalog.state().cluster.last_region_id;
        let first_after = |last: u64| now.max(last.max(committed) + 1);
        let last =
            self.last_region_id.update(Ordering::Relaxed, Ordering::Relaxed, |last| first_after(last) + count - 1);
        first_after(last)..first_after(last) + count
    }

    /// As its files are, for reading their indexes here, whoever owns it. Its table's lock must be held.
    fn changeable_region(&self, info: &RegionInfo) -> Result<Arc<Region>> {
        if self.system_region_of(&info.table).is_some() {
            return Err(Error::Invalid(format!("{info} is a view of the catalog, and cannot be changed")));
        }
        self.require_enabled(&info.table)?;
        self.check_lease()?;
        let state = self.catalog.state();
        let stored = state.servable_region(info).ok_or_else(|| Error::RegionNotOpen(info.to_string()))?;
        Ok(Region::open(self.host.clone(), state.table(&info.table)?.descriptor.clone(), info.clone(), &stored.flushed))
    }

    /// The new regions go to the first old one's owner, which has their blocks in its cache.
    async fn replace_regions(
        &self,
        old: &[RegionInfo],
        closed: Vec<Posted<'_>>,
        mut added: Vec<RegionRecord>,
    ) -> Result<()> {
        let (table, owner) = (&old[0].table, self.catalog.state().region(&old[0])?.owner);
        // One that is closed has no owner, and is given a new one when it is assigned.
        added.iter_mut().for_each(|region| region.owner = if region.is_unassigned { 0 } else { owner });
        let replacement =
            Replacement { table: table.to_string(), dropped: old.iter().map(|it| it.id).collect(), added };
        self.change_table(table, closed, Change::ReplaceRegions(replacement)).await
    }
}
