//! Reads each WAL as a start would, but on past damage, and works out whose writes the gaps held.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use foldhash::HashMap;
use indicatif::ProgressBar;

use super::{
    Damage, Site,
    catalog::Sign,
    report::{counted, rows},
};
use crate::{
    catalog::{State, StoredRegion, Table, Wal},
    cell::{Escaped, Timestamp},
    error::Result,
    log::{Gap, LogPlace, LogReader, Pieces, Position, Step},
    node::wal_place,
    region::Record,
    storage::{list_numbered, numbered},
};

pub struct CheckedWal {
    pub wal: Wal,
    pub place: LogPlace,
    /// Where a replay can begin. `None` if no frame is left.
    pub first_intact: Option<Position>,
    /// One for each of `damage`, unless the whole WAL is missing.
    pub gaps: Vec<Range<Position>>,
    pub damage: Vec<Damage>,
    pub record_count: u64,
    pub signs: BTreeSet<Sign>,
}

/// How far each region's writes have been seen, in its files and then in the WALs in order.
struct Trail<'a> {
    table: &'a Table,
    region: &'a StoredRegion,
    sequence: u64,
    /// The WAL's boot, and how many of its gaps had been met, at that write.
    seen_at: (u64, usize),
}

/// Checks the WALs that the catalog names, and those of `unnamed` boots.
pub async fn check(site: &Site, state: &State, unnamed: &[u64], progress: &ProgressBar) -> Result<Vec<CheckedWal>> {
    let mut wals = state.wals.clone();
    for &boot in unnamed.iter().filter(|boot| !state.wals.contains_key(boot)) {
        wals.extend(discover(site, boot).await?.map(|wal| (boot, wal)));
    }
    let mut trails = HashMap::default();
    for table in state.tables.values() {
        for (id, region) in &table.regions {
            trails.insert(*id, Trail { table, region, sequence: region.flushed.sequence, seen_at: (0, 0) });
        }
    }
    let mut checked = Vec::new();
    let mut wals: Vec<_> = wals.into_values().collect();
    wals.sort_by_key(Wal::replay_order);
    for wal in wals {
        checked.push(check_one(wal_place(&site.env, &site.storage, wal), wal, &mut trails, progress).await?);
    }
    Ok(checked)
}

/// What the catalog would say of a WAL, from its first intact header. To replay one that was done with is harmless.
async fn discover(site: &Site, boot: u64) -> Result<Option<Wal>> {
    let folder = wal_place(&site.env, &site.storage, Wal { boot, ..Wal::default() }).folder;
    site.run(move |storage| {
        for (floor, _) in list_numbered(storage, &folder)? {
            let object = storage.read(&numbered(&folder, floor))?.unwrap_or_default();
            if let Some(header) = Pieces::new(object, None).find_map(|(_, piece)| piece.header()) {
                return Ok(Some(Wal { boot, id: header.log, floor, burial: 0 }));
            }
        }
        Ok(None)
    })
    .await
}

async fn check_one(
    place: LogPlace,
    wal: Wal,
    trails: &mut HashMap<u64, Trail<'_>>,
    progress: &ProgressBar,
) -> Result<CheckedWal> {
    let mut reader = LogReader::open(place.clone(), Position(wal.floor)).await?;
    progress.inc_length(reader.size_bytes());
    let (gaps, damage, record_count, signs) = Default::default();
    let mut checked = CheckedWal { wal, place, first_intact: None, gaps, damage, record_count, signs };
    // The time of the last write before each gap, and of the first after it.
    let (mut time, mut spans) = (None, Vec::<[Option<Timestamp>; 2]>::new());
    while let Some(step) = reader.step().await? {
        let gap = match step {
            Step::Gap(gap) => gap,
            Step::Frame(frame) => {
                progress.inc(frame.byte_len() as u64);
                let records = frame.records().filter(|record| !record.is_empty()).map(Record::decode);
                if let Some(records) = records.collect::<Option<Vec<_>>>() {
                    checked.first_intact.get_or_insert(frame.position());
                    if frame.is_marker() {
                        break;
                    }
                    for record in records {
                        time = Some(record.time);
                        spans.iter_mut().rev().take_while(|[_, end]| end.is_none()).for_each(|[_, end]| *end = time);
                        checked.follow(&record, trails);
                    }
                    continue;
                }
                let positions = frame.position()..frame.position().next();
                Gap { positions, object: checked.place.folder.clone(), remains: Vec::new() }
            }
        };
        spans.push([time, None]);
        checked.damage.push(Damage { losses: describe_remains(&gap, trails), ..Damage::new(&gap.object, &gap) });
        checked.gaps.push(gap.positions);
    }
    for (damage, [start, end]) in checked.damage.iter_mut().zip(spans) {
        let start = start.map_or("the WAL's start".into(), |time| format!("time {time}"));
        let end = end.map_or("the WAL's end".into(), |time| format!("time {time}"));
        damage.losses.insert(0, format!("any writes between {start} and {end} that were not flushed"));
    }
    if checked.first_intact.is_none() && checked.damage.is_empty() {
        let damage = Damage::new(&checked.place.folder, "it is missing");
        checked.damage.push(damage.costing("any writes of that start of the server that were not flushed"));
    }
    Ok(checked)
}

impl CheckedWal {
    /// A region numbers its writes, so one that skips numbers across a gap shows how many were in it.
    fn follow(&mut self, record: &Record<'_>, trails: &mut HashMap<u64, Trail<'_>>) {
        self.record_count += 1;
        let Some(trail) = trails.get_mut(&record.region) else { return };
        if record.sequence.0 > trail.sequence {
            let name = &trail.region.info.table;
            let strangers =
                record.cells.clone().filter(|cell| trail.table.descriptor.family_index(cell.family()).is_none());
            self.signs.extend(strangers.map(|cell| Sign::HasFamily(name.clone(), cell.family().to_vec())));
            if !trail.table.is_enabled || trail.region.is_unassigned {
                self.signs.insert(Sign::TakesWrites(name.clone()));
            }
        }
        let now = (self.wal.boot, self.gaps.len());
        if let Some(damage) = self.damage.last_mut().filter(|_| trail.seen_at != now)
            && let skipped @ 1.. = record.sequence.0.saturating_sub(trail.sequence + 1)
        {
            let (info, records) = (&trail.region.info, counted(skipped, "record"));
            let (start, end) = (Escaped(&info.start_key), Escaped(&info.end_key));
            damage.losses.push(format!("{records} of table {}, in the region from '{start}' to '{end}'", info.table));
        }
        (trail.sequence, trail.seen_at) = (trail.sequence.max(record.sequence.0), now);
    }
}

/// The rows that the damaged bytes seem to hold, by table and family.
fn describe_remains(gap: &Gap, trails: &HashMap<u64, Trail<'_>>) -> Vec<String> {
    let mut stores = BTreeMap::<_, BTreeSet<_>>::new();
    for record in gap.remains.iter().flat_map(|broken| broken.unchecked_records()).filter_map(Record::decode) {
        if let Some(trail) = trails.get(&record.region).filter(|trail| record.sequence.0 > trail.sequence) {
            for cell in record.cells {
                stores.entry((&trail.region.info.table, cell.family())).or_default().insert(cell.row());
            }
        }
    }
    let describe = |((table, family), written): ((_, _), BTreeSet<&[u8]>)| {
        let rows = rows(written.first()?, written.last()?);
        Some(format!("writes to table {table}, family {}, {rows}, as far as the remains show", Escaped(family)))
    };
    stores.into_iter().filter_map(describe).collect()
}
