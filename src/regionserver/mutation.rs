//! Decodes mutations and their conditions.

use bytes::{Buf, Bytes};
use hbase_protos::{
    self as pb,
    mutation_proto::{self as proto, DeleteType, MutationType},
};

use super::query::{attribute, check_row_len, decode_families, decode_filter, decode_time_range, is_true};
use crate::{
    cell::{Cell, CellBlock, CellParts, Cells, Escaped, Kind, LATEST, MAX_FAMILY_LEN, Timestamp, same_bytes},
    env::Env,
    error::{Error, Result},
    filter::{Comparator, CompareOp},
    region::{Condition, Expectation, FamilyQuery, Mutation, MutationKind, Nonce, Query, Region, Write},
    schema::Durability,
};

/// A request's cell block, which its mutations take their cells from in turn.
pub struct CellSource {
    block: Bytes,
    /// What cells inside the message may still take. Each repeats its row, so a small message can make a huge write.
    inline_room_bytes: usize,
}

impl CellSource {
    pub fn new(block: Bytes, inline_room_bytes: usize) -> Self {
        Self { block, inline_room_bytes }
    }

    /// Must be called for every mutation in order, even for one that will not be decoded.
    pub fn take(&mut self, mutation: &pb::MutationProto) -> Result<Bytes> {
        let count = usize::try_from(mutation.associated_cell_count()).unwrap_or(0);
        match Cells::split_off(&mut &self.block[..], count).map(|cells| cells.as_bytes().len()) {
            Some(len) => Ok(self.block.split_to(len)),
            None => {
                self.block.clear();
                Err(Error::Invalid(format!("Cell count of {count}, but the cell block is short or malformed")))
            }
        }
    }
}

pub fn decode_mutation(message: &pb::MutationProto, source: &mut CellSource, region: &Region) -> Result<Mutation> {
    let cell_block = source.take(message)?;
    let kind = match MutationType::try_from(message.mutate_type.unwrap_or_default()) {
        Ok(MutationType::Put) => MutationKind::Put,
        Ok(MutationType::Delete) => MutationKind::Delete,
        Ok(MutationType::Increment) => MutationKind::Increment,
        Ok(MutationType::Append) => MutationKind::Append,
        Err(unknown) => return Err(Error::Invalid(format!("Unsupported mutate type: {}", unknown.0))),
    };
    let cells = Cells::checked_before(&cell_block);
    let first_row = || cells.clone().next().map(|cell| cell_block.slice_ref(cell.row()));
    let row = message.row.clone().or_else(first_row).unwrap_or_default();
    check_row_len(&row)?;
    let mut tagged = None;
    let is_stray = |cell: &Cell<'_>| {
        tagged = tagged.or_else(|| cell.protection());
        !same_bytes(cell.row(), &row)
    };
    if let Some(stray) = cells.clone().find(is_stray) {
        let (stray, row) = (Escaped(stray.row()), Escaped(&row));
        return Err(Error::WrongRow(format!("The row in a cell, {stray}, doesn't match the original one, {row}")));
    }
    let timestamp = decode_timestamp(message.timestamp)?;
    let cell_block = if cell_block.is_empty() {
        let block = inline_cells(message, kind, &row, timestamp, &mut source.inline_room_bytes)?;
        let has_tags = message.column_value.iter().flat_map(|it| &it.qualifier_value).any(|cell| cell.tags.is_some());
        tagged = has_tags.then(|| Cells::checked_before(&block).find_map(Cell::protection)).flatten();
        block
    } else {
        cell_block
    };
    region.check_cell_sizes(Cells::checked_before(&cell_block))?;

    let attribute = |name| attribute(&message.attribute, name);
    let asked = attribute("acl").map(|_| "cell ACLs").or(attribute("VISIBILITY").map(|_| "visibility labels"));
    if let Some(protection) = asked.or(tagged) {
        return Err(Error::Unimplemented(protection.into()));
    }
    let ttl = |ttl: &Bytes| ttl.clone().try_get_i64().map_err(|_| Error::IllegalArgument("_ttl is not a long".into()));
    let durability = match message.durability() {
        proto::Durability::UseDefault => None,
        proto::Durability::SkipWal => Some(Durability::SkipWal),
        proto::Durability::AsyncWal => Some(Durability::AsyncWal),
        proto::Durability::SyncWal => Some(Durability::SyncWal),
        proto::Durability::FsyncWal => Some(Durability::FsyncWal),
    };
    Ok(Mutation {
        kind,
        row,
        cell_block,
        timestamp,
        durability,
        ttl_ms: attribute("_ttl").map(ttl).transpose()?.filter(|ttl_ms| *ttl_ms != i64::MAX),
        time_range: decode_time_range(message.time_range)?,
        returns_results: attribute("_rr_").is_none_or(is_true),
        cluster_ids: attribute("_cs.id").cloned().unwrap_or_default(),
    })
}

/// Mutations that stand or fall together. All their cells are taken from `cells`, even if one fails.
pub fn decode_atomic<'a>(
    messages: impl Iterator<Item = &'a pb::MutationProto>,
    cells: &mut CellSource,
    nonce_group: u64,
    region: &Region,
) -> Result<Write> {
    let mut write = Write::default();
    let mut add = |message: &pb::MutationProto| {
        let mutation = decode_mutation(message, cells, region)?;
        region.check_row(&mutation.row)?;
        write.refusal = write.refusal.take().or_else(|| region.check_mutation(&mutation).err().map(Box::new));
        if mutation.is_delta() {
            write.nonce = Nonce::new(nonce_group, message.nonce());
        }
        write.mutations.push(mutation);
        Ok(())
    };
    let mut outcome = Ok(());
    for message in messages {
        outcome = outcome.and(add(message));
    }
    outcome.map(|()| write)
}

/// The condition of a check-and-mutate, which must be on the row that `write` changes.
pub fn add_check(write: &mut Write, message: &pb::Condition, region: &Region, env: &Env) -> Result<()> {
    if let Some(other) = write.mutations.iter().find(|mutation| mutation.row != message.row) {
        let (other, row) = (Escaped(&other.row), Escaped(&message.row));
        return Err(Error::Invalid(format!("The row of the action <{other}> doesn't match the original one <{row}>")));
    }
    // Whatever the comparator's class, HBase takes only its value.
    let expect = |op, given: Comparator| match (op, given.value()) {
        (CompareOp::NotEqual, []) => Expectation::NotEmpty,
        (_, []) => Expectation::AbsentOrEmpty,
        (op, given) => Expectation::Bytes(op, Bytes::copy_from_slice(given)),
    };
    write.conditions.push(decode_condition(message, region, env, expect)?);
    Ok(())
}

pub fn decode_condition(
    message: &pb::Condition,
    region: &Region,
    env: &Env,
    expect: impl FnOnce(CompareOp, Comparator) -> Expectation,
) -> Result<Condition> {
    let (row, time_range) = (message.row.clone(), decode_time_range(message.time_range)?);
    check_row_len(&row)?;
    region.check_row(&row)?;
    if let Some(filter) = &message.filter {
        let families = decode_families(region, &[], time_range, &[])?;
        let filter = Some(decode_filter(filter, env)?);
        let query = Query { filter, loads_families_on_demand: false, ..Query::row(row.clone(), families) };
        return Ok(Condition { row, query, expectation: Expectation::AnyCell });
    }
    let comparator =
        message.comparator.as_ref().ok_or_else(|| Error::Invalid("The condition has no comparator".into()))?;
    let (op, given) = (CompareOp::decode(message.compare_type.unwrap_or_default())?, Comparator::decode(comparator)?);
    let (index, qualifiers) =
        (region.family_index(message.family())?, vec![message.qualifier.clone().unwrap_or_default()]);
    let query = Query::row(row.clone(), [FamilyQuery { index, qualifiers, time_range }]);
    Ok(Condition { row, query, expectation: expect(op, given) })
}

/// Lays out the cells that came inside the message.
fn inline_cells(
    message: &pb::MutationProto,
    mutation: MutationKind,
    row: &[u8],
    timestamp: Timestamp,
    room_bytes: &mut usize,
) -> Result<Bytes> {
    /// A cell's lengths, timestamp and kind.
    const FIXED_BYTES: usize = 24;
    let bytes_of = |column: &proto::ColumnValue| {
        let own_bytes = column.qualifier_value.iter().map(|cell| cell.qualifier().len() + cell.value().len());
        own_bytes.map(|bytes| FIXED_BYTES + row.len() + column.family.len() + bytes).sum::<usize>()
    };
    let mut block = CellBlock::with_capacity(message.column_value.iter().map(bytes_of).sum::<usize>().min(*room_bytes));
    for column in &message.column_value {
        if column.family.len() > MAX_FAMILY_LEN {
            return Err(Error::IllegalArgument(format!("A family's name may take at most {MAX_FAMILY_LEN} bytes")));
        }
        for cell in &column.qualifier_value {
            let is_marker =
                mutation == MutationKind::Delete || (mutation == MutationKind::Put && cell.delete_type.is_some());
            let kind = if is_marker { marker_kind(cell.delete_type.unwrap_or_default())? } else { Kind::Put };
            if cell.value.is_none() && mutation != MutationKind::Delete {
                return Err(Error::Invalid("Missing required field: qualifier value".into()));
            }
            if cell.tags().len() > usize::from(u16::MAX) {
                return Err(Error::IllegalArgument("A cell's tags may take at most 65535 bytes".into()));
            }
            block.push_parts(CellParts {
                row,
                family: &column.family,
                qualifier: if kind.is_family_marker() { &[] } else { cell.qualifier() },
                timestamp: match mutation {
                    MutationKind::Put => cell.timestamp.map_or(timestamp, u64::cast_signed),
                    _ => decode_timestamp(cell.timestamp)?,
                },
                kind,
                value: if is_marker { &[] } else { cell.value() },
                tags: cell.tags(),
            });
            if block.byte_len() > *room_bytes {
                return Err(Error::Invalid(
                    "Each with its row, the request's cells are too large. Send them in parts".into(),
                ));
            }
        }
    }
    *room_bytes -= block.byte_len();
    Ok(block.into_bytes().into())
}

fn marker_kind(code: i32) -> Result<Kind> {
    match DeleteType::try_from(code) {
        Ok(DeleteType::DeleteOneVersion) => Ok(Kind::DeleteVersion),
        Ok(DeleteType::DeleteMultipleVersions) => Ok(Kind::DeleteColumn),
        Ok(DeleteType::DeleteFamily) => Ok(Kind::DeleteFamily),
        Ok(DeleteType::DeleteFamilyVersion) => Ok(Kind::DeleteFamilyVersion),
        Err(_) => Err(Error::Invalid(format!("Unknown delete type {code}"))),
    }
}

fn decode_timestamp(timestamp: Option<u64>) -> Result<Timestamp> {
    match timestamp.map_or(LATEST, u64::cast_signed) {
        timestamp @ 0.. => Ok(timestamp),
        timestamp => Err(Error::IllegalArgument(format!("Timestamp cannot be negative. ts={timestamp}"))),
    }
}
