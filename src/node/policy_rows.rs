//! The cells of `hbase:acl` and `hbase:quota`. Clients list quotas by scanning the second.

use hbase_protos as pb;
use prost::Message;

use crate::{
    catalog::{EXCEED_ROW, Rights, State, Subject, Usage},
    cell::{CellBlock, CellParts},
    schema::TableName,
};

pub fn acl_cells(rights: &Rights) -> CellBlock {
    let mut cells = CellBlock::default();
    for right in rights.all() {
        let (row, value) = (right.place.scope.row(), right.actions.codes());
        cells.push_parts(CellParts::put(row.as_bytes(), b"l", &right.column(), 0, value.as_bytes()));
    }
    cells
}

pub fn quota_cells(state: &State) -> CellBlock {
    let mut cells = CellBlock::default();
    let mut push = |row: &str, family: &[u8], qualifier: &str, value: &[u8]| {
        cells.push_parts(CellParts::put(row.as_bytes(), family, qualifier.as_bytes(), 0, value));
    };
    for (subject, settings) in &state.quotas.settings {
        let (row, column) = subject.to_cell();
        push(&row, b"q", &column, &[b"PBUF", &settings.encode_to_vec()[..]].concat());
    }
    if state.quotas.switches.may_exceed {
        push(EXCEED_ROW, b"q", "s", &[0xFF]);
    }
    let (usage, row) = (Usage::of(state), |table: TableName| Subject::Table(table).to_cell().0);
    for (table, level) in usage.tables {
        push(&row(table), b"u", "p", &level.to_proto().encode_to_vec());
    }
    for (table, snapshot, bytes) in usage.snapshots {
        let size = pb::SpaceQuotaSnapshot { quota_usage: Some(bytes), ..Default::default() };
        push(&row(table), b"u", &format!("ss{snapshot}"), &size.encode_to_vec());
    }
    cells
}
