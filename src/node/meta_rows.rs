//! The cells of `hbase:meta`. A large cluster has too many to build at each change, so a move or a split only amends.

use std::collections::BTreeMap;

use bytes::Bytes;
use hbase_protos as pb;
use prost::Message;

use crate::{
    catalog::{Member, State},
    cell::{CellBlock, CellParts, Kind},
    log::Position,
    schema::{RegionInfo, TableName},
};

/// What meta holds.
#[derive(Default)]
pub struct MetaRows {
    tables: BTreeMap<TableName, ShownTable>,
    /// How many more rows may be superseded before all are built anew.
    slack: usize,
}

pub enum Update {
    Whole(CellBlock),
    Changes(CellBlock),
}

#[derive(Default)]
struct ShownTable {
    is_enabled: Option<bool>,
    replicas: u32,
    /// By id, each with its name.
    regions: BTreeMap<u64, (Bytes, Whereabouts)>,
}

#[derive(Clone, Copy, PartialEq)]
struct Whereabouts {
    /// HBase's name for it.
    state: &'static str,
    /// Of the server that is named.
    boot: Option<u64>,
}

impl MetaRows {
    /// `unlisted` are the regions of the other system tables, which the catalog does not list.
    pub fn update(&mut self, state: &State, position: Position, unlisted: &[&RegionInfo]) -> Update {
        // A marker on a table's row, or on a replica's column, would hide it when it came back.
        let is_kept = |(name, shown): (&TableName, &ShownTable)| {
            unlisted.iter().any(|region| region.table == *name)
                || state.tables.get(name).is_some_and(|it| it.descriptor.replicas == shown.replicas)
        };
        let is_whole = self.slack == 0 || !self.tables.iter().all(is_kept);
        if is_whole {
            self.tables.clear();
        }
        let mut writer = Writer { state, position, cells: CellBlock::default(), superseded: 0 };
        let master = state.master().map(|master| master.boot);
        for region in unlisted {
            let only = [(*region, Whereabouts { state: "OPEN", boot: master })].into_iter();
            writer.show(self.shown(&region.table), &region.table, true, 1, only);
        }
        for (name, table) in &state.tables {
            let regions = table.regions.values().map(|region| {
                let whereabouts = match state.owner_of(region) {
                    // As in HBase it still names a server, from which a client learns that it is closed.
                    _ if !table.is_enabled || region.is_unassigned => Whereabouts { state: "CLOSED", boot: master },
                    Some(owner) => Whereabouts { state: "OPEN", boot: Some(owner.boot) },
                    None => Whereabouts { state: "OFFLINE", boot: None },
                };
                (&region.info, whereabouts)
            });
            writer.show(self.shown(name), name, table.is_enabled, table.descriptor.replicas, regions);
        }
        let slack = if is_whole {
            self.tables.values().map(|table| table.regions.len()).sum::<usize>() / 2
        } else {
            self.slack
        };
        self.slack = slack.saturating_sub(writer.superseded);
        if is_whole { Update::Whole(writer.cells) } else { Update::Changes(writer.cells) }
    }

    fn shown(&mut self, table: &TableName) -> &mut ShownTable {
        self.tables.entry(table.clone()).or_default()
    }
}

struct Writer<'a> {
    state: &'a State,
    position: Position,
    cells: CellBlock,
    superseded: usize,
}

impl Writer<'_> {
    /// Writes what differs from `shown`.
    fn show<'a>(
        &mut self,
        shown: &mut ShownTable,
        name: &TableName,
        is_enabled: bool,
        replicas: u32,
        regions: impl Iterator<Item = (&'a RegionInfo, Whereabouts)>,
    ) {
        if shown.is_enabled.replace(is_enabled) != Some(is_enabled) {
            let state = if is_enabled { pb::table_state::State::Enabled } else { pb::table_state::State::Disabled };
            let state = pb::TableState { state: state.into() }.encode_to_vec();
            // Clients ask for this cell with a time range that ends at their own clock, and take a miss for no table.
            self.cells.push_parts(CellParts::put(name.as_str().as_bytes(), b"table", b"state", 0, &state));
        }
        let mut old = std::mem::take(&mut shown.regions);
        let show = |(region, whereabouts): (&RegionInfo, _)| {
            let before = old.remove(&region.id).map(|(_, before)| before);
            if before != Some(whereabouts) {
                self.superseded += usize::from(before.is_some());
                self.push_region(region, replicas, whereabouts);
            }
            (region.id, (region.name().clone(), whereabouts))
        };
        (shown.regions, shown.replicas) = (regions.map(show).collect(), replicas);
        self.superseded += old.len();
        for (id, (row, _)) in old {
            let put = CellParts::put(&row, b"info", b"", id.cast_signed(), b"");
            self.cells.push_parts(CellParts { kind: Kind::DeleteFamily, ..put });
        }
    }

    fn push_region(&mut self, region: &RegionInfo, replicas: u32, Whereabouts { state, boot }: Whereabouts) {
        let mut push = |qualifier: &[u8], value: &[u8]| {
            self.cells.push_parts(CellParts::put(region.name(), b"info", qualifier, region.id.cast_signed(), value));
        };
        push(b"regioninfo", &[b"PBUF", &region.to_proto().encode_to_vec()[..]].concat());
        // Clients read an empty value as no server.
        let server = boot.and_then(|boot| self.state.members.get(&boot));
        let of_server = |value: fn(&Member) -> Vec<u8>| server.map(value).unwrap_or_default();
        for (qualifier, value) in [
            // A client keeps the location with the greatest of these.
            ("seqnumDuringOpen", self.position.0.to_be_bytes().into()),
            ("server", of_server(|server| server.address().into())),
            ("serverstartcode", of_server(|server| server.name.start_code().to_be_bytes().into())),
            ("sn", of_server(|server| server.server_name().into())),
            ("state", state.into()),
        ] {
            push(qualifier.as_bytes(), &value);
            (1..replicas).for_each(|replica| push(format!("{qualifier}_{replica:04X}").as_bytes(), &value));
        }
    }
}
