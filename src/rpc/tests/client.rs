//! [`Client`] against the server, and against peers that are none.

use std::{collections::HashMap, future::pending};

use tokio::{io::AsyncWriteExt, net::TcpListener, sync::Notify};

use super::*;
use crate::{
    error::Result,
    rpc::{Call, Client, Handler, Limits, Reply, serve},
};

#[derive(Default)]
pub struct Echo {
    gate: Notify,
}

impl Handler for Echo {
    async fn handle(&self, call: Call) -> Result<Reply> {
        match call.method.as_str() {
            "Echo" => {}
            "Wait" => self.gate.notified().await,
            _ => return Err(call.unimplemented()),
        }
        Ok(Reply { message: call.parameter.into(), cells: call.cells.into() })
    }

    fn cluster_id(&self) -> String {
        String::new()
    }
}

async fn connect() -> (Client, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    (Client::connect(&listener.local_addr().unwrap().to_string(), "ClientService").await.unwrap(), listener)
}

#[tokio::test]
async fn answers_find_their_calls_in_any_order() {
    let (mut client, listener) = connect().await;
    let echo = Arc::new(Echo::default());
    tokio::spawn(serve(
        listener,
        Arc::clone(&echo),
        gate(Policy::default()),
        Limits::default(),
        |_, _| async {},
        pending(),
    ));

    let waiting = client.send("Wait", &7u32, b"");
    let unknown = client.send("Nothing", &(), b"");
    // More than the sockets hold in both directions, in frames on both sides of a chunk's size.
    let cells = |n: u32| vec![n as u8; n as usize * 700];
    let mut sent: HashMap<_, _> = (0..300).map(|n| (client.send("Echo", &n, &cells(n)), n)).collect();
    for _ in 0..=sent.len() {
        let answer = client.receive().await.unwrap();
        if answer.call_id == unknown {
            let error = answer.outcome.unwrap_err();
            assert_eq!(short(&error.class), "DoNotRetryIOException");
            assert!(error.message.contains("ClientService.Nothing") && !error.message.contains("Exception"), "{error}");
        } else {
            let (n, response) = (sent.remove(&answer.call_id).unwrap(), answer.outcome.unwrap());
            assert_eq!(u32::decode(response.message).unwrap(), n);
            assert!(response.cells == cells(n), "the cells of call {n}");
        }
    }
    echo.gate.notify_one();
    assert_eq!(client.receive().await.unwrap().call_id, waiting);
}

#[tokio::test]
async fn what_is_no_answer_is_an_error() {
    let header = |call_id, exception| {
        pb::ResponseHeader { call_id: Some(call_id), exception, cell_block_meta: None }.encode_length_delimited_to_vec()
    };
    let refusal = pb::ExceptionResponse { stack_trace: Some("Full: no room\n\tat".into()), ..Default::default() };
    for (bytes, complaint) in [
        (b"HTTP/1.1 400 Bad Request\r\n".to_vec(), "not an RPC port"),
        (frame(b"cut short")[..6].to_vec(), "closed the connection"),
        (frame(&[header(0, None), vec![9, 0]].concat()), "do not add up"),
        (frame(&header(u32::MAX, Some(refusal))), ": no room"),
    ] {
        let (mut client, listener) = connect().await;
        let (mut peer, _) = listener.accept().await.unwrap();
        peer.write_all(&bytes).await.unwrap();
        peer.shutdown().await.unwrap();
        let error = client.receive().await.unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
    }
}
