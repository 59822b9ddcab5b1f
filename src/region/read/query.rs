//! What a Get or a Scan asks of a region.

use std::ops::Bound;

use bytes::Bytes;
use smallvec::SmallVec;

use crate::{
    cell::{Direction, SequenceId, TimeRange},
    filter::Filter,
};

#[derive(Clone, Debug)]
pub struct Query {
    /// In the order of `direction`: a reversed scan starts at its high end.
    pub start: Bound<Bytes>,
    pub stop: Bound<Bytes>,
    pub direction: Direction,
    /// In the order of the table's families.
    pub families: SmallVec<[FamilyQuery; 2]>,
    pub max_versions: u32,
    pub filter: Option<Filter>,
    /// Whether families that the filter does not need are read only for the rows that it accepts.
    pub loads_families_on_demand: bool,
    /// Whether to show markers, and the cells that they or the family's limits hide.
    pub is_raw: bool,
    /// How many of each row's cells to pass over in each family, and how many to return after them.
    pub store_offset: u32,
    pub store_limit: Option<u32>,
    /// Whether any one cell of a row is as good as all.
    pub existence_only: bool,
    pub cache_blocks: bool,
    pub snapshot: Snapshot,
}

#[derive(Clone, Debug)]
pub struct FamilyQuery {
    /// Among the table's families.
    pub index: usize,
    /// Sorted and distinct. None at all asks for every column.
    pub qualifiers: Vec<Bytes>,
    pub time_range: TimeRange,
}

/// Which writes a read sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Snapshot {
    /// Those that are durable when it starts.
    Committed,
    /// Those that a scanner saw before the client lost it.
    AsOf(SequenceId),
    /// All that have been applied, durable or not.
    Uncommitted,
}

impl Snapshot {
    pub(super) fn read_point(self, committed: SequenceId) -> SequenceId {
        match self {
            Self::Committed => committed,
            Self::AsOf(earlier) => earlier.min(committed),
            Self::Uncommitted => SequenceId::MAX,
        }
    }
}

impl Query {
    /// The newest version of each cell of a range.
    pub fn range(start: Bound<Bytes>, stop: Bound<Bytes>, families: impl IntoIterator<Item = FamilyQuery>) -> Self {
        Self {
            start,
            stop,
            direction: Direction::Forward,
            families: families.into_iter().collect(),
            max_versions: 1,
            filter: None,
            loads_families_on_demand: true,
            is_raw: false,
            store_offset: 0,
            store_limit: None,
            existence_only: false,
            cache_blocks: true,
            snapshot: Snapshot::Committed,
        }
    }

    pub fn row(row: Bytes, families: impl IntoIterator<Item = FamilyQuery>) -> Self {
        Self::range(Bound::Included(row.clone()), Bound::Included(row), families)
    }

    pub(super) fn is_single_row(&self) -> bool {
        matches!((&self.start, &self.stop), (Bound::Included(start), Bound::Included(stop)) if start == stop)
    }
}

impl FamilyQuery {
    pub fn whole(index: usize, time_range: TimeRange) -> Self {
        Self { index, qualifiers: Vec::new(), time_range }
    }
}
