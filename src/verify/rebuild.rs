//! Applies the catalog's edits when some before them are lost.
//!
//! A later edit may then speak of a table, region or file that the state lacks. Its files still hold good cells, so
//! they go to whichever region has their rows. Regions always tile their table, and no file is let go of on a guess.

use std::collections::BTreeSet;

use bytes::Bytes;
use hbase_protos as pb;

use crate::{
    catalog::{Change, Compaction, Flush, RegionRecord, Replacement, State, StoredRegion, TableRecord},
    error::{Error, Result},
    region::{Flushed, Reference},
    schema::TableName,
};

#[derive(Default)]
pub struct Rebuilder {
    pub state: State,
    pub has_lost_edits: bool,
    /// The inputs of compactions that could not be applied as they stood.
    pub superseded: BTreeSet<String>,
    pub losses: BTreeSet<String>,
}

impl Rebuilder {
    /// Fails for an edit that does not fit although none was lost. Even then it keeps what it can of it.
    pub fn apply(&mut self, mut change: Change) -> Result<()> {
        let fits = self.fits(&change);
        if let Change::Flush(Flush { table, region, flushed }) = &mut change
            && let Some(stored) = self.region(table, *region).filter(|_| self.has_lost_edits)
        {
            // It may have been given another region's cells.
            flushed.sequence = flushed.sequence.max(stored.flushed.sequence);
            flushed.clock = flushed.clock.max(stored.flushed.clock);
        }
        let outcome = match change {
            change if fits => self.state.apply(change),
            Change::Flush(Flush { table, region, flushed }) => {
                let Flushed { sequence, clock, files, .. } = flushed;
                files.into_iter().try_for_each(|file| self.adopt(&table, region, file, sequence, clock))
            }
            Change::Compaction(Compaction { table, region, compacted }) => {
                self.superseded.extend(compacted.inputs.into_iter().map(|input| input.name));
                compacted.output.into_iter().try_for_each(|file| {
                    let (sequence, clock) = (file.sequence, file.created_at);
                    self.adopt(&table, region, file, sequence, clock)
                })
            }
            Change::ReplaceRegions(Replacement { table, .. }) => {
                self.losses.insert(unflushed_writes(&table));
                Ok(())
            }
            _ => unreachable!("the others always fit"),
        };
        match outcome {
            Err(error) if self.has_lost_edits => {
                self.losses.insert(match error {
                    Error::TableNotFound(table) => format!("later edits of table {table}, which is not known"),
                    error => format!("a later edit: {error}"),
                });
                Ok(())
            }
            Ok(()) if !fits && !self.has_lost_edits => Err(Error::Invalid("the regions or files that it names".into())),
            outcome => outcome,
        }
    }

    /// A family whose settings are lost. No compaction takes anything from it that the real one might have kept.
    pub fn family(name: &[u8]) -> pb::ColumnFamilySchema {
        let versions = pb::BytesBytesPair { first: "VERSIONS".into(), second: i32::MAX.to_string().into() };
        pb::ColumnFamilySchema { name: Bytes::copy_from_slice(name), attributes: vec![versions], configuration: vec![] }
    }

    /// [`State::apply`] may leave half of these edits applied if they fail.
    fn fits(&self, change: &Change) -> bool {
        match change {
            Change::Flush(flush) => self.region(&flush.table, flush.region).is_some(),
            Change::Compaction(Compaction { table, region, compacted }) => {
                self.region(table, *region).is_some_and(|region| compacted.fits(&region.flushed.files))
            }
            Change::ReplaceRegions(Replacement { table, dropped, added }) => {
                let dropped = dropped.iter().map(|id| self.region(table, *id)).collect::<Option<Vec<_>>>();
                dropped.is_some_and(|dropped| {
                    span(dropped.iter().map(|region| (&region.info.start_key, &region.info.end_key)))
                        == span(added.iter().map(|region| (&region.start_key, &region.end_key)))
                })
            }
            _ => true,
        }
    }

    fn region(&self, table: &str, id: u64) -> Option<&StoredRegion> {
        self.state.tables.get(&TableName::parse(table).ok()?)?.regions.get(&id)
    }

    fn adopt(&mut self, table: &str, writer: u64, file: Reference, sequence: u64, clock: i64) -> Result<()> {
        let name = TableName::parse(table)?;
        if !self.state.tables.contains_key(&name) {
            self.revive(&name, writer, &file.family)?;
        }
        // Its id must not be given out again, or what the WAL holds of it would pass for a new region's.
        self.state.cluster.last_region_id = self.state.cluster.last_region_id.max(writer);
        let has_rows =
            |region: &&StoredRegion| region.info.contains(&file.first_row) && region.info.contains(&file.last_row);
        let Some(region) = self.state.table(&name)?.regions.values().find(has_rows) else {
            self.losses.insert(format!("cells of table {table}, in files that fit none of its regions"));
            return Ok(());
        };
        if region.info.id != writer {
            self.losses.insert(unflushed_writes(table));
        }
        let (sequence, clock) = (sequence.max(region.flushed.sequence), clock.max(region.flushed.clock));
        let flushed = Flushed { sequence, clock, files: vec![file], milestones: vec![], ..region.flushed.clone() };
        self.state.apply(Change::Flush(Flush { table: table.into(), region: region.info.id, flushed }))
    }

    fn revive(&mut self, table: &TableName, id: u64, family: &[u8]) -> Result<()> {
        self.losses.insert(format!("the settings of table {table}, which now has one region and keeps all versions"));
        let column_families = vec![Self::family(family)];
        let schema = pb::TableSchema { table_name: Some(table.to_proto()), column_families, ..Default::default() };
        let regions = vec![RegionRecord { id, ..RegionRecord::default() }];
        self.state.apply(Change::PutTable(TableRecord { schema, is_enabled: true, regions }))
    }
}

fn unflushed_writes(table: &str) -> String {
    format!("some regions of table {table}: their files are kept, but not their writes that were never flushed")
}

/// The bounds that the regions do not share among themselves.
fn span<'a>(regions: impl Iterator<Item = (&'a Bytes, &'a Bytes)>) -> [Vec<&'a Bytes>; 2] {
    let (starts, ends): (BTreeSet<_>, BTreeSet<_>) = regions.unzip();
    let outer = |own: &BTreeSet<&'a Bytes>, other: &BTreeSet<_>| {
        own.iter().filter(|key| key.is_empty() || !other.contains(*key)).copied().collect()
    };
    [outer(&starts, &ends), outer(&ends, &starts)]
}
