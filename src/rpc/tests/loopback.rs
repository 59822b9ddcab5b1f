//! Where a test waits for a time-out the clock is paused, and jumps ahead whenever every task waits.

use std::{
    net::SocketAddr,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{Semaphore, oneshot},
    task::JoinHandle,
    time::{Instant, sleep},
};

use super::*;
use crate::{
    error::Result,
    rpc::{Call, Compressor, Handler, Limits, Reply, serve},
};

const MIB: usize = 1 << 20;

struct Mock {
    /// Each `Wait` and `WaitForMib` takes a permit.
    gate: Semaphore,
    started: AtomicUsize,
    finished: AtomicUsize,
}

impl Handler for Mock {
    async fn handle(&self, call: Call) -> Result<Reply> {
        self.started.fetch_add(1, Relaxed);
        if call.method.starts_with("Wait") {
            self.gate.acquire().await.unwrap().forget();
        }
        self.finished.fetch_add(1, Relaxed);
        match call.method.as_str() {
            "Echo" | "Wait" | "Multi" => Ok(Reply { message: call.parameter.into(), cells: call.cells.into() }),
            "Mib" | "WaitForMib" => Ok(Reply { message: Vec::new(), cells: vec![0; MIB] }),
            _ => Err(call.unimplemented()),
        }
    }

    fn cluster_id(&self) -> String {
        "the id".into()
    }
}

struct Server {
    address: SocketAddr,
    mock: Arc<Mock>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Server {
    async fn start(limits: Limits) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let mock = Arc::new(Mock { gate: Semaphore::new(0), started: 0.into(), finished: 0.into() });
        let (stop, stopped) = oneshot::channel();
        let task =
            tokio::spawn(serve(listener, Arc::clone(&mock), gate(Policy::default()), limits, |_, _| async {}, async {
                stopped.await.unwrap_or(())
            }));
        Self { address, mock, stop, task }
    }

    async fn open(&self, first_bytes: &[u8]) -> Client {
        let mut client = Client(TcpStream::connect(self.address).await.unwrap());
        client.0.set_nodelay(true).unwrap();
        client.send(first_bytes).await;
        client
    }

    async fn connect(&self) -> Client {
        self.open(&handshake(&header())).await
    }

    /// How many calls have started, once the server has done all that it will.
    async fn started(&self) -> usize {
        for _ in 0..10 {
            sleep(Duration::from_millis(10)).await;
        }
        self.mock.started.load(Relaxed)
    }
}

struct Client(TcpStream);

/// A message and cells, or the short name of an exception.
type Outcome = Result<(Bytes, Bytes), String>;

impl Client {
    async fn send(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).await.unwrap();
    }

    async fn flood(&mut self, method: &str, count: u32) {
        self.send(&(0..count).flat_map(|call_id| request(call_id, method, b"", b"")).collect::<Vec<_>>()).await;
    }

    /// `None` once the connection has closed.
    async fn receive(&mut self) -> Option<(u32, Outcome)> {
        let mut body = vec![0; self.0.read_u32().await.ok()? as usize];
        self.0.read_exact(&mut body).await.ok()?;
        let mut body = Bytes::from(body);
        let header = pb::ResponseHeader::decode_length_delimited(&mut body).unwrap();
        if let Some(exception) = &header.exception {
            assert!(body.is_empty());
            return Some((header.call_id(), Err(short(exception.exception_class_name()).into())));
        }
        let len = prost::decode_length_delimiter(&mut body).unwrap();
        let message = body.split_to(len);
        assert_eq!(header.cell_block_meta.map(|meta| meta.length() as usize), Some(body.len()).filter(|&len| len > 0));
        Some((header.call_id(), Ok((message, body))))
    }

    async fn call(&mut self, method: &str, parameter: &[u8], cells: &[u8]) -> Outcome {
        self.send(&request(77, method, parameter, cells)).await;
        let (call_id, outcome) = self.receive().await.unwrap();
        assert_eq!(call_id, 77);
        outcome
    }

    async fn assert_served(&mut self) {
        assert_eq!(self.call("Echo", b"a", b"b").await, Ok(("a".into(), "b".into())));
    }

    async fn count_until_closed(&mut self) -> usize {
        let mut count = 0;
        while self.receive().await.is_some() {
            count += 1;
        }
        count
    }
}

#[tokio::test]
async fn pipelined_calls_are_answered_as_they_finish() {
    let server = Server::start(Limits::default()).await;
    let mut client = server.connect().await;
    // Every tenth reply is written from its own buffer, between others that are copied together.
    let cells = |call_id: u32| vec![call_id as u8; if call_id.is_multiple_of(10) { 20_000 } else { 10 }];
    let echoes = (1..=500).map(|call_id| request(call_id, "Echo", &call_id.to_be_bytes(), &cells(call_id)));
    client.send(&[request(0, "Wait", b"late", b""), echoes.collect::<Vec<_>>().concat()].concat()).await;
    for call_id in 1..=500_u32 {
        let expected = (call_id.to_be_bytes().to_vec().into(), cells(call_id).into());
        assert_eq!(client.receive().await, Some((call_id, Ok(expected))));
    }
    assert_eq!(client.call("Other", b"", b"").await, Err("DoNotRetryIOException".into()));

    client.0.shutdown().await.unwrap();
    server.mock.gate.add_permits(1);
    assert_eq!(client.receive().await, Some((0, Ok(("late".into(), Bytes::new())))));
    assert_eq!(client.receive().await, None);
}

#[tokio::test]
async fn the_registry_preamble_gets_the_cluster_id() {
    let server = Server::start(Limits::default()).await;
    let mut client = server.open(b"Regist").await;
    assert_eq!(client.receive().await, Some((u32::MAX, Ok(("\x0A\x06the id".into(), Bytes::new())))));
    assert_eq!(client.receive().await, None);
}

#[tokio::test]
async fn compressed_blocks_go_both_ways_within_the_request_limit() {
    let server = Server::start(Limits { max_request_bytes: 100_000, ..Limits::default() }).await;
    for class in ["GzipCodec", "DefaultCodec", "SnappyCodec"] {
        let class = format!("org.apache.hadoop.io.compress.{class}");
        let compressor = Compressor::from_class(&class).unwrap();
        let header = pb::ConnectionHeader { cell_block_compressor_class: Some(class), ..header() };
        let mut client = server.open(&handshake(&header)).await;
        let bomb = compressor.compress(&[0; 100_001]);
        assert_eq!(client.call("Echo", b"", &bomb).await, Err("exceptions.RequestTooBigException".into()));
        assert_eq!(client.call("Echo", b"", &bomb[..7]).await, Err("DoNotRetryIOException".into()));
        assert_eq!(client.call("Echo", b"", b"").await, Ok(Default::default()));
        for plain in [vec![1; 100], vec![2; 100_000]] {
            let (_, cells) = client.call("Echo", b"", &compressor.compress(&plain)).await.unwrap();
            assert_eq!(compressor.decompress(&cells, MIB), Ok(plain));
        }
    }
}

#[tokio::test]
async fn oversized_requests_are_refused() {
    let server = Server::start(Limits { max_request_bytes: MIB, ..Limits::default() }).await;
    let mut client = server.connect().await;
    let too_big = Err("exceptions.RequestTooBigException".to_string());
    let empty_region_actions = |count| b"\x0A\x00".repeat(count);
    assert!(client.call("Multi", &empty_region_actions(5_000), b"").await.is_ok());
    assert_eq!(client.call("Multi", &empty_region_actions(20_000), b"").await, too_big);
    // The client is still sending when the answer comes, and must not lose it to a reset.
    assert_eq!(client.call("Echo", b"", &vec![0; 16 * MIB]).await, too_big);
    assert_eq!(client.receive().await, None);
}

#[tokio::test(start_paused = true)]
async fn a_client_that_never_reads_is_held_back_and_then_dropped() {
    let server = Server::start(Limits::default()).await;
    let mut deaf = server.connect().await;
    deaf.flood("Mib", 1000).await;
    let started = server.started().await;
    assert!((4..50).contains(&started), "{started} calls started");
    server.connect().await.assert_served().await;

    sleep(Duration::from_secs(70)).await;
    assert!(deaf.count_until_closed().await < 50);
}

#[tokio::test(start_paused = true)]
async fn a_half_sent_frame_times_out_though_it_trickles_but_an_idle_connection_stays() {
    let server = Server::start(Limits::default()).await;
    let (mut idle, mut silent, mut trickling) =
        (server.connect().await, server.open(b"").await, server.connect().await);
    idle.assert_served().await;
    let start = Instant::now();
    for byte in request(1, "Echo", &[0; 100], b"").chunks(1).take(50) {
        trickling.send(byte).await;
        sleep(Duration::from_secs(1)).await;
    }
    assert_eq!((trickling.receive().await, silent.receive().await), (None, None));
    assert!((59..65).contains(&start.elapsed().as_secs()), "{:?}", start.elapsed());
    idle.assert_served().await;
}

#[tokio::test(start_paused = true)]
async fn a_flood_runs_a_bounded_number_of_calls_and_all_are_answered() {
    let server = Server::start(Limits::default()).await;
    let mut client = server.connect().await;
    client.flood("Wait", 5000).await;
    assert_eq!(server.started().await, 4096);
    // The wait is the server's doing, so it is no stall.
    sleep(Duration::from_secs(120)).await;
    client.0.shutdown().await.unwrap();
    server.mock.gate.add_permits(5000);
    assert_eq!(client.count_until_closed().await, 5000);
}

#[tokio::test(start_paused = true)]
async fn calls_run_to_their_end_after_the_client_has_gone() {
    let server = Server::start(Limits::default()).await;
    let mut client = server.connect().await;
    client.flood("Wait", 3).await;
    assert_eq!(server.started().await, 3);
    client.0.set_zero_linger().unwrap();
    drop(client);
    sleep(Duration::from_secs(120)).await;
    server.mock.gate.add_permits(3);
    server.started().await;
    assert_eq!(server.mock.finished.load(Relaxed), 3);
}

#[tokio::test]
async fn past_the_budget_only_small_calls_get_in() {
    let server = Server::start(Limits { in_flight_bytes: MIB, ..Limits::default() }).await;
    let (mut first, mut second) = (server.connect().await, server.connect().await);
    let large = vec![0; 2 * MIB];
    first.send(&request(1, "Wait", b"", &large)).await;
    while server.started().await == 0 {}
    assert_eq!(second.call("Echo", b"", &large).await, Err("CallQueueTooBigException".into()));
    second.assert_served().await;

    server.mock.gate.add_permits(1);
    assert!(first.receive().await.unwrap().1.is_ok());
    assert!(second.call("Echo", b"", &large).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_stalled_client_soon_gives_back_a_spent_budget() {
    let server = Server::start(Limits { in_flight_bytes: 100_000, ..Limits::default() }).await;
    let mut stalled = server.connect().await;
    stalled.send(&request(1, "Echo", b"", &[0; 200_000])[..70_000]).await;
    let start = Instant::now();
    assert_eq!(stalled.receive().await, None);
    assert!((3..10).contains(&start.elapsed().as_secs()), "{:?}", start.elapsed());
}

#[tokio::test]
async fn replies_that_would_pile_up_past_the_budget_become_retryable_errors() {
    let server = Server::start(Limits { in_flight_bytes: 4 * MIB, ..Limits::default() }).await;
    let mut client = server.connect().await;
    client.flood("WaitForMib", 200).await;
    while server.started().await < 200 {}
    server.mock.gate.add_permits(200);
    let mut kept = 0;
    for _ in 0..200 {
        match client.receive().await.unwrap().1 {
            Ok(_) => kept += 1,
            Err(class) => assert_eq!(class, "HBaseIOException"),
        }
    }
    assert_eq!(kept, 8);
}

#[tokio::test]
async fn a_connection_past_the_limit_is_refused_until_another_ends() {
    let server = Server::start(Limits { max_connections: 1, ..Limits::default() }).await;
    let mut first = server.connect().await;
    first.assert_served().await;
    let mut second = server.open(b"").await;
    assert_eq!(second.receive().await, Some((u32::MAX, Err("CallQueueTooBigException".into()))));
    assert_eq!(second.receive().await, None);
    drop(first);
    server.started().await;
    server.connect().await.assert_served().await;
}

#[tokio::test(start_paused = true)]
async fn stopping_lets_calls_answer_but_not_for_ever() {
    let server = Server::start(Limits::default()).await;
    let (mut idle, mut client) = (server.connect().await, server.connect().await);
    client.flood("Wait", 2).await;
    assert_eq!(server.started().await, 2);
    server.stop.send(()).unwrap();
    assert_eq!(idle.receive().await, None);
    assert!(TcpStream::connect(server.address).await.is_err());

    client.send(&request(9, "Echo", b"", b"")).await;
    server.mock.gate.add_permits(1);
    assert_eq!(client.receive().await, Some((0, Ok(Default::default()))));
    server.task.await.unwrap();
    assert_eq!(server.mock.started.load(Relaxed), 2);
}
