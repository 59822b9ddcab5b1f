//! SASL's exchanges as HBase frames them. The client speaks first, with an empty token if it has nothing to say.
//!
//! ```text
//! client's token = | len: i32 | bytes |
//! server's token = | 0: i32 | len: i32 | bytes |
//! failure        = | 1: i32 | len: i32 | an exception's class | len: i32 | its message |
//! ```
//!
//! Each exchange fails in two ways: outwardly if the connection is lost, and inwardly if the caller is refused.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Exception, decoder::PING, stream::Stream};
use crate::{
    error::{Error, Result},
    security::{
        Agreement, Gssapi, Kerberos, Layer, MAX_UNPROVEN_BYTES, Port, Principal, Protections, Secret, Token,
        digest::{self, Challenge, Outcome},
    },
};

const SUCCESS: [u8; 4] = [0; 4];
const FAILURE: [u8; 4] = [0, 0, 0, 1];
/// In place of a token's length.
const SWITCH_TO_SIMPLE: i32 = -88;

/// `?` for the inward failure.
macro_rules! or_refuse {
    ($outcome:expr) => {
        match $outcome {
            Ok(value) => value,
            Err(error) => return Ok(Err(error)),
        }
    };
}

pub async fn accept_ticket(
    stream: &mut Stream,
    kerberos: &Kerberos,
    offered: Protections,
) -> io::Result<Result<Agreement<Principal>>> {
    let ticket = or_refuse!(read_token(stream).await?);
    kerberos.refresh().await;
    let (mut exchange, mut challenge) = or_refuse!(Gssapi::begin(kerberos, &ticket, Port::Rpc, offered));
    // The client takes the end for granted, and would not read a refusal after it.
    or_refuse!(kerberos.user(exchange.client()));
    loop {
        send_challenge(stream, &challenge).await?;
        let token = or_refuse!(read_token(stream).await?);
        match or_refuse!(exchange.next_challenge()) {
            Some(next) => challenge = next,
            None => return Ok(exchange.finish(&token)),
        }
    }
}

/// Agrees on the token's user.
pub async fn accept_token(
    stream: &mut Stream,
    secret: &Secret,
    offered: Protections,
) -> io::Result<Result<Agreement<String>>> {
    let response = or_refuse!(challenge(stream, offered).await?);
    let token = or_refuse!(secret.token(response.identifier.clone()).await);
    let Outcome { server_proof, layer } = or_refuse!(response.check(&token));
    let caller = or_refuse!(secret.user(&token));
    send_challenge(stream, &server_proof).await?;
    Ok(Ok(Agreement { caller, layer }))
}

pub async fn accept_node(
    stream: &mut Stream,
    token: &Token,
    offered: Protections,
) -> io::Result<Result<Option<Box<dyn Layer>>>> {
    let response = or_refuse!(challenge(stream, offered).await?);
    let Outcome { server_proof, layer } = or_refuse!(response.check(token));
    send_challenge(stream, &server_proof).await?;
    Ok(Ok(layer))
}

/// The client's side of either of those two, from the preamble on.
pub async fn show_token(
    stream: &mut Stream,
    preamble: &[u8],
    token: &Token,
    accepted: Protections,
) -> io::Result<Option<Box<dyn Layer>>> {
    send(stream, &[preamble, &frame(b"")].concat()).await?;
    let (response, outcome) =
        digest::respond(&read_challenge(stream).await?, token, accepted).map_err(io::Error::other)?;
    send(stream, &frame(&response)).await?;
    if read_challenge(stream).await? != outcome.server_proof {
        return Err(io::Error::other("it does not hold the storage's secret"));
    }
    Ok(outcome.layer)
}

/// Tells the client to go on without SASL. It sends its first token without waiting to hear that.
pub async fn decline(stream: &mut Stream) -> io::Result<()> {
    send(stream, &[SUCCESS, SWITCH_TO_SIMPLE.to_be_bytes()].concat()).await?;
    read_token(stream).await?.map(drop).map_err(io::Error::other)
}

pub fn failure(error: &Error) -> Vec<u8> {
    let Exception { class, message, .. } = error.into();
    [&FAILURE[..], &frame(class.as_bytes()), &frame(message.as_bytes())].concat()
}

async fn challenge(stream: &mut Stream, offered: Protections) -> io::Result<Result<digest::Response>> {
    or_refuse!(read_token(stream).await?);
    let (challenge, text) = Challenge::new(offered);
    send_challenge(stream, &text).await?;
    Ok(read_token(stream).await?.and_then(|response| challenge.read(&response)))
}

async fn send_challenge(stream: &mut Stream, challenge: &[u8]) -> io::Result<()> {
    send(stream, &[&SUCCESS[..], &frame(challenge)].concat()).await
}

async fn read_challenge(stream: &mut Stream) -> io::Result<Vec<u8>> {
    let status = stream.read_u32().await?.to_be_bytes();
    let mut next = async || read_token(stream).await?.map_err(io::Error::other);
    match status {
        SUCCESS => next().await,
        FAILURE => {
            let (_class, message) = (next().await?, next().await?);
            Err(io::Error::other(String::from_utf8_lossy(&message)))
        }
        _ => Err(io::Error::other("it does not answer as a node does")),
    }
}

async fn read_token(stream: &mut Stream) -> io::Result<Result<Vec<u8>>> {
    let too_long = || Error::AccessDenied(format!("A SASL token exceeds {MAX_UNPROVEN_BYTES} bytes"));
    Ok(read_frame(stream, MAX_UNPROVEN_BYTES).await?.ok_or_else(too_long))
}

/// `None` if it would be too long. Its room grows as its bytes arrive.
pub async fn read_frame(stream: &mut Stream, max_bytes: usize) -> io::Result<Option<Vec<u8>>> {
    let mut len = PING;
    while len == PING {
        len = stream.read_u32().await?;
    }
    if len as usize > max_bytes {
        return Ok(None);
    }
    let mut body = Vec::with_capacity(len.min(1 << 10) as usize);
    if stream.take(len.into()).read_to_end(&mut body).await? < len as usize {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(Some(body))
}

pub async fn send(stream: &mut Stream, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes).await?;
    stream.flush().await
}

fn frame(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}
