//! Decides, cell by cell, what a query sees of one family.
//!
//! The order of the tests is that of HBase's `ScanQueryMatcher`, and shows in the answers: TTL, markers, time range,
//! the choice of columns, the family's VERSIONS, the filter, the query's own limit on versions.

mod retention;

use bytes::Bytes;
pub use retention::{Purge, Retention};

use super::{
    FamilyQuery, Query,
    deletes::{Deletes, Hidden, Markers},
    key_copy::KeyCopy,
    write_order::WriteOrder,
};
use crate::{
    cell::{Cell, ColumnKey, Kind, TimeRange, Timestamp, compare_bytes, same_bytes},
    error::Result,
    filter::{Filter, Verdict},
    schema::{FamilyDescriptor, KeepDeleted},
};

/// Where to go from a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Cell,
    /// To [`Matcher::next_column`].
    Column,
    Row,
    /// Where the filter says.
    Hint,
}

#[derive(Clone, Copy, Debug)]
pub struct Match {
    pub includes: bool,
    pub step: Step,
}

const fn skip(step: Step) -> Match {
    Match { includes: false, step }
}

pub struct Matcher {
    rules: Rules,
    /// The columns asked for, if not all, and how many of them are not after the current one.
    qualifiers: Vec<Bytes>,
    qualifiers_passed: usize,
    deletes: Deletes,
    /// The filter is shown nothing before this qualifier and timestamp. Markers and versions still count.
    hint: Option<(Bytes, Timestamp)>,
    has_column: bool,
    column: Column,
}

struct Rules {
    now: Timestamp,
    is_raw: bool,
    time_range: TimeRange,
    keep_deleted: KeepDeleted,
    min_versions: u32,
    /// Before the filter, and after it.
    max_versions: u32,
    max_passed: u32,
    /// Puts before this are kept only to make up `min_versions`.
    oldest_unexpired: Timestamp,
    /// Nothing before this matters, not even a marker.
    oldest_relevant: Timestamp,
}

#[derive(Default)]
struct Column {
    qualifier: KeyCopy,
    /// Whether it can still yield a cell.
    is_open: bool,
    versions: u32,
    passed: u32,
    /// The timestamp and kind last counted. An older write of the same key is never seen.
    last: Option<(Timestamp, u8)>,
}

impl Matcher {
    pub fn for_query(family: &FamilyDescriptor, wanted: FamilyQuery, query: &Query, now: Timestamp) -> Self {
        let mut matcher = Self::of_family(family, now);
        let (rules, is_filtered) = (&mut matcher.rules, query.filter.is_some());
        rules.time_range = wanted.time_range;
        if query.is_raw {
            (rules.is_raw, rules.oldest_unexpired, rules.oldest_relevant) = (true, 0, Timestamp::MIN);
            rules.max_passed = query.max_versions;
            rules.max_versions = if is_filtered { u32::MAX } else { query.max_versions };
        } else {
            rules.max_passed = query.max_versions.min(family.max_versions);
            if !is_filtered || family.new_version_behavior {
                rules.max_versions = rules.max_passed;
            }
            if family.new_version_behavior {
                matcher.deletes = Deletes::ByWriteOrder(Box::new(WriteOrder::new(family.max_versions)));
            }
        }
        Self { qualifiers: wanted.qualifiers, ..matcher }
    }

    fn of_family(family: &FamilyDescriptor, now: Timestamp) -> Self {
        let oldest_unexpired = family.oldest_unexpired(now);
        let expired_cells_matter = family.min_versions > 0 || family.new_version_behavior;
        let rules = Rules {
            now,
            is_raw: false,
            time_range: TimeRange::ALL,
            keep_deleted: family.keep_deleted,
            min_versions: family.min_versions,
            max_versions: family.max_versions,
            max_passed: family.max_versions,
            oldest_unexpired,
            oldest_relevant: if expired_cells_matter { Timestamp::MIN } else { oldest_unexpired },
        };
        let (deletes, column) = (Deletes::ByTimestamp(Markers::default()), Column::default());
        Self { rules, qualifiers: Vec::new(), qualifiers_passed: 0, deletes, hint: None, has_column: false, column }
    }

    /// None at all for every column.
    pub fn qualifiers(&self) -> &[Bytes] {
        &self.qualifiers
    }

    /// Whether a file with these least and greatest timestamps can change the answer.
    pub fn needs_timestamps(&self, min: Timestamp, max: Timestamp) -> bool {
        let Rules { time_range, oldest_relevant, .. } = self.rules;
        let outranks_older_cells = matches!(self.deletes, Deletes::ByWriteOrder(_));
        max >= oldest_relevant
            && !time_range.starts_after(max)
            && (outranks_older_cells || !time_range.ends_before(min))
    }

    #[inline]
    pub fn start_row(&mut self) {
        (self.has_column, self.qualifiers_passed, self.hint) = (false, 0, None);
        self.deletes.start_row();
    }

    #[inline(always)]
    pub fn judge(&mut self, cell: Cell<'_>, filter: Option<&mut Filter>) -> Result<Match> {
        let key = cell.column_key();
        self.enter_column(key.qualifier);
        let Rules { now, is_raw, time_range, .. } = self.rules;
        if !self.column.is_open && (is_raw || !cell.kind().is_family_marker()) {
            return Ok(skip(self.leave_column()));
        }
        if key.timestamp < self.rules.oldest_relevant {
            return Ok(skip(self.leave_column()));
        }
        if cell.has_expired(now) {
            return Ok(skip(Step::Cell));
        }
        if !is_raw {
            if key.kind != Kind::Put as u8 {
                return Ok(skip(self.track_marker(cell)));
            }
            match self.deletes.hides(cell) {
                Hidden::No => {}
                Hidden::ThisVersion => return Ok(skip(Step::Cell)),
                Hidden::RestOfColumn => {
                    let step = self.leave_column();
                    // As below, a step is tried before a seek.
                    return Ok(skip(if self.qualifiers.is_empty() { Step::Cell } else { step }));
                }
            }
        }
        if time_range != TimeRange::ALL && !time_range.contains(key.timestamp) {
            return Ok(skip(if time_range.ends_before(key.timestamp) { Step::Cell } else { self.leave_column() }));
        }
        if self.column.last == Some((key.timestamp, key.kind)) {
            return Ok(skip(Step::Cell));
        }
        if !self.count_version(key) {
            return Ok(skip(self.leave_column()));
        }
        // Among all columns the next cell is most likely the next column, and a step costs less than a seek.
        let is_last = self.column.versions == self.rules.max_versions && !self.qualifiers.is_empty();
        let step = if is_last { self.leave_column() } else { Step::Cell };
        match filter {
            None => Ok(Match { includes: true, step }),
            Some(filter) => self.ask_filter(cell, filter, step),
        }
    }

    /// The first key that can matter after [`Step::Column`].
    pub fn next_column(&self) -> ColumnKey<'_> {
        let wanted = self.qualifiers.get(self.qualifiers_passed).map(|qualifier| ColumnKey::first(qualifier));
        let hinted = self.hint.as_ref().map(|(qualifier, _)| ColumnKey::first(qualifier));
        let after = ColumnKey::last(&self.column.qualifier);
        wanted.max(hinted).map_or(after, |key| key.max(after))
    }

    /// Family markers lie among the cells of the empty qualifier, so a seek out of that column could miss one. HBase
    /// does seek, and deleted cells come back.
    pub fn needs_family_markers(&self) -> bool {
        self.column.qualifier.is_empty() && !self.rules.is_raw && self.deletes.needs_family_markers()
    }

    /// Takes the filter's word that it wants nothing of this row before the given key.
    pub fn follow_hint(&mut self, qualifier: Bytes, timestamp: Timestamp) -> Step {
        let order = compare_bytes(&qualifier, &self.column.qualifier);
        if order.is_ge() {
            self.hint = Some((qualifier, timestamp));
        }
        if order.is_gt() || !self.column.is_open { self.leave_column() } else { Step::Cell }
    }

    #[inline(always)]
    fn enter_column(&mut self, qualifier: &[u8]) {
        if self.has_column && same_bytes(qualifier, &self.column.qualifier) {
            return;
        }
        let column = &mut self.column;
        column.qualifier.set(qualifier);
        (self.has_column, column.is_open, column.versions, column.passed, column.last) = (true, true, 0, 0, None);
        self.deletes.start_column();
        if !self.qualifiers.is_empty() || self.hint.is_some() {
            self.column.is_open = self.wants(qualifier);
        }
    }

    fn wants(&mut self, qualifier: &[u8]) -> bool {
        self.hint.take_if(|(hinted, _)| compare_bytes(hinted, qualifier).is_lt());
        let rest = &self.qualifiers[self.qualifiers_passed..];
        let found = rest.binary_search_by(|wanted| compare_bytes(wanted, qualifier));
        self.qualifiers_passed += found.map_or_else(|before| before, |at| at + 1);
        (self.qualifiers.is_empty() || found.is_ok())
            && self.hint.as_ref().is_none_or(|(hinted, _)| hinted == qualifier)
    }

    #[inline]
    fn leave_column(&mut self) -> Step {
        self.column.is_open = false;
        if self.qualifiers_passed > 0 && self.qualifiers_passed == self.qualifiers.len() {
            Step::Row
        } else {
            Step::Column
        }
    }

    fn track_marker(&mut self, marker: Cell<'_>) -> Step {
        let (range, timestamp) = (self.rules.time_range, marker.timestamp());
        // A family that keeps deleted cells shows the past as it was, before later markers.
        let is_in_future = self.rules.keep_deleted != KeepDeleted::False && range.ends_before(timestamp);
        if !is_in_future && !range.starts_after(timestamp) && self.deletes.add(marker) {
            return self.leave_column();
        }
        Step::Cell
    }

    /// False if the column has all the versions that it may.
    #[inline]
    fn count_version(&mut self, key: ColumnKey<'_>) -> bool {
        let (column, rules) = (&mut self.column, &self.rules);
        column.last = Some((key.timestamp, key.kind));
        column.versions = column.versions.saturating_add(u32::from(key.kind == Kind::Put as u8));
        column.versions <= rules.max_versions
            && (key.timestamp >= rules.oldest_unexpired || column.versions <= rules.min_versions)
    }

    /// `step` is where we would go without a filter.
    #[inline]
    fn ask_filter(&mut self, cell: Cell<'_>, filter: &mut Filter, step: Step) -> Result<Match> {
        if self.hint.as_ref().is_some_and(|(_, timestamp)| cell.timestamp() > *timestamp) {
            return Ok(skip(step));
        }
        let verdict = filter.judge(cell)?;
        let step = match verdict {
            Verdict::Include | Verdict::Skip => step,
            Verdict::IncludeAndNextColumn | Verdict::NextColumn => self.leave_column(),
            Verdict::IncludeAndNextRow | Verdict::NextRow => Step::Row,
            Verdict::Seek => Step::Hint,
        };
        if !verdict.includes() {
            return Ok(skip(step));
        }
        self.column.passed += 1;
        Ok(match step {
            _ if self.column.passed <= self.rules.max_passed => Match { includes: true, step },
            Step::Row => skip(Step::Row),
            _ => skip(self.leave_column()),
        })
    }
}
