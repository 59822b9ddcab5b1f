//! Adds HFiles that a client has written to a region: all of them, in one commit, or none.

use std::sync::Arc;

use bytes::Bytes;

use super::Node;
use crate::{
    error::{Error, Result},
    region::{ForeignFile, Load, Reference, Region},
};

impl Node {
    /// Each file comes with its family. False, and nothing changes, if one has rows outside the region. If `is_newest`
    /// their cells beat equal keys that were written before, and otherwise they lose to them.
    pub async fn bulk_load(
        &self,
        region: &Arc<Region>,
        files: Vec<(Bytes, ForeignFile)>,
        is_newest: bool,
    ) -> Result<bool> {
        if self.system_region_of(&region.info.table).is_some() {
            return Err(Error::Invalid(format!("{} is a view of the catalog, and takes no files", region.info)));
        }
        self.host.space.check()?;
        files.iter().try_for_each(|(family, _)| region.family_index(family).map(drop))?;
        let (size_bytes, spare_bytes) =
            (files.iter().map(|(_, file)| file.size_bytes).sum::<u64>(), self.host.space.spare_bytes());
        if size_bytes > spare_bytes {
            return Err(Error::Invalid(format!(
                "The files take {size_bytes} bytes, and the disk has room for {spare_bytes}"
            )));
        }
        let turn = self.load_turns.acquire().await;
        let (host, loaded) = (self.host.clone(), region.clone());
        let copy = move || {
            let mut copies = Vec::new();
            let mut copy_all = || {
                for (_, file) in &files {
                    if !file.rows()?.is_none_or(|rows| rows.iter().all(|row| loaded.info.contains(row))) {
                        return Ok(false);
                    }
                }
                for (family, file) in &files {
                    loaded.check_open()?;
                    copies.push(file.take_in(&host, &loaded.table.families[loaded.family_index(family)?])?);
                }
                let is_inside =
                    |file: &Reference| loaded.info.contains(&file.first_row) && loaded.info.contains(&file.last_row);
                Ok(copies.iter().all(|file| file.cells == 0 || is_inside(file)))
            };
            (copy_all(), copies)
        };
        let (mut outcome, mut unused) = self.env().background(copy).await;
        drop(turn);

        if outcome == Ok(true) {
            let files: Vec<_> = unused.iter().filter(|file| file.cells > 0).cloned().collect();
            // Writes wait for the second flush, so most is left to a first.
            outcome = self.flush_region(region).await;
            if outcome.is_ok() {
                // Once a commit has been tried, only the catalog knows whether they are needed.
                let on_commit = || unused.retain(|file| file.cells == 0);
                outcome = self.flush_with(region, Load { files, is_newest }, on_commit).await.map(|_| true);
            }
        }
        let (host, names): (_, Vec<_>) = (self.host.clone(), unused.into_iter().map(|file| file.name).collect());
        // What this leaves, the next start collects.
        drop(self.env().blocking(move || host.files.delete(&names)).await);
        outcome
    }
}
