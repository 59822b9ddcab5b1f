use std::{sync::Arc, time::Duration};

use bytes::BufMut;
use hbase_protos as pb;
use prost::Message;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    time::Instant,
};

use super::{
    jute::{Code, Reader, Writer},
    *,
};

const NOW_MS: i64 = 1_700_000_000_000;
const STAT_LEN: usize = 68;

fn server_name() -> pb::ServerName {
    pb::ServerName { host_name: "host".into(), port: Some(16000), start_code: Some(7) }
}

fn tree(tables: &[(&str, bool)]) -> Arc<Tree> {
    let tables = tables.iter().map(|&(name, enabled)| (name.into(), enabled)).collect();
    let (parent, cluster_id) = ("/hbase".into(), "id".into());
    Arc::new(Tree::new(&Cluster {
        parent,
        cluster_id,
        master: Some((server_name(), 16010)),
        servers: vec![(server_name(), false)],
        tables,
    }))
}

/// Also the layout of a frame.
fn buffer(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut out = Vec::new();
    out.put_buffer(bytes);
    out
}

fn list(items: &[&str]) -> Vec<u8> {
    (items.len() as i32).to_be_bytes().into_iter().chain(items.iter().flat_map(buffer)).collect()
}

fn connect(last_zxid: i64, timeout_ms: i32, session: i64, read_only: &[u8]) -> Vec<u8> {
    let fields = [&[0; 4][..], &last_zxid.to_be_bytes(), &timeout_ms.to_be_bytes(), &session.to_be_bytes()];
    buffer([&fields.concat(), &buffer([0; 16]), read_only].concat())
}

fn request(op: i32, body: &[u8]) -> Vec<u8> {
    buffer([&5_i32.to_be_bytes(), &op.to_be_bytes(), body].concat())
}

fn path(path: &str, watch: bool) -> Vec<u8> {
    [buffer(path), vec![u8::from(watch)]].concat()
}

struct Client {
    history: History,
    session: Session,
    /// Each as its type and path.
    notifications: Vec<String>,
    zxid: i64,
}

impl Client {
    fn unconnected(tables: &[(&str, bool)]) -> Self {
        let mut history = History::new(NOW_MS);
        let session = Session::new(99, history.view(&tree(tables), NOW_MS), Default::default());
        Self { history, session, notifications: Vec::new(), zxid: 0 }
    }

    fn new(tables: &[(&str, bool)]) -> Self {
        let mut client = Self::unconnected(tables);
        client.send(&connect(0, 90_000, 0, b"\0"));
        client
    }

    fn send(&mut self, bytes: &[u8]) -> (Vec<u8>, Step) {
        self.session.space().put_slice(bytes);
        let mut out = Vec::new();
        let last = std::iter::repeat_with(|| self.session.step(&mut out)).find(|&step| step != Step::Answered);
        (out, last.unwrap())
    }

    fn call(&mut self, op: i32, body: &[u8]) -> Result<Vec<u8>, i32> {
        let (out, _) = self.send(&request(op, body));
        self.receive(&out).unwrap()
    }

    fn receive(&mut self, out: &[u8]) -> Option<Result<Vec<u8>, i32>> {
        let mut frames = Reader(out);
        while let Ok(mut frame) = frames.buffer().map(Reader) {
            let (xid, zxid, error) = (frame.i32().unwrap(), frame.i64().unwrap(), frame.i32().unwrap());
            if xid != -1 {
                assert_eq!((xid, frames.0.len()), (5, 0));
                self.zxid = zxid;
                return Some(if error == 0 { Ok(frame.0.to_vec()) } else { Err(error) });
            }
            let change = ["", "created", "deleted", "data", "children"][frame.i32().unwrap() as usize];
            assert_eq!(frame.i32(), Ok(3));
            self.notifications.push(format!("{change} {}", frame.string().unwrap()));
        }
        None
    }

    /// Changes the tree, and returns the notifications since the last change.
    fn change(&mut self, tables: &[(&str, bool)]) -> Vec<String> {
        let mut out = Vec::new();
        self.session.observe(self.history.view(&tree(tables), NOW_MS), &mut out);
        assert_eq!(self.receive(&out), None);
        std::mem::take(&mut self.notifications)
    }

    fn message<M: Message + Default>(&mut self, node: &str) -> M {
        let reply = self.call(4, &path(node, false)).unwrap();
        let data = Reader(&reply).buffer().unwrap();
        assert_eq!(reply.len(), 4 + data.len() + STAT_LEN);
        M::decode(data.strip_prefix(b"\xFF\0\0\0\x07grampusPBUF").unwrap()).unwrap()
    }
}

#[test]
fn any_client_is_connected_wherever_its_bytes_are_cut() {
    for (last_zxid, asked_ms, given_ms, session, given_session, read_only) in
        [(0, 90_000, 40_000_i32, 0, 99_i64, &b"\0"[..]), (i64::MAX, 1, 4_000, 1234, 1234, b"")]
    {
        let bytes = [connect(last_zxid, asked_ms, session, read_only), request(11, b"")].concat();
        let fields = [&[0; 4][..], &given_ms.to_be_bytes(), &given_session.to_be_bytes(), &buffer([0; 16]), read_only];
        let pong = [&5_i32.to_be_bytes()[..], &((NOW_MS << 20) + 1).to_be_bytes(), &[0; 4]];
        for cut in 0..=bytes.len() {
            let mut client = Client::unconnected(&[]);
            let out = [client.send(&bytes[..cut]).0, client.send(&bytes[cut..]).0].concat();
            assert_eq!(out, [buffer(fields.concat()), buffer(pong.concat())].concat(), "cut at {cut}");
            assert_eq!(client.session.timeout(), Duration::from_millis(given_ms as u64));
        }
    }
}

#[test]
fn the_znodes_describe_the_cluster() {
    let mut client = Client::new(&[("t", true), ("ns:off", false)]);
    let names = ["backup-masters", "hbaseid", "master", "meta-region-server", "rs", "table"];
    assert_eq!(client.call(8, &path("/", false)), Ok(list(&["hbase"])));
    assert_eq!(client.call(8, &path("/hbase", false)), Ok(list(&names)));
    assert_eq!(client.call(8, &path("/hbase/rs", false)), Ok(list(&["host,16000,7"])));
    assert_eq!(client.call(12, &path("/hbase/backup-masters", false)).unwrap().len(), 4 + STAT_LEN);
    assert_eq!(client.call(3, &path("/hbase/replication", false)), Err(Code::NoNode as i32));
    assert_eq!(client.call(104, &buffer("/hbase")), Ok(9_i32.to_be_bytes().into()));

    assert_eq!(client.message::<pb::ClusterId>("/hbase/hbaseid").cluster_id, "id");
    let master = pb::Master { master: server_name(), rpc_version: Some(0), info_port: Some(16010) };
    assert_eq!(client.message::<pb::Master>("/hbase/master"), master);
    let meta: pb::MetaRegionServer = client.message("/hbase/meta-region-server");
    assert_eq!((meta.state(), meta.server), (pb::region_state::State::Open, server_name()));
    let states =
        ["t", "ns:off"].map(|table| client.message::<pb::DeprecatedTableState>(&format!("/hbase/table/{table}")));
    assert_eq!(states.map(|table| table.state), [0, 1]);
}

#[test]
fn a_parent_may_be_nested_or_the_root() {
    for (parent, node) in [("/a/b/", "/a/b/master"), ("/", "/master")] {
        let (parent, cluster_id) = (parent.into(), String::new());
        let tree = Tree::new(&Cluster {
            parent,
            cluster_id,
            master: Some((server_name(), 0)),
            servers: Vec::new(),
            tables: Vec::new(),
        });
        assert!(watches::lineage(node).all(|path| tree.nodes.contains_key(path)), "{:?}", tree.nodes.keys());
    }
}

#[test]
fn a_stat_counts_changes_to_its_own_node() {
    let mut client = Client::new(&[("t", true)]);
    client.change(&[("t", false)]);
    client.change(&[("t", false), ("u", true)]);
    let mut versions = |node| {
        let stat = client.call(3, &path(node, false)).unwrap();
        let mut stat = Reader(&stat);
        let zxids = [(); 4].map(|()| stat.i64().unwrap() - (NOW_MS << 20));
        (zxids[0], zxids[1], stat.i32().unwrap(), stat.i32().unwrap())
    };
    assert_eq!(
        ["/hbase/table/t", "/hbase/table/u", "/hbase/table"].map(&mut versions),
        [(1, 2, 1, 0), (3, 3, 0, 0), (1, 1, 0, 1)]
    );
}

#[test]
fn a_watch_fires_once_and_only_for_its_kind_of_change() {
    let mut client = Client::new(&[("t", true), ("gone", true)]);
    for (op, node) in
        [(4, "/t"), (8, "/t"), (3, "/new"), (4, "/unwatched"), (4, "/gone"), (8, "/gone"), (12, ""), (3, "")]
    {
        let _ = client.call(op, &path(&format!("/hbase/table{node}"), true));
    }
    assert_eq!(
        client.change(&[("t", false), ("new", true), ("unwatched", true)]),
        ["deleted /hbase/table/gone", "children /hbase/table", "created /hbase/table/new", "data /hbase/table/t"]
    );
    assert!(client.change(&[("t", true)]).is_empty());
    assert_eq!(client.change(&[]), ["deleted /hbase/table/t"]);
}

#[test]
fn a_persistent_watch_fires_until_it_is_removed() {
    let mut client = Client::new(&[]);
    let with = |node, number: i32| [buffer(node), number.to_be_bytes().into()].concat();
    assert_eq!(client.call(106, &with("/hbase", 1)), Ok(vec![0; 4]));
    assert_eq!(client.change(&[("t", true)]), ["created /hbase/table/t"]);
    assert_eq!(client.change(&[("t", false)]), ["data /hbase/table/t"]);
    assert_eq!(client.call(18, &with("/hbase", 3)), Ok(vec![]));
    assert_eq!(client.call(17, &with("/hbase", 3)), Err(Code::NoWatcher as i32));
    client.call(106, &with("/hbase/table", 0)).unwrap();
    assert_eq!(client.change(&[]), ["children /hbase/table"]);
}

#[test]
fn a_reconnecting_client_hears_what_it_missed() {
    let mut client = Client::new(&[("same", true), ("changed", true), ("gone", true)]);
    client.call(11, b"").unwrap();
    let seen = client.zxid;
    let now = [("same", true), ("changed", false), ("new", true)];
    client.change(&now);
    let data = list(&["/hbase/table/same", "/hbase/table/changed", "/hbase/table/gone"]);
    let lists =
        [data, list(&["/hbase/table/new", "/hbase/table/later"]), list(&["/hbase/table", "/hbase/rs"])].concat();
    client.call(101, &[&seen.to_be_bytes()[..], &lists].concat()).unwrap();
    assert_eq!(
        client.change(&now),
        ["data /hbase/table/changed", "deleted /hbase/table/gone", "created /hbase/table/new", "children /hbase/table"]
    );
    assert_eq!(client.change(&[("later", true)]), ["deleted /hbase/table/same", "created /hbase/table/later"]);

    for from_another_life in [1, i64::MAX] {
        let body = [from_another_life.to_be_bytes().into(), list(&["/hbase/master"]), list(&[]), list(&[])].concat();
        client.call(101, &body).unwrap();
        assert_eq!(client.change(&[]), ["data /hbase/master"]);
    }
}

#[test]
fn a_multi_read_answers_each_part() {
    let header = |op: i32, done: u8, error: i32| [&op.to_be_bytes()[..], &[done], &error.to_be_bytes()].concat();
    let parts = [header(8, 0, -1), path("/", false), header(4, 0, -1), path("/none", false), header(-1, 1, -1)];
    let no_node = (-101_i32).to_be_bytes().into();
    let answers = [header(8, 0, 0), list(&["hbase"]), header(-1, 0, -101), no_node, header(-1, 1, -1)];
    assert_eq!(Client::new(&[]).call(22, &parts.concat()), Ok(answers.concat()));
}

#[test]
fn what_cannot_be_done_gets_an_error_and_the_session_goes_on() {
    let mut client = Client::new(&[]);
    for (op, code) in
        [(1, Code::NoAuth), (5, Code::NoAuth), (14, Code::NoAuth), (999, Code::Unimplemented), (4, Code::Marshalling)]
    {
        assert_eq!(client.call(op, b"\x7F\xFF\xFF\xFF"), Err(code as i32), "op {op}");
    }
    let long = |number| path(&format!("/{number:>50000}"), true);
    let outcomes: Vec<_> = (0..21).map(|number| client.call(3, &long(number)).unwrap_err()).collect();
    assert_eq!(outcomes, [[Code::NoNode as i32; 20].as_slice(), &[Code::BadArguments as i32]].concat());
    assert_eq!(client.send(&request(-11, b"")).1, Step::Close);
}

#[test]
fn a_word_or_an_oversized_frame_ends_the_connection() {
    assert_eq!(Client::unconnected(&[]).send(b"ruok\n"), (b"imok".into(), Step::Close));
    assert!(Client::unconnected(&[]).send(b"stat").0.starts_with(b"Zookeeper version: 3."));
    assert_eq!(Client::unconnected(&[]).send(b"GET "), (vec![], Step::Close));
    assert_eq!(Client::new(&[]).send(b"\x00\x04\x00\x01"), (vec![], Step::Close));
}

#[tokio::test]
async fn over_a_socket_changes_show_at_once_and_a_silent_session_ends() {
    async fn exchange(stream: &mut TcpStream, bytes: &[u8]) -> Vec<u8> {
        stream.write_all(bytes).await.unwrap();
        let mut frame = vec![0; stream.read_u32().await.unwrap() as usize];
        stream.read_exact(&mut frame).await.unwrap();
        frame
    }
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let (trees, receiver) = watch::channel(tree(&[]));
    tokio::spawn(Shim::new(receiver, Default::default(), || true).serve(listener, std::future::pending()));
    exchange(&mut stream, &connect(0, 6_000, 0, b"")).await;

    trees.send_replace(tree(&[("t", true)]));
    assert_eq!(exchange(&mut stream, &request(8, &path("/hbase/table", true))).await[16..], list(&["t"]));
    trees.send_replace(tree(&[]));
    assert!(exchange(&mut stream, b"").await.ends_with(b"/hbase/table"));

    tokio::time::pause();
    let start = Instant::now();
    exchange(&mut stream, &request(11, b"")).await;
    assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
    assert!(start.elapsed() >= Duration::from_secs(6));
}
