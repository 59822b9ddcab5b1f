//! A small scanner that drives a filter as a region does, and builders for what clients send.

mod corrections;
mod decoding;
mod recorded;
mod spark;

use bytes::Bytes;
use prost::Message;

use super::verdict::{Stride, along};
use super::*;
use crate::cell::{CellBlock, CellParts, Escaped};

const PACKAGE: &str = "org.apache.hadoop.hbase.filter.";

fn filter(class: &str, body: impl Message) -> pb::Filter {
    pb::Filter { name: format!("{PACKAGE}{class}"), serialized_filter: Some(body.encode_to_vec().into()) }
}

fn comparator(class: &str, body: impl Message) -> pb::Comparator {
    pb::Comparator { name: format!("{PACKAGE}{class}"), serialized_comparator: Some(body.encode_to_vec().into()) }
}

fn list(operator: pb::filter_list::Operator, filters: Vec<pb::Filter>) -> pb::Filter {
    filter("FilterList", pb::FilterList { operator: operator.into(), filters })
}

fn skip(inner: pb::Filter) -> pb::Filter {
    filter("SkipFilter", pb::SkipFilter { filter: inner })
}

fn prefix(prefix: &str) -> pb::Filter {
    filter("PrefixFilter", pb::PrefixFilter { prefix: Some(bytes(prefix)) })
}

/// Ranges written as `[a,b)`, and so on.
fn ranges(ranges: impl IntoIterator<Item = impl AsRef<str>>) -> pb::Filter {
    let range = |text: &str| {
        let (start, stop) = text[1..text.len() - 1].split_once(',').unwrap();
        pb::RowRange {
            start_row: Some(bytes(start)),
            start_row_inclusive: Some(text.starts_with('[')),
            stop_row: Some(bytes(stop)),
            stop_row_inclusive: Some(text.ends_with(']')),
        }
    };
    let row_range_list = ranges.into_iter().map(|text| range(text.as_ref())).collect();
    filter("MultiRowRangeFilter", pb::MultiRowRangeFilter { row_range_list })
}

fn fuzzy(keys: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>, is_mask_v2: Option<bool>) -> pb::Filter {
    let pair = |key: &str, mask: &[u8]| pb::BytesBytesPair { first: bytes(key), second: mask.to_vec().into() };
    let fuzzy_keys_data = keys.into_iter().map(|(key, mask)| pair(key.as_ref(), mask.as_ref())).collect();
    filter("FuzzyRowFilter", pb::FuzzyRowFilter { fuzzy_keys_data, is_mask_v2 })
}

/// The inverse of [`Escaped`].
fn bytes(escaped: &str) -> Bytes {
    let mut pieces = escaped.split(r"\x");
    let mut bytes = pieces.next().unwrap().as_bytes().to_vec();
    for piece in pieces {
        bytes.push(u8::from_str_radix(&piece[..2], 16).unwrap());
        bytes.extend(piece[2..].bytes());
    }
    bytes.into()
}

/// Rows in ascending order, each with one cell in each of these columns.
fn table<'a>(rows: impl IntoIterator<Item = &'a str>, qualifiers: &[&str]) -> CellBlock {
    let mut table = CellBlock::default();
    for row in rows {
        for qualifier in qualifiers {
            table.push_parts(CellParts::put(&bytes(row), b"f", qualifier.as_bytes(), 1, b"v"));
        }
    }
    table
}

/// The keys of the rows returned from a table of these, both with spaces between.
fn rows_of(proto: &pb::Filter, rows: &str, direction: Direction) -> String {
    let returned = Scan::run(proto, &table(rows.split(' '), &["q"]), direction).returned;
    returned.iter().map(|row| row.strip_suffix(":a").unwrap()).collect::<Vec<_>>().join(" ")
}

struct Scan {
    filter: Filter,
    direction: Direction,
    /// The row to which the filter last sent the scan.
    target: Option<Bytes>,
    judged: usize,
    /// `row:cells`. A cell is a letter for its place in the row, then `-` or a number if its value was rewritten.
    returned: Vec<String>,
}

impl Scan {
    fn run(proto: &pb::Filter, table: &CellBlock, direction: Direction) -> Self {
        let filter = Filter::decode(proto, || 1).unwrap();
        let mut scan = Self { filter, direction, target: None, judged: 0, returned: Vec::new() };
        scan.filter.set_direction(direction);
        let cells = table.cells().collect::<Vec<_>>();
        let mut rows = cells.chunk_by(|a, b| a.row() == b.row()).collect::<Vec<_>>();
        if direction == Direction::Reverse {
            rows.reverse();
        }
        for row in rows {
            if scan.filter.is_done() {
                break;
            } else if !scan.target.as_ref().is_some_and(|target| scan.is_ahead(target, row[0].row())) {
                scan.row(row);
                scan.filter.reset();
            }
        }
        scan
    }

    fn is_ahead(&self, target: &[u8], row: &[u8]) -> bool {
        along(self.direction, target.cmp(row)).is_gt()
    }

    fn row(&mut self, cells: &[Cell<'_>]) {
        if self.filter.rejects_row_key(cells[0].row()).unwrap() {
            return;
        }
        let mut kept = self.included(cells);
        if self.filter.judges_rows() && self.filter.drops_from_row() {
            kept.retain(|(cell, _)| self.filter.keeps_in_row(*cell));
        }
        if !kept.is_empty() && !self.filter.rejects_row() {
            let names = kept.into_iter().map(|(_, name)| name).collect::<String>();
            self.returned.push(format!("{}:{names}", Escaped(cells[0].row())));
        }
    }

    fn included<'a>(&mut self, cells: &[Cell<'a>]) -> Vec<(Cell<'a>, String)> {
        let mut included = Vec::new();
        let mut rest = cells.iter().copied().zip('a'..).peekable();
        while let Some((cell, letter)) = rest.next().filter(|_| !self.filter.is_done()) {
            self.judged += 1;
            let verdict = self.filter.judge(cell).unwrap();
            if verdict.includes() {
                let name = match self.filter.rewrite(cell) {
                    Rewrite::Unchanged => letter.to_string(),
                    Rewrite::EmptyValue => format!("{letter}-"),
                    Rewrite::ValueLength(len) => format!("{letter}{len}"),
                };
                included.push((cell, name));
            }
            let hint = if verdict == Verdict::Seek { self.filter.hint(cell) } else { None };
            let is_passed_over = |next: Cell<'_>| match &hint {
                Some(hint @ Hint::Column { .. }) if self.direction == Direction::Forward => {
                    Place::of(next).compare(hint.resolve(Place::of(cell)), self.direction).is_lt()
                }
                _ if next.family() != cell.family() => false,
                _ => {
                    verdict.stride() >= if next.qualifier() == cell.qualifier() { Stride::Column } else { Stride::Row }
                }
            };
            while rest.next_if(|(next, _)| is_passed_over(*next)).is_some() {}
            if let Some(Hint::Row(target)) = hint
                && self.is_ahead(&target, cell.row())
            {
                self.target = Some(target);
                break;
            }
        }
        included
    }
}
