//! Turns a write into the cells to store: tests its conditions, reads old values, and fills in timestamps.
//!
//! No other write touches its rows meanwhile, and it reads all that has been applied, durable or not.

use bytes::Bytes;
use foldhash::HashMap;

use super::{Condition, Expectation, Mutation, MutationKind, Write};
use crate::{
    cell::{Cell, CellBlock, CellParts, Cells, Kind, LATEST, TimeRange, Timestamp, compare_bytes, push_ttl_tag},
    error::{Error, Result},
    filter::CompareOp,
    region::{FamilyQuery, Output, Pace, Query, Region, Snapshot},
};

#[derive(Default)]
pub struct Edit {
    pub time: Timestamp,
    pub cells: CellBlock,
    /// The new values of the increments and appends that want them returned.
    pub results: CellBlock,
    /// Where in `cells` are the markers and counters that the server stamped, for the clock.
    pub stamped: Vec<usize>,
    max_bytes: usize,
}

impl Region {
    /// `None` if a condition fails.
    pub(super) fn resolve(&self, write: &Write, now: Timestamp, pace: &mut Pace) -> Result<Option<Edit>> {
        // A put must not land behind the cell that it was meant to replace.
        let mut put_time = now;
        for condition in &write.conditions {
            let Some(tested) = self.test(condition, pace)? else { return Ok(None) };
            put_time = put_time.max(tested);
        }
        if let Some(refusal) = &write.refusal {
            return Err(Error::clone(refusal));
        }
        let (cells, max_bytes) =
            (CellBlock::with_capacity(write.cell_bytes()), write.cell_bytes() + self.host.memory.max_growth_bytes());
        let mut edit = Edit { time: now, cells, max_bytes, ..Edit::default() };
        for mutation in &write.mutations {
            match mutation.kind {
                MutationKind::Put => mutation.cells().try_for_each(|cell| edit.push(mutation, cell, put_time))?,
                MutationKind::Delete => self.resolve_delete(mutation, &mut edit, pace)?,
                MutationKind::Increment | MutationKind::Append => self.resolve_deltas(mutation, &mut edit, pace)?,
            }
        }
        Ok(Some(edit))
    }

    /// If the condition holds, the timestamp of the cell that it tested, if any.
    fn test(&self, condition: &Condition, pace: &mut Pace) -> Result<Option<Timestamp>> {
        let is_slow =
            matches!(&condition.expectation, Expectation::Comparator(_, comparator) if comparator.may_be_slow());
        if pace.is_inline() && is_slow {
            return Err(Error::WouldBlock);
        }
        let found = self.read_applied(condition.query.clone(), pace)?;
        let cell = found.cells().next();
        let holds = match (&condition.expectation, cell.map(Cell::value)) {
            (Expectation::AnyCell, value) => value.is_some(),
            (Expectation::AbsentOrEmpty, value) => value.is_none_or(<[u8]>::is_empty),
            (Expectation::NotEmpty, value) => value.is_some_and(|value| !value.is_empty()),
            (Expectation::Bytes(CompareOp::NoOp, _) | Expectation::Comparator(CompareOp::NoOp, _), Some(_)) => {
                return Err(Error::IllegalArgument("Unknown Compare op NO_OP".into()));
            }
            (Expectation::Bytes(op, given), Some(value)) => op.holds(compare_bytes(given, value)),
            (Expectation::Comparator(op, given), Some(value)) => op.holds(given.compare(value)?),
            (Expectation::Bytes(..) | Expectation::Comparator(..), None) => false,
        };
        Ok(holds.then(|| cell.map_or(0, Cell::timestamp)))
    }

    fn resolve_delete(&self, delete: &Mutation, edit: &mut Edit, pace: &mut Pace) -> Result<()> {
        if delete.cell_block.is_empty() {
            let mut markers = CellBlock::default();
            for family in &self.table.families {
                let parts = CellParts::put(&delete.row, &family.name, &[], delete.timestamp, &[]);
                markers.push_parts(CellParts { kind: Kind::DeleteFamily, ..parts });
            }
            return markers.cells().try_for_each(|marker| edit.push(delete, marker, edit.time));
        }
        // Each marker for "the latest version" of a column takes the next of its versions.
        let is_of_latest = |cell: &Cell<'_>| cell.kind() == Kind::DeleteVersion && cell.timestamp() == LATEST;
        let mut counts = HashMap::<_, u32>::default();
        for marker in delete.cells().filter(is_of_latest) {
            *counts.entry((marker.family(), marker.qualifier())).or_default() += 1;
        }
        let mut versions = HashMap::default();
        for ((family, qualifier), max_versions) in counts {
            let query = self.columns_query(delete, family, [qualifier], TimeRange::ALL)?;
            let found = self.read_applied(Query { max_versions, ..query }, pace)?;
            versions.insert((family, qualifier), found.cells().map(Cell::timestamp).collect::<Vec<_>>().into_iter());
        }
        for marker in delete.cells() {
            let versions = versions.get_mut(&(marker.family(), marker.qualifier())).filter(|_| is_of_latest(&marker));
            edit.push(delete, marker, versions.and_then(Iterator::next).unwrap_or(edit.time))?;
        }
        Ok(())
    }

    fn resolve_deltas(&self, mutation: &Mutation, edit: &mut Edit, pace: &mut Pace) -> Result<()> {
        let start = edit.cells.byte_len();
        let mut deltas: Vec<_> = mutation.cells().collect();
        deltas.sort_by_key(|delta| (delta.family(), delta.column_key()));
        for deltas in deltas.chunk_by(|left, right| left.family() == right.family()) {
            let qualifiers = deltas.iter().map(|delta| delta.qualifier());
            let query = self.columns_query(mutation, deltas[0].family(), qualifiers, mutation.time_range)?;
            let found = self.read_applied(query, pace)?;
            let mut old_cells = found.cells().peekable();
            for delta in deltas {
                while old_cells.next_if(|old| old.qualifier() < delta.qualifier()).is_some() {}
                let old = old_cells.peek().copied().filter(|old| old.qualifier() == delta.qualifier());
                edit.push_delta(mutation, *delta, old)?;
                pace.spend(old.map_or(0, |old| old.value().len() / 256))?;
            }
        }
        let new_cells = edit.cells.cells_from(start);
        self.check_cell_sizes(new_cells.clone())?;
        if mutation.returns_results {
            edit.results.extend(new_cells);
        }
        Ok(())
    }

    /// The values that a write's increments and appends gave their columns, if it was applied at `snapshot`.
    pub(super) fn read_results(&self, write: &Write, snapshot: Snapshot) -> Result<CellBlock> {
        let mut results = Output::new(true, 0);
        for mutation in write.mutations.iter().filter(|mutation| mutation.is_delta() && mutation.returns_results) {
            let mut deltas: Vec<_> = mutation.cells().collect();
            deltas.sort_by_key(|delta| (delta.family(), delta.qualifier()));
            for deltas in deltas.chunk_by(|left, right| left.family() == right.family()) {
                let qualifiers = deltas.iter().map(|delta| delta.qualifier());
                let query = self.columns_query(mutation, deltas[0].family(), qualifiers, TimeRange::ALL)?;
                self.get(Query { snapshot, ..query }, &mut results, &mut Pace::patient())?;
            }
        }
        Ok(results.into_block())
    }

    /// `qualifiers` are sorted, and lie in the mutation's cell block.
    fn columns_query<'a>(
        &self,
        mutation: &'a Mutation,
        family: &[u8],
        qualifiers: impl IntoIterator<Item = &'a [u8]>,
        time_range: TimeRange,
    ) -> Result<Query> {
        let mut qualifiers: Vec<Bytes> =
            qualifiers.into_iter().map(|qualifier| mutation.cell_block.slice_ref(qualifier)).collect();
        qualifiers.dedup();
        Ok(Query::row(
            mutation.row.clone(),
            [FamilyQuery { index: self.family_index(family)?, qualifiers, time_range }],
        ))
    }

    fn read_applied(&self, query: Query, pace: &mut Pace) -> Result<CellBlock> {
        let mut out = Output::new(true, 0);
        self.get(Query { snapshot: Snapshot::Uncommitted, ..query }, &mut out, pace)?;
        Ok(out.into_block())
    }
}

impl Edit {
    /// Adds a cell as the client gave it, but for its TTL, and `time` if it left the timestamp to the server.
    #[inline]
    fn push(&mut self, mutation: &Mutation, cell: Cell<'_>, time: Timestamp) -> Result<()> {
        let mut timestamp = cell.timestamp();
        if timestamp == LATEST {
            timestamp = time;
            if !cell.is_put() {
                self.stamped.push(self.cells.byte_len());
            }
        }
        match mutation.ttl_ms {
            None => self.cells.push_stamped(cell, timestamp),
            Some(_) => self.push_with_ttl(mutation, CellParts { timestamp, ..cell.parts() })?,
        }
        self.check_size()
    }

    fn push_delta(&mut self, mutation: &Mutation, delta: Cell<'_>, old: Option<Cell<'_>>) -> Result<()> {
        let amount = if mutation.kind == MutationKind::Increment { Some(long_value(delta)?) } else { None };
        let Some(old) = old else { return self.push(mutation, delta, self.time) };
        let value: &[u8] = match amount {
            Some(amount) => &long_value(old)?.wrapping_add(amount).to_be_bytes(),
            None => &[old.value(), delta.value()].concat(),
        };
        let (timestamp, tags) =
            (self.time.max(old.timestamp().saturating_add(1)), &[delta.tags(), old.tags()].concat());
        self.stamped.push(self.cells.byte_len());
        self.push_with_ttl(mutation, CellParts { timestamp, kind: Kind::Put, value, tags, ..delta.parts() })
    }

    fn push_with_ttl(&mut self, mutation: &Mutation, parts: CellParts<'_>) -> Result<()> {
        let mut with_ttl = Vec::new();
        let tags = mutation.ttl_ms.map_or(parts.tags, |ttl_ms| {
            push_ttl_tag(&mut with_ttl, parts.tags, ttl_ms);
            &with_ttl
        });
        if tags.len() > usize::from(u16::MAX) {
            return Err(Error::Invalid(format!("A cell's tags would take {} bytes, of at most 65535", tags.len())));
        }
        self.cells.push_parts(CellParts { tags, ..parts });
        self.check_size()
    }

    #[inline]
    fn check_size(&self) -> Result<()> {
        if self.cells.byte_len() <= self.max_bytes {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "The cells of this write would take over {} bytes. Send it in parts",
            self.max_bytes
        )))
    }

    pub fn stamped_cells(&self) -> impl Iterator<Item = Cell<'_>> {
        self.stamped.iter().filter_map(|offset| Cells::next(&mut self.cells.cells_from(*offset)))
    }
}

fn long_value(cell: Cell<'_>) -> Result<i64> {
    let not_a_long = |_| Error::Invalid(format!("Field is not a long, it's {} bytes wide", cell.value().len()));
    cell.value().try_into().map(i64::from_be_bytes).map_err(not_a_long)
}
