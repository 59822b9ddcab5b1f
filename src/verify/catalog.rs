//! Reads the catalog as a start would, but on past damage, and without fencing it.

use std::collections::BTreeSet;

use super::{Damage, Site, rebuild::Rebuilder};
use crate::{
    catalog::{self, Change, State, checkpoint},
    cell::Escaped,
    error::{Error, Result},
    log::{Frame, Gap, LogReader, Position, Step},
    schema::TableName,
    storage::{CATALOG_FOLDER, Storage},
};

/// Of the edits that damaged bytes seem to hold, only so many are named.
const MAX_GUESSES: usize = 5;

pub struct CheckedCatalog {
    pub state: State,
    pub damage: Vec<Damage>,
    pub has_lost_edits: bool,
    /// The first free position of its log.
    pub end: Position,
    /// Files that were compacted, though the state may still name them.
    superseded: BTreeSet<String>,
    reader: LogReader,
}

/// Something that the files or the WALs show, and the catalog may not.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    HasFamily(TableName, Vec<u8>),
    TakesWrites(TableName),
}

impl CheckedCatalog {
    pub async fn read(site: &Site) -> Result<Self> {
        let (checkpoint, mut damage, newest) = site.run(read_checkpoint).await?;
        let start = checkpoint.as_ref().map_or(Position(0), |(position, _)| *position);
        let mut reader = LogReader::open(catalog::log_place(site.env.clone(), site.storage.clone()), start).await?;
        let mut rebuilder = Rebuilder::default();
        let mut step = checkpoint.map(|(_, frame)| Step::Frame(frame));
        loop {
            match step {
                Some(Step::Frame(frame)) => {
                    for change in frame.records().flat_map(catalog::changes_in) {
                        if let Err(error @ Error::CannotStart(_)) = change {
                            return Err(error);
                        }
                        if let Err(error) = change.and_then(|change| rebuilder.apply(change)) {
                            let flaw = format!("frame {} holds an edit that does not apply", frame.position().0);
                            damage.push(Damage::new(CATALOG_FOLDER, flaw).costing(error));
                            rebuilder.has_lost_edits = true;
                        }
                    }
                }
                Some(Step::Gap(gap)) => {
                    damage.push(describe(&gap));
                    rebuilder.has_lost_edits = true;
                }
                None => {}
            }
            step = reader.step().await?;
            if step.is_none() {
                break;
            }
        }
        if reader.position() < newest {
            damage.push(Damage::new(CATALOG_FOLDER, "it ends before its checkpoint").costing("the edits up to it"));
            rebuilder.has_lost_edits = true;
        }
        let Rebuilder { state, has_lost_edits, superseded, losses } = rebuilder;
        damage.last_mut().into_iter().for_each(|last| last.losses.extend(losses.iter().cloned()));
        Ok(Self { state, damage, has_lost_edits, end: reader.position().max(newest), superseded, reader })
    }

    /// `boot` is the latest that has left anything in storage.
    pub fn check_covers(&mut self, boot: u64) {
        if boot > self.state.cluster.boot {
            let damage = Damage::new(CATALOG_FOLDER, "it is missing, or older than the data");
            self.damage.push(damage.costing(format!("the edits of the server's starts up to number {boot}")));
            self.state.cluster.boot = boot;
            self.has_lost_edits = true;
        }
        // The last edit may have been a start's.
        self.state.cluster.is_serving |= self.has_lost_edits;
    }

    /// Lets go of the files that are gone because they were compacted.
    pub fn forget_superseded(&mut self, exists: impl Fn(&str) -> bool) -> Result<()> {
        if !self.superseded.is_empty() {
            let is_gone = |name: &String| self.superseded.contains(name) && !exists(name);
            self.state = self.state.amended(|flushed| flushed.files.retain(|file| !is_gone(&file.name)))?;
        }
        Ok(())
    }

    /// Puts back what the signs show to be missing, without which those cells could not be served.
    pub fn heed(&mut self, mut signs: BTreeSet<Sign>) -> Result<()> {
        for (name, table) in &self.state.tables {
            let files = table.regions.values().flat_map(|region| &region.flushed.files);
            let strangers = files.filter(|file| table.descriptor.family_index(&file.family).is_none());
            signs.extend(strangers.map(|file| Sign::HasFamily(name.clone(), file.family.to_vec())));
        }
        let (mut changes, mut losses) = (Vec::new(), Vec::new());
        for (name, table) in &self.state.tables {
            let mut schema = table.descriptor.schema().clone();
            for sign in &signs {
                match sign {
                    Sign::HasFamily(table, family) if table == name => {
                        schema.column_families.push(Rebuilder::family(family));
                        let family = Escaped(family);
                        losses.push(format!(
                            "the settings of family {family} of table {name}, which now keeps all versions"
                        ));
                    }
                    Sign::TakesWrites(table) if table == name => {
                        changes.push(Change::EnableTable(name.to_string()));
                        losses.push(format!("the edit that enabled table {name}, which is enabled again"));
                    }
                    _ => {}
                }
            }
            changes.extend((schema != *table.descriptor.schema()).then_some(Change::AlterTable(schema)));
        }
        if !losses.is_empty() {
            self.damage.push(Damage { losses, ..Damage::new(CATALOG_FOLDER, "it does not agree with the data") });
            self.has_lost_edits = true;
        }
        changes.into_iter().try_for_each(|change| self.state.apply(change))
    }

    /// In a bucket, ends the log where it was read to. False if a server has written to it since.
    pub async fn fence(&mut self) -> Result<bool> {
        Ok(self.reader.next_or_fence().await?.is_none_or(|frame| self.reader.is_own_marker(&frame)))
    }
}

/// The newest checkpoint that can be read, the damage met on the way to it, and the position of the very newest.
#[expect(clippy::type_complexity, reason = "taken apart by its one caller")]
fn read_checkpoint(storage: &dyn Storage) -> Result<(Option<(Position, Frame)>, Vec<Damage>, Position)> {
    let (positions, mut damage) = (checkpoint::list_with_spares(storage)?, Vec::new());
    let newest = positions.last().copied().unwrap_or_default();
    for position in positions.into_iter().rev() {
        let ([main, spare], mut intact) = (checkpoint::names(position), None);
        // A crash may have come between the two, and format 1 began without spares.
        for (name, is_needed) in [(main, true), (spare, false)] {
            match checkpoint::read(storage, &name) {
                Ok(None) if is_needed => damage.push(Damage::new(name, "it is missing")),
                Err(Error::Corrupt { detail, .. }) => damage.push(Damage::new(name, detail)),
                frame => intact = intact.or(frame?),
            }
        }
        if let Some(frame) = intact {
            return Ok((Some((position, frame)), damage, newest));
        }
    }
    Ok((None, damage, newest))
}

fn describe(gap: &Gap) -> Damage {
    let records = gap.remains.iter().flat_map(|broken| broken.unchecked_records());
    let guesses = records.flat_map(catalog::changes_in).flatten().take(MAX_GUESSES);
    let damage = Damage::new(&gap.object, gap).costing("any edits of the catalog in them");
    guesses.fold(damage, |damage, change| damage.costing(format!("{}, as far as the remains show", summary(&change))))
}

/// Its names may be damaged, so they are quoted.
fn summary(change: &Change) -> String {
    let name = |schema: &hbase_protos::TableSchema| {
        schema.table_name.as_ref().and_then(|name| TableName::from_proto(name).ok()).map(|name| name.to_string())
    };
    match change {
        Change::PutTable(table) => format!("the creation of table {:?}", name(&table.schema).unwrap_or_default()),
        Change::AlterTable(schema) => format!("a change to table {:?}", name(schema).unwrap_or_default()),
        Change::Flush(flush) => format!("a flush of table {:?}", flush.table),
        Change::Compaction(compaction) => format!("a compaction of table {:?}", compaction.table),
        Change::ReplaceRegions(replacement) => format!("a split or merge in table {:?}", replacement.table),
        Change::Cluster(_) | Change::PutMember(_) | Change::Bury(_) => "a start or stop of the server".into(),
        Change::Assign(set) => format!("an assignment of regions of table {:?}", set.table),
        Change::PutWal(_) | Change::DropWal(_) | Change::Recovered(_) => "a note of which WALs are needed".into(),
        other => format!("{:.200}", format!("{other:?}")),
    }
}
