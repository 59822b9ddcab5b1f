//! Decodes a Get or a Scan.

use std::ops::Bound;

use bytes::Bytes;
use hbase_protos as pb;
use smallvec::SmallVec;

use crate::{
    cell::{Direction, LATEST, MAX_ROW_LEN, SequenceId, TimeRange},
    env::Env,
    error::{Error, Result},
    filter::Filter,
    region::{FamilyQuery, Query, Region, Snapshot},
};

/// Fills in the fields that the two messages have in common.
macro_rules! with_common_fields {
    ($message:expr, $region:expr, $env:expr, $start:expr, $stop:expr) => {{
        let (message, time_range) = ($message, decode_time_range($message.time_range)?);
        let families = decode_families($region, &message.column, time_range, &message.cf_time_range)?;
        let is_raw = attribute(&message.attribute, "_raw_").is_some_and(is_true);
        if is_raw && families.iter().any(|family| !family.qualifiers.is_empty()) {
            return Err(Error::Invalid("Cannot specify any column for a raw scan".into()));
        }
        let is_uncommitted = attribute(&message.attribute, "_isolationlevel_").is_some_and(is_true);
        Query {
            start: $start,
            stop: $stop,
            direction: Direction::Forward,
            families,
            max_versions: count(message.max_versions()).unwrap_or(0),
            filter: message.filter.as_ref().map(|filter| decode_filter(filter, $env)).transpose()?,
            loads_families_on_demand: message.load_column_families_on_demand.unwrap_or(true),
            is_raw,
            store_offset: count(message.store_offset()).unwrap_or(0),
            store_limit: message.store_limit.and_then(count),
            existence_only: false,
            cache_blocks: message.cache_blocks(),
            snapshot: if is_uncommitted { Snapshot::Uncommitted } else { Snapshot::Committed },
        }
    }};
}

pub fn decode_get(get: &pb::Get, region: &Region, env: &Env) -> Result<Query> {
    if get.closest_row_before() {
        // asynchbase tells by this class that it must use a reversed scan.
        return Err(Error::UnknownProtocol("getClosestRowBefore was removed in HBase 2; use a reversed scan".into()));
    }
    check_row_len(&get.row)?;
    region.check_row(&get.row)?;
    let row = || Bound::Included(get.row.clone());
    let mut query = with_common_fields!(get, region, env, row(), row());
    if query.max_versions == 0 {
        return Err(Error::IllegalArgument("versions must be positive".into()));
    }
    query.existence_only = get.existence_only();
    Ok(query)
}

pub fn decode_scan(scan: &pb::Scan, region: &Region, env: &Env) -> Result<Query> {
    let bound = |row: &Option<Bytes>, is_included| match row.clone().filter(|row| !row.is_empty()) {
        None => Ok(Bound::Unbounded),
        Some(row) => {
            check_row_len(&row).map(|()| if is_included { Bound::Included(row) } else { Bound::Excluded(row) })
        }
    };
    // Of several faults, HBase reports this one.
    if let Some(filter) = scan.filter.as_ref().filter(|_| scan.batch_size().cast_signed() > 0)
        && decode_filter(filter, env)?.forbids_batch()
    {
        return Err(Error::IllegalArgument("Cannot set batch on a scan whose filter judges whole rows".into()));
    }
    // Clients from before the flag ask for one row by giving it as both ends.
    let includes_stop = scan.include_stop_row.unwrap_or(scan.start_row == scan.stop_row);
    let (start, stop) = (bound(&scan.start_row, scan.include_start_row())?, bound(&scan.stop_row, includes_stop)?);
    let mut query = with_common_fields!(scan, region, env, start, stop);
    if scan.reversed() {
        query.direction = Direction::Reverse;
    }
    if scan.mvcc_read_point().cast_signed() > 0 && query.snapshot == Snapshot::Committed {
        query.snapshot = Snapshot::AsOf(SequenceId(scan.mvcc_read_point()));
    }
    Ok(query)
}

pub fn decode_filter(filter: &pb::Filter, env: &Env) -> Result<Filter> {
    Filter::decode(filter, || env.random())
}

pub fn decode_time_range(range: Option<pb::TimeRange>) -> Result<TimeRange> {
    let Some(range) = range else { return Ok(TimeRange::ALL) };
    let (min, max) = (range.from.map_or(0, u64::cast_signed), range.to.map_or(LATEST, u64::cast_signed));
    if min < 0 || max < min {
        return Err(Error::IllegalArgument(format!("The time range from {min} to {max} is negative or inverted")));
    }
    Ok(TimeRange { min, max })
}

/// No columns at all ask for every family.
pub fn decode_families(
    region: &Region,
    columns: &[pb::Column],
    time_range: TimeRange,
    own_ranges: &[pb::ColumnFamilyTimeRange],
) -> Result<SmallVec<[FamilyQuery; 2]>> {
    let mut families = SmallVec::<[FamilyQuery; 2]>::new();
    if columns.is_empty() {
        families.extend((0..region.table.families.len()).map(|index| FamilyQuery::whole(index, time_range)));
    }
    for column in columns {
        let index = region.family_index(&column.family)?;
        let at = families.binary_search_by_key(&index, |family| family.index).unwrap_or_else(|at| {
            families.insert(at, FamilyQuery::whole(index, time_range));
            at
        });
        if column.qualifier.is_empty() {
            families[at].qualifiers.clear();
        }
        families[at].qualifiers.extend_from_slice(&column.qualifier);
    }
    for family in &mut families {
        family.qualifiers.sort_unstable();
        family.qualifiers.dedup();
    }
    for own in own_ranges {
        let (index, range) = (region.table.family_index(&own.column_family), decode_time_range(Some(own.time_range))?);
        if let Ok(at) = families.binary_search_by_key(&index, |family| Some(family.index)) {
            families[at].time_range = range;
        }
    }
    Ok(families)
}

pub fn check_row_len(row: &[u8]) -> Result<()> {
    match row.len() {
        1..=MAX_ROW_LEN => Ok(()),
        len => Err(Error::IllegalArgument(format!("Row length is {len}; it must be from 1 to {MAX_ROW_LEN}"))),
    }
}

pub fn attribute<'a>(attributes: &'a [pb::NameBytesPair], name: &str) -> Option<&'a Bytes> {
    attributes.iter().rfind(|attribute| attribute.name == name)?.value.as_ref()
}

pub fn is_true(attribute: &Bytes) -> bool {
    attribute.first().is_some_and(|byte| *byte != 0)
}

/// Java reads a `uint32` as an `int`, and sends a negative one for "none".
pub fn count(value: u32) -> Option<u32> {
    (value.cast_signed() >= 0).then_some(value)
}
