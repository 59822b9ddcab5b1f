//! Several nodes, on a network that never fails. The simulation has the faults.

use async_trait::async_trait;
use parking_lot::Mutex;
use prost::Message;

use super::{formats::fixture, layouts::scan_table, *};
use crate::{
    catalog::{Compaction, Flush, encode_all},
    cluster::{Network, simulated::SimulatedEtcd},
    env::simulated::Process,
    node::protocol::{Answer, Ask, Commit, Request},
    region::{Compacted, Flushed},
};

#[derive(Default)]
pub struct Nodes(Mutex<Vec<(Process, Arc<Node>)>>);

#[async_trait]
impl Network for Nodes {
    async fn call(&self, address: &str, _method: &str, request: Bytes) -> Result<Bytes> {
        let is_there = |(process, node): &&(Process, Arc<Node>)| process.is_alive() && node.member.address() == address;
        let node = self.0.lock().iter().find(is_there).map(|(_, node)| node.clone());
        node.ok_or_else(|| Error::storage("call", address, "refused"))?.serve_node(request).await
    }
}

impl Nodes {
    /// The first is the master.
    pub async fn start<const N: usize>(
        env: &Env,
        data: &Simulated,
        options: NodeOptions,
    ) -> (Arc<Self>, [Arc<Node>; N]) {
        let (etcd, nodes) = (SimulatedEtcd::start(env), Arc::new(Self::default()));
        for port in 1..=N as u16 {
            let process = Process::new(env.random(), env.now());
            let (coordinator, lease_term) = (etcd.link(&process.env, || false), Duration::from_secs(2));
            let cluster = Some(ClusterOptions { coordinator, network: nodes.clone(), lease_term, former_epoch: None });
            let options = NodeOptions { port, cluster, ..options.clone() };
            let node = Node::start(process.env.clone(), Arc::new(data.clone()), options).await.unwrap();
            nodes.0.lock().push((process, node));
        }
        let started = std::array::from_fn(|index| nodes.0.lock()[index].1.clone());
        (nodes, started)
    }

    fn kill(&self, index: usize) {
        self.0.lock()[index].0.kill();
    }
}

async fn wait_until(env: &Env, holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            env.sleep(Duration::from_millis(1)).await;
        }
    };
    env.timeout(Duration::from_secs(60), wait).await.expect("it never came about");
}

#[test]
fn a_region_that_passes_to_an_elder_replays_its_wals_in_the_order_of_their_burial() {
    let play = |seed| {
        run(seed, async |env| {
            let data = Simulated::new(Medium::Bucket, seed);
            let (nodes, [master, idle, youngest]) = Nodes::start(&env, &data, options()).await;
            master.create_table(&table(&[]), vec![]).await.unwrap();
            master.decommission(std::slice::from_ref(&idle.member.name), true).await.unwrap();
            let region = master.servable_regions_of(&name()).remove(0);
            master.move_region(region.name(), Some(&youngest.member.name)).await.unwrap();
            write_each(&region_of(&youngest, "a"), [put("a", "f:q", 1, "flushed")]).await;
            master.flush_table(&name(), &[]).await.unwrap();
            write_each(&region_of(&youngest, "b"), [put("b", "f:q", 1, "youngest's")]).await;
            master.checkpoint_now().await.unwrap();
            nodes.kill(2);
            wait_until(&env, || !master.regions().is_empty()).await;
            write_each(&region_of(&master, "c"), [put("c", "f:q", 1, "master's")]).await;
            (0..2).for_each(|index| nodes.kill(index));
            let needs_both = master.catalog.state().region(&region).unwrap().flushed.files.len() == 1;
            assert_holds_three_rows(&env, &data).await;
            needs_both
        })
    };
    assert!((0..8).filter(|seed| play(*seed)).count() > 0);
}

pub async fn assert_holds_three_rows(env: &Env, data: &Simulated) {
    let refusal = Node::start(env.clone(), Arc::new(data.clone()), options()).await.err().unwrap().to_string();
    assert!(refusal.contains("--leave-cluster"), "{refusal}");
    let options = NodeOptions { may_end_cluster: true, ..options() };
    let alone = Node::start(env.clone(), Arc::new(data.clone()), options).await.unwrap();
    assert_eq!(scan_table(&alone, &name()), ["a f:q=flushed", "b f:q=youngest's", "c f:q=master's"]);
}

#[test]
fn a_cluster_replays_the_wals_of_lone_servers_in_the_order_of_their_boots() {
    for seed in 0..16 {
        run(seed, async |env| {
            let [data, wal] = ["data", "wal"].map(|part| fixture(&format!("format-1-buckets/{part}"), Medium::Bucket));
            let (_, [node]) = Nodes::start(&env, &data, NodeOptions { wal: Some(Arc::new(wal)), ..options() }).await;
            wait_until(&env, || node.regions().len() == node.servable_regions_of(&name()).len()).await;
            assert_eq!(scan_table(&node, &name()), ["a f:q=flushed", "b f:q=first", "c f:q=second"]);
        });
    }
}

#[test]
fn the_master_takes_a_commit_once_and_only_if_it_fits() {
    run(1, async |env| {
        let (_, [master, other]) = Nodes::start(&env, &Simulated::new(Medium::Bucket, 1), options()).await;
        master.create_table(&table(&[]), vec!["m".into()]).await.unwrap();
        let [own, foreign] = [&other, &master].map(|node| node.regions()[0].info.id);
        let lease = other.member.seat.unwrap().lease;
        let is_refused = async |lease, serial, edits| {
            let request =
                Request { boot: other.boot(), lease, position: 0, ask: Some(Ask::Commit(Commit { serial, edits })) };
            Answer::decode(master.serve_node(request.encode_to_vec().into()).await.unwrap()).unwrap().refusal.is_some()
        };
        let flush = |region| Change::Flush(Flush { table: "t".into(), region, flushed: Flushed::default() });
        let compacted = Compacted { inputs: vec![Default::default()], ..Default::default() };
        let position = master.catalog.position();
        for changes in [
            vec![flush(foreign)],
            vec![flush(7)],
            vec![flush(own), flush(own)],
            vec![Change::Compaction(Compaction { table: "t".into(), region: own, compacted })],
            vec![Change::DropTable("t".into())],
        ] {
            assert!(is_refused(lease, 99, encode_all(&changes)).await, "{changes:?}");
        }
        assert!(
            is_refused(lease, 99, "\x7f".into()).await && is_refused(lease + 1, 99, encode_all(&[flush(own)])).await
        );
        assert!(master.serve_node("\x7f".into()).await.is_err());
        for _ in 0..2 {
            assert!(!is_refused(lease, 99, encode_all(&[flush(own)])).await);
            assert_eq!(master.catalog.position(), position.next());
        }
    });
}

#[test]
fn meta_shows_the_same_whether_it_is_amended_or_built_anew() {
    run(1, async |env| {
        let (nodes, [master, _, _]) = Nodes::start(&env, &Simulated::new(Medium::Bucket, 1), options()).await;
        let keys = (0..60).map(|key| Bytes::from(format!("{key:02}"))).collect();
        master.create_table(&table(&[]), keys).await.unwrap();
        let meta = || {
            let families = [0, 2].map(|index| FamilyQuery::whole(index, TimeRange::ALL));
            let query = Query::range(Bound::Unbounded, Bound::Unbounded, families);
            let mut cells = scan(&master.region(b"1588230740").unwrap(), query);
            cells.retain(|cell| !cell.contains("seqnumDuringOpen"));
            cells
        };
        let region = |index: usize| master.servable_regions_of(&name())[index].name().clone();
        for step in 0..6 {
            let before = meta();
            match step {
                0 => master.move_region(&region(1), None).await.unwrap(),
                1 => master.split_region(&region(0), Some("0".into())).await.unwrap(),
                2 => master.merge_regions(&[region(5), region(6)], false).await.unwrap(),
                3 => master.unassign_region(&region(9)).await.unwrap(),
                4 => {
                    nodes.kill(2);
                    wait_until(&env, || master.catalog.state().members.len() == 2).await;
                }
                _ => master.disable_table(&name()).await.unwrap(),
            }
            let amended = meta();
            master.system.forget();
            assert!(amended != before && amended == meta(), "step {step}");
        }
    });
}
