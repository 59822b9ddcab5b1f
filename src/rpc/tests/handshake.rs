//! Preambles, headers and nodes' proofs. The stock client tests TLS, Kerberos and tokens.

use std::{future::pending, net::SocketAddr};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::{client::Echo, *};
use crate::rpc::{Client, Limits, serve};

async fn start(gate: Arc<Gate>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(serve(listener, Arc::new(Echo::default()), gate, Limits::default(), |_, _| async {}, pending()));
    address
}

/// All that the server says to these bytes and a call, with any that are not text escaped.
async fn answer(bytes: &[u8]) -> String {
    let mut socket = TcpStream::connect(start(gate(Policy::default())).await).await.unwrap();
    socket.write_all(&[bytes, &request(1, "Echo", b"served", b"")].concat()).await.unwrap();
    socket.shutdown().await.unwrap();
    let mut said = Vec::new();
    socket.read_to_end(&mut said).await.unwrap();
    said.escape_ascii().to_string()
}

#[tokio::test]
async fn each_preamble_has_its_answer() {
    let (header, token) = (frame(&header().encode_to_vec()), frame(b"token"));
    for (parts, expected, is_served) in [
        (&[PREAMBLE, &[0xFF; 4], &header][..], "", true),
        (&[b"Securi", PREAMBLE, &header], "ipc.SecurityNotEnabledException", true),
        (&[b"HBas\x00\x51", &token, &header], r"\x00\x00\x00\x00\xff\xff\xff\xa8", true),
        (&[b"HBas\x00\x52", &token, &header], r"\x00\x00\x00\x00\xff\xff\xff\xa8", true),
        (&[b"HBas\x01\x50", &header], "ipc.WrongVersionException", false),
        (&[b"HBas\x00\x07", &header], "ipc.BadAuthException", false),
        (&[b"GET\n/ "], r"FatalConnectionException: Expected HEADER=HBas but received HEADER=GET\\x0A", false),
        (&[PREAMBLE, &frame(b"\xFF")], "FatalConnectionException: Malformed connection header", false),
        (&[PREAMBLE, b"\x00\x01\x00\x01"], "FatalConnectionException: The connection header exceeds", false),
        (&[b"Node\0\0", b"\x00\x00\x80\x01"], "A SASL token exceeds 32768 bytes", false),
    ] {
        let said = answer(&parts.concat()).await;
        assert!(said.contains(expected) && said.contains("served") == is_served, "{expected}: {said}");
    }
}

#[tokio::test]
async fn a_header_that_names_something_unknown_is_fatal_and_says_what() {
    let other = Some("com.example.Other".to_string());
    for (what, header) in [
        ("service", pb::ConnectionHeader { service_name: other.clone(), ..header() }),
        ("cell block codec", pb::ConnectionHeader { cell_block_codec_class: other.clone(), ..header() }),
        ("cell block compressor", pb::ConnectionHeader { cell_block_compressor_class: other.clone(), ..header() }),
    ] {
        let said = answer(&handshake(&header)).await;
        let expected = format!(r"FatalConnectionException: Grampus does not implement the {what} \'com.example.Other");
        assert!(said.contains(&expected) && !said.contains("served"), "{said}");
    }
}

#[tokio::test]
async fn a_node_is_served_at_each_protection_only_with_the_same_secret() {
    for protection in ["authentication", "integrity", "privacy"] {
        let policy = || Policy { protections: protection.parse().unwrap(), ..Policy::default() };
        let own = gate(policy());
        let address = start(own.clone()).await.to_string();
        let mut client = Client::connect_as_node(&own, &address, "MasterService").await.unwrap();
        for len in [0, 10, 100_000] {
            client.send("Echo", &(), &vec![7; len]);
            assert!(client.receive().await.unwrap().outcome.unwrap().cells == vec![7; len]);
        }
        let refusal = Client::connect_as_node(&gate(policy()), &address, "MasterService").await.err().unwrap();
        assert_eq!(refusal.to_string(), "The token is not valid here");
    }
}
