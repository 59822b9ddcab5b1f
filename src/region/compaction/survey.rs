//! Finds out how much of a file is dead, by asking of a few of its cells whether a compaction would keep them.
//!
//! One test then serves for TTLs, markers and newer versions alike. It costs block reads, so a file is surveyed only
//! when counts and timestamps say that it may have changed.

use std::{ops::Bound, sync::Arc, time::Duration};

use crate::{
    cell::{Cell, ColumnKey, Direction, Io, SequenceId, Timestamp},
    error::Result,
    region::{
        Region,
        read::{Merge, Purge, Retention},
        reference::StoreFile,
        view::Store,
    },
    schema::FamilyDescriptor,
};

/// Smaller files are left to the size ratio.
const SMALLEST_FILE_BYTES: u64 = 64 << 10;
const SAMPLES: u32 = 64;
/// A file with at most one dead cell among so many is taken for alive.
const FIRST_SAMPLES: u32 = 12;
/// Bounds the work on a column of very many versions.
const MOST_CELLS_PER_SAMPLE: usize = 4096;
/// A survey is urgent when the threat is at least the first, and has grown by the second.
const URGENT_THREAT: f64 = 0.4;
const URGENT_GROWTH: f64 = 0.1;
const URGENT_PAUSE: Duration = Duration::from_secs(15);
const ROUTINE_PAUSE: Duration = Duration::from_secs(60);
/// A memstore is flushed early to drop dead cells, and the WAL behind them, only if it is so large and so old.
const STALE_MEMSTORE_BYTES: usize = 1 << 20;
const STALE_MEMSTORE_AGE: Duration = Duration::from_secs(30);

/// The shares of a file's bytes that have expired, and that are dead for any reason.
#[derive(Clone, Copy, Default)]
pub struct Dead {
    pub expired: f64,
    pub all: f64,
    /// They hold for readers from here on.
    pub read_point: SequenceId,
}

/// What is known of a file from reading it.
#[derive(Clone, Copy, Default)]
pub struct Findings {
    pub dead: Dead,
    /// Whether a compaction has failed to read it. Others then go round it.
    pub is_damaged: bool,
    /// As at the last survey, and the uptime then.
    threat: f64,
    at: Option<Duration>,
}

/// A file that may hold more dead cells than is known.
pub struct Survey {
    region: Arc<Region>,
    family: usize,
    file: Arc<StoreFile>,
    threat: f64,
    found: Dead,
    /// One that is not may still find much: a single marker can delete most of a file.
    pub is_urgent: bool,
    pub last_at: Option<Duration>,
}

impl Region {
    pub fn surveys_due(self: &Arc<Self>) -> Vec<Survey> {
        let (view, now, uptime) = (self.view.load(), self.host.env.now(), self.host.env.uptime());
        let mut due = Vec::new();
        for (family, store) in view.stores.iter().enumerate().filter(|(family, store)| self.may_tidy(*family, store)) {
            let large =
                store.files.iter().enumerate().filter(|(_, file)| file.reference.share_bytes() >= SMALLEST_FILE_BYTES);
            for (index, file) in large {
                let (threat, mut last) =
                    (threat(store, index, &self.table.families[family], now), file.findings.lock());
                // It falls when newer files are compacted.
                last.threat = last.threat.min(threat);
                let is_urgent = threat >= URGENT_THREAT && threat >= last.threat + URGENT_GROWTH;
                let pause = if is_urgent { URGENT_PAUSE } else { ROUTINE_PAUSE };
                if threat > last.threat && last.at.is_none_or(|at| uptime >= at + pause) {
                    let (region, file) = (self.clone(), file.clone());
                    due.push(Survey {
                        region,
                        family,
                        file,
                        threat,
                        found: Dead::default(),
                        is_urgent,
                        last_at: last.at,
                    });
                }
            }
        }
        due
    }

    /// Whether a flush would probably drop most of what is in memory.
    pub fn has_stale_memstore(&self) -> bool {
        let (unflushed, env) = (self.unflushed(), &self.host.env);
        let age = unflushed.since.map_or(Duration::ZERO, |since| env.uptime().saturating_sub(since));
        let is_stale = |(family, store): (usize, &Store)| {
            let (totals, now) = (store.memstores[0].totals(), env.now());
            let has_expired = totals.earliest_put < self.table.families[family].oldest_unexpired(now);
            let is_dead = totals.markers > totals.rows / 2 || has_expired || totals.first_expiry < now;
            totals.bytes >= STALE_MEMSTORE_BYTES && is_dead && self.may_tidy(family, store)
        };
        age >= STALE_MEMSTORE_AGE && self.view.load().stores.iter().enumerate().any(is_stale)
    }

    fn may_tidy(&self, family: usize, store: &Store) -> bool {
        self.table.is_compaction_enabled && !self.compactions.settings[family].holds_back(store.files.len())
    }
}

/// About the most, as a share of a file's cells, that time and newer cells can have killed.
fn threat(store: &Store, index: usize, family: &FamilyDescriptor, now: Timestamp) -> f64 {
    let own = &store.files[index].reference;
    let newer = store.files[index + 1..].iter().map(|file| &file.reference).filter(|file| file.overlaps(own));
    let in_files = newer.map(|file| (file.share_of(file.cells), file.share_of(file.markers)));
    let in_memory = store.memstores.iter().map(|memstore| memstore.totals());
    let counts = in_files.chain(in_memory.map(|totals| (totals.cells as f64, totals.markers as f64)));
    let share_killed =
        |(cells, markers)| cells / own.share_of(own.cells.max(1)) + markers / own.share_of(own.rows.max(1));
    let passed = |first: Timestamp, last: Timestamp, time: Timestamp| {
        ((time as f64 - first as f64) / (last as f64 - first as f64).max(1.0)).clamp(0.0, 1.0)
    };
    // A flush drops nothing under NEW_VERSION_BEHAVIOR, nor what a scanner sees, so a file's own cells may be dead.
    f64::from(family.new_version_behavior || own.was_pinned)
        + counts.map(share_killed).sum::<f64>()
        + passed(own.earliest_put, own.max_timestamp, family.oldest_unexpired(now))
        + if own.last_expiry > 0 { passed(own.first_expiry, own.last_expiry, now) } else { 0.0 }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Alive,
    Expired,
    Killed,
}

impl Survey {
    pub fn region(&self) -> &Arc<Region> {
        &self.region
    }

    /// It may wait.
    pub fn run(mut self) -> Result<Self> {
        let (region, reference, env) = (&self.region, &self.file.reference, &self.region.host.env);
        let (view, read_point) = (region.view.load_full(), region.read_point());
        {
            // Noted first, so that a damaged file is not tried again at once.
            let mut findings = self.file.findings.lock();
            (findings.threat, findings.at) = (self.threat, Some(env.uptime()));
        }
        let (mut fates, mut place) = (Vec::new(), env.random());
        for sample in 0..SAMPLES {
            if sample == FIRST_SAMPLES && fates.iter().filter(|fate| **fate != Fate::Alive).count() <= 1 {
                break;
            }
            // Steps of the golden ratio spread evenly, however many are taken, and fall in with no pattern of rows.
            place = place.wrapping_add(0x9E37_79B9_7F4A_7C15);
            let within = (u128::from(place) * u128::from(reference.share_bytes())) >> u64::BITS;
            let judge = |cell: Cell<'_>| {
                reference
                    .contains(cell.row())
                    .then(|| self.fate(&view.stores[self.family], cell, read_point))
                    .transpose()
            };
            fates.extend(self.file.hfile.visit_cell_at(reference.offsets().start + within as u64, judge)?.flatten());
        }
        let share = |of: Fate| fates.iter().filter(|fate| **fate == of).count() as f64 / fates.len().max(1) as f64;
        self.found =
            Dead { expired: share(Fate::Expired), all: share(Fate::Expired) + share(Fate::Killed), read_point };
        Ok(self)
    }

    /// Whether the file is mostly dead by other cells, some of which may be in memory, where no compaction meets them.
    pub fn needs_flush(&self) -> bool {
        self.found.all >= 0.5 && self.found.expired < 0.5
    }

    /// Lets compactions act on what it found.
    pub fn publish(self) {
        self.file.findings.lock().dead = self.found;
    }

    fn fate(&self, store: &Store, sample: Cell<'_>, read_point: SequenceId) -> Result<Fate> {
        let (region, row) = (&self.region, sample.row());
        let moved = |(least, greatest)| sample.with_sequence(sample.sequence().clamp(least, greatest));
        let sample = self.file.reference.sequences().map_or(sample, moved);
        let family = &region.table.families[self.family];
        let mut retention = Retention::new(family, region.host.env.now(), read_point, Some(Purge::NO_MARKER));
        if retention.has_expired(sample) && !family.new_version_behavior {
            return Ok(Fate::Expired);
        }
        // The same sources as the compaction will have.
        let mut merge = Merge::new(region.order(), Direction::Forward);
        store.memstores.iter().for_each(|memstore| merge.add_memstore(memstore));
        let own = store.files.iter().position(|file| Arc::ptr_eq(file, &self.file)).unwrap_or(store.files.len());
        for file in store.files[if family.new_version_behavior { 0 } else { own }..].iter().rev() {
            if file.reference.contains(row) && file.hfile.may_contain(row, &[], Io::Read)? {
                merge.add_file(file.cursor(Io::ReadUncached, 0));
            }
        }
        merge.seek_row(Bound::Included(row))?;
        if merge.row() != Some(row) {
            return Ok(Fate::Alive);
        }
        let mut is_kept = true;
        for _ in 0..MOST_CELLS_PER_SAMPLE {
            let Some(cell) = merge.cell().filter(|cell| cell.column_key() <= sample.column_key()) else { break };
            if !cell.qualifier().is_empty() && cell.qualifier() != sample.qualifier() {
                merge.seek_in_row(ColumnKey::first(sample.qualifier()))?;
                continue;
            }
            is_kept = retention.keeps(cell);
            if cell.column_key() == sample.column_key() && cell.sequence() == sample.sequence() {
                break;
            }
            merge.advance()?;
        }
        Ok(if is_kept { Fate::Alive } else { Fate::Killed })
    }
}
