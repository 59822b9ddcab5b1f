//! The whole engine in a simulated world: one thread, seeded delays and faults, and time that costs nothing.

mod buckets;
mod cluster;
mod compactions;
mod faults;
mod formats;
mod layouts;
mod policies;
mod reads;
mod salvage;
mod simulation;
mod upkeep;
mod writes;

use std::{ops::Bound, time::Duration};

use bytes::Bytes;
use hbase_protos as pb;

use super::*;
use crate::{
    cell::{Cell, CellBlock, CellParts, Escaped, Kind, LATEST, TimeRange},
    env::simulated::run,
    error::Error,
    region::{Applied, Cuts, FamilyQuery, Mutation, MutationKind, Nonce, Output, Pace, Query, Region, Scanner, Write},
    schema::{TableDescriptor, TableName},
    storage::simulated::{Medium, Simulated},
};

fn options() -> NodeOptions {
    let (memory, defaults) = (Memory { total_bytes: 64 << 20 }, TableDefaults::default());
    NodeOptions {
        host_name: "host".into(),
        port: 1,
        info_port: 2,
        cluster: None,
        may_end_cluster: false,
        memory,
        defaults,
        syncs_wal: true,
        wal: None,
        wal_puts_per_second: 80.try_into().unwrap(),
        disk_cache: None,
        external_roots: ExternalRoots { roots: None },
    }
}

async fn start(env: &Env, storage: &Simulated) -> Arc<Node> {
    Node::start(env.clone(), Arc::new(storage.clone()), options()).await.unwrap()
}

impl Node {
    async fn create_table(&self, table: &TableDescriptor, split_keys: Vec<Bytes>) -> Result<()> {
        self.create_table_with(table, split_keys, vec![]).await
    }
}

fn name() -> TableName {
    TableName::parse("t").unwrap()
}

/// Table `t`, with families `f` and `g` that have these settings.
fn table(settings: &[(&'static str, &'static str)]) -> TableDescriptor {
    let pairs = settings.iter().map(|&(key, value)| pb::BytesBytesPair { first: key.into(), second: value.into() });
    let family = |name: &'static str| pb::ColumnFamilySchema {
        name: name.into(),
        attributes: pairs.clone().collect(),
        configuration: vec![],
    };
    let column_families = vec![family("f"), family("g")];
    TableDescriptor::parse(pb::TableSchema {
        table_name: Some(name().to_proto()),
        column_families,
        ..Default::default()
    })
    .unwrap()
}

/// Runs `test` on a new server with one region.
fn with_region(settings: &[(&'static str, &'static str)], test: impl AsyncFnOnce(&Arc<Node>, &Arc<Region>)) {
    run(1, async |env| {
        let node = start(&env, &Simulated::new(Medium::Disk, 1)).await;
        node.create_table(&table(settings), vec![]).await.unwrap();
        test(&node, &node.regions()[0]).await;
    });
}

fn region_of(node: &Node, row: &str) -> Arc<Region> {
    node.regions_of(&name()).into_iter().find(|region| region.info.contains(row.as_bytes())).unwrap()
}

fn mutation(kind: MutationKind, row: &str, cells: &[(&str, Kind, i64, &[u8])]) -> Mutation {
    let mut block = CellBlock::default();
    for &(column, kind, timestamp, value) in cells {
        let (family, qualifier) = column.split_once(':').unwrap();
        block.push_parts(CellParts {
            kind,
            ..CellParts::put(row.as_bytes(), family.as_bytes(), qualifier.as_bytes(), timestamp, value)
        });
    }
    Mutation {
        kind,
        row: row.to_owned().into(),
        cell_block: block.into_bytes().into(),
        timestamp: LATEST,
        durability: None,
        ttl_ms: None,
        time_range: TimeRange::ALL,
        returns_results: true,
        cluster_ids: Bytes::new(),
    }
}

fn put(row: &str, column: &str, timestamp: i64, value: &str) -> Mutation {
    mutation(MutationKind::Put, row, &[(column, Kind::Put, timestamp, value.as_bytes())])
}

fn delete(row: &str, column: &str, kind: Kind, timestamp: i64) -> Mutation {
    mutation(MutationKind::Delete, row, &[(column, kind, timestamp, &[])])
}

fn alone(mutation: Mutation) -> Write {
    Write { mutations: [mutation].into(), ..Write::default() }
}

async fn write_each(region: &Arc<Region>, mutations: impl IntoIterator<Item = Mutation>) {
    for mutation in mutations {
        assert!(region.write(alone(mutation)).await.unwrap().passed);
    }
}

/// Adds 1 to `f:count`, and returns the sum.
async fn increment(region: &Arc<Region>, row: &str, nonce: u64) -> Result<i64> {
    let one = mutation(MutationKind::Increment, row, &[("f:count", Kind::Put, LATEST, &1i64.to_be_bytes())]);
    let Applied { results, .. } = region.write(Write { nonce: Nonce::new(1, nonce), ..alone(one) }).await?;
    Ok(i64::from_be_bytes(results.cells().next().unwrap().value().try_into().unwrap()))
}

fn everything() -> Query {
    Query::range(Bound::Unbounded, Bound::Unbounded, [0, 1].map(|index| FamilyQuery::whole(index, TimeRange::ALL)))
}

fn text(cell: Cell<'_>) -> String {
    format!(
        "{} {}:{}={}",
        Escaped(cell.row()),
        Escaped(cell.family()),
        Escaped(cell.qualifier()),
        Escaped(cell.value())
    )
}

/// One call's worth: at most `pieces` of at most `cells` each.
fn read_on(scanner: &mut Scanner, pieces: usize, cells: usize) -> Result<Vec<String>> {
    let (pace, mut out) = (&mut Pace::patient(), Output::default());
    let mut active = scanner.resume(pace)?;
    for _ in 0..pieces {
        if active.next(&mut out, Cuts { cells, ..Cuts::NONE }, pace)?.cells == 0 {
            break;
        }
    }
    active.pause();
    Ok(out.into_block().cells().map(text).collect())
}

fn scan(region: &Arc<Region>, query: Query) -> Vec<String> {
    read_on(&mut Scanner::open(region.clone(), query).unwrap(), usize::MAX, usize::MAX).unwrap()
}
