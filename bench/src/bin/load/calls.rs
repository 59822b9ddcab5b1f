//! Each kind of call: its request, as the stock client would word it, and the check of its answer.

use std::{ops::Range, str::FromStr};

use bytes::Bytes;
use grampus::{
    cell::{CellBlock, Cells, LATEST},
    rpc::{Client, RemoteError, Response},
};
use grampus_bench::rows::{self, COLUMNS};
use hbase_protos as pb;
use prost::Message;

use crate::{Plan, Result};

const BATCH_ROWS: usize = 1000;
const SCAN_REPLY_BYTES: u64 = 2 << 20;

#[derive(Clone)]
pub struct Region {
    pub first_row: u32,
    specifier: pb::RegionSpecifier,
}

impl FromStr for Region {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let parts = text.split_once(':').and_then(|(row, name)| Some((row.parse().ok()?, name.to_owned())));
        let (first_row, name) = parts.ok_or("not FIRST_ROW_NUMBER:NAME")?;
        let r#type = pb::region_specifier::RegionSpecifierType::RegionName.into();
        Ok(Self { first_row, specifier: pb::RegionSpecifier { r#type, value: name.into() } })
    }
}

pub enum Call {
    Get(u32),
    Put(u32),
    /// The rows of a batch are in one region.
    Gets(Vec<u32>),
    Puts(Vec<u32>),
    /// Goes on at this row, with the scanner's id and the call's number if it is open.
    Scan(u32, Option<(u64, u64)>),
}

/// What a right answer brought.
pub struct Progress {
    pub rows: u32,
    /// How a scan goes on. At the table's end it starts again.
    pub next: Option<Call>,
}

impl Call {
    pub fn batch_rows(plan: &Plan, random: &mut fastrand::Rng) -> Vec<u32> {
        let (_, rows) = locate(plan, random.u32(..plan.rows.get()));
        (0..BATCH_ROWS).map(|_| random.u32(rows.clone())).collect()
    }

    /// Returns the call's id. `cells` is scratch space.
    pub fn send(&self, plan: &Plan, client: &mut Client, cells: &mut CellBlock) -> u32 {
        cells.truncate(0);
        let region = |row| locate(plan, row).0.clone();
        let multi = |rows: &[u32], action: &mut dyn FnMut(u32) -> pb::Action| {
            let action = rows.iter().zip(0..).map(|(&row, at)| pb::Action { index: Some(at), ..action(row) }).collect();
            let region_action = vec![pb::RegionAction { region: region(rows[0]), action, ..Default::default() }];
            pb::MultiRequest { region_action, ..Default::default() }
        };
        match *self {
            Self::Get(row) => client.send("Get", &pb::GetRequest { region: region(row), get: get(row) }, &[]),
            Self::Put(row) => {
                let request =
                    pb::MutateRequest { region: region(row), mutation: put(row, cells), ..Default::default() };
                client.send("Mutate", &request, cells.cells().as_bytes())
            }
            Self::Gets(ref rows) => {
                let request = multi(rows, &mut |row| pb::Action { get: Some(get(row)), ..Default::default() });
                client.send("Multi", &request, &[])
            }
            Self::Puts(ref rows) => {
                let action = &mut |row| pb::Action { mutation: Some(put(row, cells)), ..Default::default() };
                client.send("Multi", &multi(rows, action), cells.cells().as_bytes())
            }
            Self::Scan(row, scanner) => {
                let scan = pb::Scan {
                    start_row: Some(key(row)),
                    max_result_size: Some(SCAN_REPLY_BYTES),
                    read_type: Some(pb::scan::ReadType::Pread.into()),
                    ..Default::default()
                };
                let request = pb::ScanRequest {
                    region: scanner.is_none().then(|| region(row)),
                    scan: scanner.is_none().then_some(scan),
                    scanner_id: scanner.map(|(id, _)| id),
                    next_call_seq: scanner.map(|(_, number)| number),
                    number_of_rows: Some(i32::MAX as u32),
                    client_handles_heartbeats: Some(true),
                    ..Default::default()
                };
                client.send("Scan", &request, &[])
            }
        }
    }

    /// Requires the right rows, each with all its cells. A server's exception comes out as a [`RemoteError`].
    pub fn check(&self, plan: &Plan, Response { message, cells }: Response) -> Result<Progress> {
        let cells = &mut &cells[..];
        let count = |result: Option<pb::Result>| result.map_or(0, |result| result.associated_cell_count() as usize);
        let mut progress = Progress { rows: 1, next: None };
        match *self {
            Self::Get(row) => take_row(row, count(pb::GetResponse::decode(message)?.result), cells)?,
            Self::Put(_) => require(pb::MutateResponse::decode(message)?.processed(), "a put was not processed")?,
            Self::Gets(ref rows) | Self::Puts(ref rows) => {
                let mut unanswered: Vec<_> = rows.iter().copied().map(Some).collect();
                for region in pb::MultiResponse::decode(message)?.region_action_result {
                    raise(region.exception)?;
                    for entry in region.result_or_exception {
                        let row = unanswered.get_mut(entry.index() as usize).and_then(Option::take);
                        let row = row.ok_or("wrong answer: a batch has a result too many")?;
                        raise(entry.exception)?;
                        if matches!(self, Self::Gets(_)) {
                            take_row(row, count(entry.result), cells)?;
                        }
                    }
                }
                require(unanswered.iter().all(Option::is_none), "a batch lacks a result")?;
                progress.rows = rows.len() as u32;
            }
            Self::Scan(first, scanner) => {
                let response = pb::ScanResponse::decode(message)?;
                for (&count, row) in response.cells_per_result.iter().zip(first..) {
                    take_row(row, count as usize, cells)?;
                }
                progress.rows = response.cells_per_result.len() as u32;
                let next = first + progress.rows;
                progress.next = Some(if response.more_results_in_region() {
                    Self::Scan(next, Some(scanner.map_or((response.scanner_id(), 0), |(id, number)| (id, number + 1))))
                } else {
                    // An open scanner may have reached its region's end in the reply before.
                    let was_at_end = scanner.is_some() && progress.rows == 0;
                    let end = locate(plan, first.saturating_sub(was_at_end.into())).1.end;
                    require(next == end, "a scan did not end with its region")?;
                    Self::Scan(next % plan.rows, None)
                });
            }
        }
        require(cells.is_empty(), "cells that belong to no result")?;
        Ok(progress)
    }
}

/// A row's region, and all the rows of that.
fn locate(plan: &Plan, row: u32) -> (&pb::RegionSpecifier, Range<u32>) {
    let after = plan.regions.partition_point(|region| region.first_row <= row);
    let end = plan.regions.get(after).map_or(u32::MAX, |next| next.first_row).min(plan.rows.get());
    let region = &plan.regions[after - 1];
    (&region.specifier, region.first_row..end)
}

fn key(row: u32) -> Bytes {
    Bytes::copy_from_slice(&rows::key(row))
}

fn get(row: u32) -> pb::Get {
    pb::Get { row: key(row), max_versions: Some(1), cache_blocks: Some(true), ..Default::default() }
}

fn put(row: u32, cells: &mut CellBlock) -> pb::MutationProto {
    rows::push(row, LATEST, cells);
    pb::MutationProto {
        row: Some(key(row)),
        mutate_type: Some(pb::mutation_proto::MutationType::Put.into()),
        timestamp: Some(LATEST as u64),
        associated_cell_count: Some(COLUMNS as i32),
        ..Default::default()
    }
}

fn take_row(row: u32, count: usize, cells: &mut &[u8]) -> Result<()> {
    let key = rows::key(row);
    if count == COLUMNS && Cells::split_off(cells, count).is_some_and(|mut cells| cells.all(|cell| cell.row() == key)) {
        return Ok(());
    }
    Err(format!("wrong answer: {count} cells that are not the {COLUMNS} of row {row}").into())
}

fn require(is_right: bool, fault: &str) -> Result<()> {
    if is_right { Ok(()) } else { Err(format!("wrong answer: {fault}").into()) }
}

fn raise(exception: Option<pb::NameBytesPair>) -> Result<()> {
    exception.map_or(Ok(()), |pair| {
        Err(RemoteError { message: String::from_utf8_lossy(pair.value()).into_owned(), class: pair.name }.into())
    })
}
