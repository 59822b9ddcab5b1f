//! Trees of filters, decoded and then asked about some rows in both directions, in the order that a scanner asks.

#![no_main]

use std::{cmp::Reverse, collections::BTreeMap};

use grampus::{
    cell::{CellBlock, CellParts, Direction},
    filter::{Filter, Verdict},
};
use grampus_fuzz::{key, message};
use hbase_protos as pb;
use libfuzzer_sys::{
    arbitrary::{Result, Unstructured},
    fuzz_target,
};
use prost::Message;

const MAX_CELLS: usize = 24;

fuzz_target!(|data: &[u8]| {
    let mut noise = Unstructured::new(data);
    let Ok(encoded) = message(&mut noise, "Filter", 0) else { return };
    let Ok(proto) = pb::Filter::decode(&*encoded) else { return };
    let (Ok(filter), Ok(rows)) = (Filter::decode(&proto, || 1), rows(&mut noise)) else { return };
    // A filter may refuse a cell, as a comparator does a value of the wrong width.
    let _ = scan(filter.clone(), Direction::Forward, rows.values());
    let _ = scan(filter, Direction::Reverse, rows.values().rev());
});

fn rows(noise: &mut Unstructured) -> Result<BTreeMap<Vec<u8>, CellBlock>> {
    let mut cells = BTreeMap::new();
    for _ in 0..noise.int_in_range(1..=MAX_CELLS)? {
        let row = Some(key(noise)?).filter(|row| !row.is_empty()).unwrap_or(vec![0]);
        let place = (row, *noise.choose(b"ab")?, key(noise)?, Reverse(noise.int_in_range(0..=6)?));
        cells.insert(place, key(noise)?);
    }
    let mut rows = BTreeMap::<_, CellBlock>::new();
    for ((row, family, qualifier, Reverse(timestamp)), value) in cells {
        rows.entry(row.clone()).or_default().push_parts(CellParts::put(&row, &[family], &qualifier, timestamp, &value));
    }
    Ok(rows)
}

/// It steps where a scanner would seek, so the filter also sees cells that it asked to pass over.
fn scan<'a>(
    mut filter: Filter,
    direction: Direction,
    rows: impl Iterator<Item = &'a CellBlock>,
) -> grampus::error::Result<()> {
    filter.set_direction(direction);
    for row in rows {
        let mut included = Vec::new();
        if !filter.rejects_row_key(row.cells().next().unwrap().row())? {
            for cell in row.cells() {
                if filter.is_done() {
                    return Ok(());
                }
                filter.is_family_essential(cell.family());
                match filter.judge(cell)? {
                    Verdict::Seek => drop(filter.hint(cell)),
                    verdict if verdict.includes() => {
                        filter.rewrite(cell);
                        included.push(cell);
                    }
                    _ => {}
                }
            }
        }
        let count = included.len();
        included.retain(|&cell| filter.keeps_in_row(cell));
        assert!(included.len() == count || filter.drops_from_row());
        if !included.is_empty() {
            filter.rejects_row();
        }
        filter.reset();
    }
    Ok(())
}
