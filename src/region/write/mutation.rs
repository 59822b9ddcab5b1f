//! What a client asks to be written.

use bytes::Bytes;
use smallvec::SmallVec;

use crate::{
    cell::{Cells, Escaped, TimeRange, Timestamp},
    error::{Error, Result},
    filter::{Comparator, CompareOp},
    region::{Nonce, Query, Region},
    schema::Durability,
};

/// A write with more than this in cells is applied on a thread of its own.
const MAX_INLINE_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MutationKind {
    Put,
    Delete,
    Increment,
    Append,
}

#[derive(Clone, Debug)]
pub struct Mutation {
    pub kind: MutationKind,
    pub row: Bytes,
    /// A checked cell block, all of `row`. A delete without cells is of the whole row.
    pub cell_block: Bytes,
    /// Of such a delete.
    pub timestamp: Timestamp,
    /// `None` leaves it to the table.
    pub durability: Option<Durability>,
    pub ttl_ms: Option<i64>,
    /// Where an increment or append looks for the old value.
    pub time_range: TimeRange,
    pub returns_results: bool,
    pub cluster_ids: Bytes,
}

impl Mutation {
    pub fn cells(&self) -> Cells<'_> {
        Cells::checked_before(&self.cell_block)
    }

    /// Whether its cells are changes to the old values.
    pub fn is_delta(&self) -> bool {
        matches!(self.kind, MutationKind::Increment | MutationKind::Append)
    }
}

/// A read, and what its first cell must be like.
#[derive(Clone, Debug)]
pub struct Condition {
    pub row: Bytes,
    pub query: Query,
    pub expectation: Expectation,
}

#[derive(Clone, Debug)]
pub enum Expectation {
    AnyCell,
    AbsentOrEmpty,
    NotEmpty,
    /// `given OP stored`.
    Bytes(CompareOp, Bytes),
    Comparator(CompareOp, Comparator),
}

/// Mutations that are applied together, with one sequence id and one time, if all the conditions hold. None of them
/// sees the others.
#[derive(Debug, Default)]
pub struct Write {
    pub mutations: SmallVec<[Mutation; 1]>,
    pub conditions: Vec<Condition>,
    pub nonce: Option<Nonce>,
    /// Why a mutation cannot be written. As in HBase, it is no error unless the conditions hold.
    pub refusal: Option<Box<Error>>,
}

impl Write {
    pub(super) fn rows(&self) -> impl Iterator<Item = &Bytes> {
        let written = self.mutations.iter().map(|mutation| &mutation.row);
        written.chain(self.conditions.iter().map(|condition| &condition.row))
    }

    pub(super) fn cell_bytes(&self) -> usize {
        self.mutations.iter().map(|mutation| mutation.cell_block.len()).sum()
    }

    pub(super) fn is_large(&self) -> bool {
        self.cell_bytes() + self.mutations.len() * 64 > MAX_INLINE_BYTES
    }
}

impl Region {
    /// Every mutation must pass this before it is written. A failure concerns this mutation alone.
    pub fn check_mutation(&self, mutation: &Mutation) -> Result<()> {
        if !self.info.contains(&mutation.row) {
            let message = self.out_of_range(&mutation.row);
            return Err(if mutation.is_delta() {
                Error::WrongRegion(message)
            } else {
                Error::FailedSanityCheck(message)
            });
        }
        let mut checked: &[u8] = &[];
        for family in mutation.cells().map(|cell| cell.family()) {
            if family != checked || family.is_empty() {
                self.family_index(family)?;
                checked = family;
            }
        }
        Ok(())
    }

    /// A failure of this concerns the whole batch, in HBase.
    pub fn check_cell_sizes(&self, cells: Cells<'_>) -> Result<()> {
        let limit = usize::try_from(self.limits.max_cell_bytes).ok().filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        if cells.as_bytes().len() <= limit {
            return Ok(());
        }
        for cell in cells {
            let size = 4 + cell.key_value().len() + if cell.tags().is_empty() { 0 } else { 2 + cell.tags().len() };
            if size > limit {
                let (row, family, qualifier) = (Escaped(cell.row()), Escaped(cell.family()), Escaped(cell.qualifier()));
                let cell = format!("{row}/{family}:{qualifier}");
                return Err(Error::Invalid(format!(
                    "Cell[{cell:.200}] with size {size} exceeds limit of {limit} bytes"
                )));
            }
        }
        Ok(())
    }
}
