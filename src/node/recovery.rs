//! Brings the regions back to where the last acknowledged write left them.

use std::sync::Arc;

use foldhash::HashMap;
use futures_util::{StreamExt, stream};

use super::Node;
use crate::{
    catalog::Wal,
    env::{Flaw, is_planted},
    error::{Error, Result},
    log::{LogReader, Position},
    region::{NonceFile, Record, Region},
    storage::persist,
};

const NONCE_FILES_AT_ONCE: usize = 128;

impl Node {
    pub(super) async fn recover(self: &Arc<Self>) -> Result<()> {
        let (tables, wals): (Vec<_>, Vec<_>) = {
            let state = self.catalog.state();
            (state.tables.keys().cloned().collect(), state.wals.range(..self.wal.boot).map(|(_, wal)| *wal).collect())
        };
        tables.iter().for_each(|table| drop(self.open_regions(table, &[])));
        self.load_nonces().await?;
        let regions = self.regions().into_iter().map(|region| (region.info.id, region)).collect();
        for wal in wals {
            self.replay(wal, &regions).await?;
        }
        Ok(())
    }

    async fn load_nonces(&self) -> Result<()> {
        let mut files: Vec<_> =
            self.catalog.state().regions().flat_map(|region| region.flushed.nonce_files.iter().cloned()).collect();
        NonceFile::put_in_order(&mut files);
        let (env, host) = (self.env(), &self.host);
        let needed = NonceFile::needed(&files, env.now(), host.memory.nonce_bytes());
        let fetch = |index: usize| {
            let file = needed[index].clone();
            persist(env, &host.storage, move |storage| file.fetch(storage))
        };
        let mut fetched = stream::iter(0..needed.len()).map(fetch).buffered(NONCE_FILES_AT_ONCE);
        for file in needed {
            let contents = fetched.next().await.expect("there is one for each")?;
            file.visit(&contents, |record| host.nonces.remember(record))?;
        }
        Ok(())
    }

    /// A record of a region that is not open is of one that was flushed before it was closed or replaced.
    async fn replay(&self, wal: Wal, regions: &HashMap<u64, Arc<Region>>) -> Result<()> {
        let place = self.wal_place(wal);
        let mut reader = LogReader::open(place.clone(), Position(wal.floor)).await?;
        let mut next = reader.next().await?;
        if next.is_none() {
            let wal = format!("{}/{}", place.storage.location(), place.folder);
            return Err(Error::corrupt(wal, "it is missing, and may hold acknowledged writes"));
        }
        while let Some(frame) = next.filter(|frame| !frame.is_marker()) {
            for record in frame.records().filter(|record| !record.is_empty()) {
                let record =
                    Record::decode(record).ok_or_else(|| Error::corrupt(&place.folder, "a record is malformed"))?;
                if let Some(region) = regions.get(&record.region) {
                    region.replay(&record).await?;
                }
            }
            // This start may have been given less memory than the last.
            if self.host.memstores.get() >= self.host.memstore_limit_bytes() {
                self.flush_regions(&self.regions()).await?;
            }
            next = if is_planted(Flaw::SkippedFence) { reader.next().await? } else { reader.next_or_fence().await? };
        }
        Ok(())
    }
}
