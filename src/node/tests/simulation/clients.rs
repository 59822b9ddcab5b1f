//! The clients. Like real ones they keep to the server that they know until it fails them, even if it has a successor.

use std::collections::BTreeMap;

use super::{
    model::{Floors, ROWS},
    *,
};
use crate::{catalog::SnapshotInfo, region::warm_up};

struct Client {
    world: Arc<World>,
    random: fastrand::Rng,
    /// By row.
    servers: BTreeMap<Option<&'static str>, Server>,
}

pub fn start(world: &Arc<World>) {
    let client = || Client {
        world: world.clone(),
        random: fastrand::Rng::with_seed(world.env.random()),
        servers: BTreeMap::new(),
    };
    (0..ROWS.len()).for_each(|row| world.env.spawn(client().write(row)));
    (0..2).for_each(|_| world.env.spawn(client().read()));
    world.env.spawn(client().count());
    world.env.spawn(client().administer());
}

impl Client {
    /// Runs `call` in the row's server, or in the master. A call is given up only for another server, so none can
    /// overtake another in the same.
    async fn call<F>(&mut self, row: Option<&'static str>, call: impl FnOnce(Arc<World>, Arc<Node>) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let world = &self.world;
        world.env.sleep(Duration::from_millis(self.random.u64(..120))).await;
        let server = match self.servers.remove(&row) {
            Some(server) => server,
            None => world.wait_for_route(row, 0).await,
        };
        let (sender, answer) = tokio::sync::oneshot::channel();
        let (call, witness, node) = (call(world.clone(), server.node.clone()), world.clone(), server.node.clone());
        server.process.env.spawn(async move {
            let outcome = call.await;
            witness.judge(&node, &outcome);
            let _ = sender.send(outcome.is_ok());
        });
        let give_up = async {
            world.env.sleep(Duration::from_millis(500)).await;
            world.wait_for_route(row, server.node.boot()).await
        };
        let is_served = tokio::select! {
            biased;
            answer = answer => answer == Ok(true),
            _ = give_up => false,
        };
        if is_served {
            self.servers.insert(row, server);
        } else {
            world.env.sleep(Duration::from_millis(200)).await;
        }
    }

    async fn write(mut self, row: usize) {
        loop {
            let (is_delete, width) = (self.random.u8(..5) == 0, self.random.usize(10..400));
            self.call(Some(ROWS[row]), |world, node| write(world, node, row, is_delete, width)).await;
        }
    }

    async fn read(mut self) {
        loop {
            let (row, is_scan) = (self.random.usize(..ROWS.len()), self.random.u8(..4) == 0);
            self.call(Some(ROWS[row]), async move |world, node| {
                if is_scan { scan(&world, &node, row).await } else { get(&world, &node, row).await }
            })
            .await;
        }
    }

    async fn count(mut self) {
        loop {
            self.call(Some("counter"), count).await;
        }
    }

    async fn administer(mut self) {
        loop {
            let (choice, row) = (self.random.u8(..12), ["a", "y"][self.random.usize(..2)]);
            self.call(
                (choice < 4).then_some(row).filter(|_| self.world.route(Some(row)).is_some()),
                async move |_, node| {
                    if node.catalog.state().tables.is_empty() {
                        return node.create_table(&table(&[("BLOCKSIZE", "256")]), vec!["m".into()]).await;
                    }
                    let names: Vec<_> = node.servable_regions_of(&name()).iter().map(|it| it.name().clone()).collect();
                    let snapshot = SnapshotInfo { name: "s".into(), table: "t".into(), kind: 1, ..Default::default() };
                    match choice {
                        0 | 1 => node.request_compaction(&locate(&node, row)?, None, true),
                        2 | 3 => node.flush_region(&locate(&node, row)?).await.map(drop),
                        4 | 5 if names.len() == 1 => node.split_region(&names[0], Some("m".into())).await,
                        4 => node.merge_regions(&names, false).await,
                        5 | 6 => node.checkpoint_now().await,
                        7 if node.catalog.state().snapshots.is_empty() => node.take_snapshot(snapshot).await,
                        7 => node.delete_snapshot("s").await,
                        8 => {
                            node.modify_table(&name(), |old| TableDescriptor::parse(old.schema().clone()), |_| vec![])
                                .await
                        }
                        _ => node.move_region(&names[usize::from(choice) % names.len()], None).await,
                    }
                },
            )
            .await;
        }
    }
}

/// As a call finds its region, lease and all.
fn locate(node: &Node, row: &str) -> Result<Arc<Region>> {
    let region = node.regions_of(&name()).into_iter().find(|region| region.info.contains(row.as_bytes()));
    node.region(region.ok_or_else(|| Error::NotServingRegion(row.into()))?.info.name())
}

pub fn write(
    world: Arc<World>,
    node: Arc<Node>,
    row: usize,
    is_delete: bool,
    width: usize,
) -> impl Future<Output = Result<()>> + use<> {
    let number = world.model.lock().send(row, is_delete);
    async move {
        let value = format!("{number:0width$}");
        let (kind, cells) = match is_delete {
            true => (MutationKind::Delete, ["f:", "g:"].map(|family| (family, Kind::DeleteFamily, LATEST, &[][..]))),
            false => (MutationKind::Put, ["f:q", "g:q"].map(|column| (column, Kind::Put, LATEST, value.as_bytes()))),
        };
        locate(&node, ROWS[row])?.write(alone(mutation(kind, ROWS[row], &cells))).await?;
        world.model.lock().acknowledge(row, number);
        Ok(())
    }
}

pub fn count(world: Arc<World>, node: Arc<Node>) -> impl Future<Output = Result<()>> + use<> {
    let next = world.model.lock().count + 1;
    async move {
        let sum = increment(&locate(&node, "counter")?, "counter", next as u64).await?;
        world.require(if sum == next { Ok(()) } else { Err(format!("increment {next} gave {sum}")) });
        let count = &mut world.model.lock().count;
        *count = next.max(*count);
        Ok(())
    }
}

pub async fn get(world: &World, node: &Node, row: usize) -> Result<()> {
    let (floors, region) = (world.model.lock().floors(), locate(node, ROWS[row])?);
    let query = move || Query::row(Bytes::from(ROWS[row]), everything().families);
    let probes = region.probes(&query());
    warm_up(node.env(), probes).await;
    let read = move || {
        let mut out = Output::default();
        region.get(query(), &mut out, &mut Pace::patient()).map(|_| out.into_block().cells().map(text).collect())
    };
    let cells: Vec<String> = node.env().read(read).await?;
    observe(world, row, floors, &cells);
    Ok(())
}

/// A cell in each call, so that flushes and compactions come between.
async fn scan(world: &World, node: &Node, row: usize) -> Result<()> {
    let (floors, region) = (world.model.lock().floors(), locate(node, ROWS[row])?);
    let (mut scanner, mut cells) = (Scanner::open(region.clone(), everything())?, Vec::new());
    loop {
        let more;
        (more, scanner) = node.env().scan(move || (read_on(&mut scanner, 1, 1), scanner)).await;
        let Some(cell) = more?.pop() else { break };
        cells.push(cell);
        node.env().sleep(Duration::from_millis(10)).await;
    }
    for row in (0..ROWS.len()).filter(|row| region.info.contains(ROWS[*row].as_bytes())) {
        observe(world, row, floors, &cells);
    }
    Ok(())
}

fn observe(world: &World, row: usize, floors: Floors, cells: &[String]) {
    let values = cells.iter().filter_map(|cell| cell.strip_prefix(ROWS[row])?.strip_prefix(' ')?.split_once('='));
    let found: Vec<u32> = values.map(|(_, value)| value.parse().unwrap()).collect();
    let verdict = world.model.lock().observe(row, floors, &found);
    world.require(verdict);
}
