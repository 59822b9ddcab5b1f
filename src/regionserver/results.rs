//! Puts cells into replies: in the cell block, or inside the message for a client that has no codec.

use bytes::Bytes;
use hbase_protos as pb;
use prost::Message;

use crate::{
    cell::{Cell, CellBlock, Cells},
    region::Output,
    rpc::{Codec, Peer, Reply},
};

/// For usual rows, so that a block is seldom copied as it grows.
pub fn room_for_rows(rows: usize) -> usize {
    rows.min(128) * 2048
}

pub fn new_output(peer: &Peer, capacity_bytes: usize) -> Output {
    Output::new(peer.codec == Some(Codec::KeyValueWithTags), capacity_bytes)
}

/// A result whose cells are the next `count` of the reply's block.
pub fn in_block(count: usize) -> pb::Result {
    pb::Result { associated_cell_count: Some(count as i32), stale: Some(false), ..Default::default() }
}

/// Adds the results of a write to the reply's block.
pub fn push_result(cells: &CellBlock, out: &mut Output) -> pb::Result {
    in_block(cells.cells().map(|cell| out.push(cell)).count())
}

/// A result that holds its cells itself.
pub fn inline(cells: CellBlock) -> pb::Result {
    let mut result = in_block(cells.cells().count());
    move_inline(cells, [&mut result]);
    result
}

/// Moves the cells of `block` into the results that count them, in order. Tags are not sent this way.
pub fn move_inline<'a>(block: CellBlock, results: impl IntoIterator<Item = &'a mut pb::Result>) {
    let block = Bytes::from(block.into_bytes());
    let inline = |cell: Cell<'_>| pb::Cell {
        row: Some(block.slice_ref(cell.row())),
        family: Some(block.slice_ref(cell.family())),
        qualifier: Some(block.slice_ref(cell.qualifier())),
        timestamp: Some(cell.timestamp().cast_unsigned()),
        cell_type: Some(cell.kind() as i32),
        value: Some(block.slice_ref(cell.value())),
        tags: None,
    };
    let mut cells = Cells::checked_before(&block);
    for result in results {
        let count = result.associated_cell_count.take().unwrap_or(0) as usize;
        result.cell.extend(cells.by_ref().take(count).map(inline));
    }
}

/// `results` picks those of the response that count cells of `out`, in order.
pub fn reply<M: Message>(
    mut response: M,
    out: Output,
    uses_block: bool,
    results: impl FnOnce(&mut M) -> Vec<&mut pb::Result>,
) -> Reply {
    if uses_block {
        return Reply { cells: out.into_block().into_bytes(), ..Reply::new(&response) };
    }
    move_inline(out.into_block(), results(&mut response));
    Reply::new(&response)
}

pub fn query_metrics(scanned_bytes: u64) -> pb::QueryMetrics {
    pb::QueryMetrics { block_bytes_scanned: Some(scanned_bytes) }
}
