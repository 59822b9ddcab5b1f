//! Decides, cell by cell, what a flush or a compaction keeps.

use super::{Deletes, Hidden, Matcher, WriteOrder};
use crate::{
    cell::{Cell, SequenceId, Timestamp},
    schema::{FamilyDescriptor, KeepDeleted},
};

/// Which markers may go, when the sources hold every stored cell of their rows.
#[derive(Clone, Copy, Debug)]
pub struct Purge {
    pub written_by: Option<SequenceId>,
    pub stamped_before: Timestamp,
    /// Of all the sources.
    pub earliest_put: Timestamp,
}

impl Purge {
    pub const NO_MARKER: Self = Self { written_by: None, stamped_before: 0, earliest_put: 0 };

    fn covers(&self, marker: Cell<'_>) -> bool {
        Some(marker.sequence()) <= self.written_by && marker.timestamp() < self.stamped_before
    }
}

pub struct Retention {
    matcher: Matcher,
    /// No reader is older. A later cell neither hides nor outranks another.
    oldest_read_point: SequenceId,
    purge: Option<Purge>,
}

impl Retention {
    pub fn new(family: &FamilyDescriptor, now: Timestamp, oldest_read_point: SequenceId, purge: Option<Purge>) -> Self {
        let mut matcher = Matcher::of_family(family, now);
        if family.new_version_behavior {
            matcher.deletes = Deletes::ByWriteOrder(Box::new(WriteOrder::new(family.max_versions)));
        }
        Self { matcher, oldest_read_point, purge }
    }

    #[inline]
    pub fn start_row(&mut self) {
        self.matcher.start_row();
    }

    pub fn oldest_read_point(&self) -> SequenceId {
        self.oldest_read_point
    }

    /// Whether a cell has expired, whatever other cells there are.
    pub fn has_expired(&self, cell: Cell<'_>) -> bool {
        cell.timestamp() < self.matcher.rules.oldest_relevant || cell.has_expired(self.matcher.rules.now)
    }

    /// Without a purge markers are kept, because other files may hold what they hide, except those that another marker
    /// covers. HBase also drops those below a surplus version, and deleted cells come back.
    #[inline]
    pub fn keeps(&mut self, cell: Cell<'_>) -> bool {
        if matches!(self.matcher.deletes, Deletes::ByWriteOrder(_)) {
            return self.keeps_by_write_order(cell);
        }
        let key = cell.column_key();
        self.matcher.enter_column(key.qualifier);
        if !self.matcher.column.is_open || self.has_expired(cell) {
            return false;
        }
        let is_seen_by_all = cell.sequence() <= self.oldest_read_point;
        if !cell.is_put() {
            return !is_seen_by_all || self.keeps_marker(cell);
        }
        let hidden = self.matcher.deletes.hides(cell);
        if hidden != Hidden::No {
            // The empty qualifier stays open for its family markers.
            self.matcher.column.is_open = hidden == Hidden::ThisVersion || key.qualifier.is_empty();
            return false;
        }
        !is_seen_by_all || self.is_among_versions(cell)
    }

    fn keeps_marker(&mut self, marker: Cell<'_>) -> bool {
        let rules = &self.matcher.rules;
        let keeps_what_it_hides = match rules.keep_deleted {
            KeepDeleted::False => false,
            KeepDeleted::True => true,
            KeepDeleted::Ttl => marker.timestamp() >= rules.oldest_unexpired,
        };
        if !keeps_what_it_hides {
            self.matcher.deletes.add(marker);
        }
        let Some(purge) = self.purge.filter(|purge| purge.covers(marker)) else { return true };
        if !keeps_what_it_hides || marker.timestamp() < purge.earliest_put {
            return false;
        }
        // A family's marker reaches other columns, however many versions its own has.
        let is_repeated = self.matcher.column.last == Some((marker.timestamp(), marker.kind() as u8));
        self.is_among_versions(marker) || (marker.kind().is_family_marker() && !is_repeated)
    }

    #[inline]
    fn is_among_versions(&mut self, cell: Cell<'_>) -> bool {
        let key = cell.column_key();
        self.matcher.column.last != Some((key.timestamp, key.kind)) && self.matcher.count_version(key)
    }

    /// Under `NEW_VERSION_BEHAVIOR` even a put that no one can see may have ended another's life. So cells can go only
    /// when all are at hand, and then those that are alive say everything about the past.
    fn keeps_by_write_order(&mut self, cell: Cell<'_>) -> bool {
        let Some(purge) = self.purge.filter(|_| cell.sequence() <= self.oldest_read_point) else { return true };
        self.matcher.enter_column(cell.qualifier());
        let rules = &self.matcher.rules;
        if cell.has_expired(rules.now) || (rules.min_versions == 0 && cell.timestamp() < rules.oldest_unexpired) {
            return false;
        }
        let keeps_deleted = rules.keep_deleted != KeepDeleted::False;
        if !cell.is_put() {
            self.matcher.deletes.add(cell);
            return !purge.covers(cell) || (keeps_deleted && cell.timestamp() >= purge.earliest_put);
        }
        let is_alive = self.matcher.deletes.hides(cell) == Hidden::No;
        if !keeps_deleted {
            return is_alive && self.is_among_versions(cell);
        }
        // Deleted versions may take every place, so the live ones are counted apart.
        let Matcher { column, rules, .. } = &mut self.matcher;
        column.passed += u32::from(is_alive);
        let has_expired = cell.timestamp() < rules.oldest_unexpired && column.passed > rules.min_versions;
        self.is_among_versions(cell) || (is_alive && !has_expired)
    }
}
