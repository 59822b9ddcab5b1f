//! One connection's conversation, with no I/O. Every message is a frame, `| len: i32 | body |`:
//!
//! ```text
//! connect   = | 0: i32 | last zxid: i64 | timeout_ms: i32 | session: i64 | password | read_only: bool |
//! connected = | 0: i32 | timeout_ms: i32 | session: i64 | password | read_only: bool |
//! request   = | xid: i32 | op: i32 | body |
//! ```
//!
//! Some clients leave out `read_only`, and then expect none back.

use std::{sync::Arc, time::Duration};

use bytes::{BufMut, BytesMut};

use super::{
    View,
    jute::{Code, Reader, Writer, put_reply},
    operations::{CLOSE_SESSION, Operation, SASL},
    watches::Watches,
    words,
};
use crate::{
    error::Error,
    rpc::inbox::Inbox,
    security::{Gssapi, MAX_UNPROVEN_BYTES, Policy, Port, Protections},
};

/// Twice the size at which clients split their watches over several requests. Past it the connection is closed.
const MAX_FRAME_BYTES: u32 = 256 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// ZooKeeper's own default bounds.
const MIN_TIMEOUT_MS: i32 = 4_000;
const MAX_TIMEOUT_MS: i32 = 40_000;
/// It guards nothing, so it need not be secret.
const PASSWORD: [u8; 16] = [0; 16];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Answered,
    NeedsBytes,
    /// Send what has been written, and close.
    Close,
}

pub struct Session {
    /// For a client that brings none. Not 0, which tells a client that its session has expired.
    new_id: i64,
    /// `None` until the client has connected.
    timeout: Option<Duration>,
    inbox: Inbox,
    view: Arc<View>,
    watches: Watches,
    policy: Arc<Policy>,
    exchange: Option<Box<Gssapi>>,
    refusal: Option<Error>,
}

impl Session {
    pub fn new(new_id: i64, view: Arc<View>, policy: Arc<Policy>) -> Self {
        Self {
            new_id,
            timeout: None,
            inbox: Inbox::default(),
            view,
            watches: Watches::new(policy.authenticates()),
            policy,
            exchange: None,
            refusal: None,
        }
    }

    /// Where to put more bytes, within its capacity, after [`Step::NeedsBytes`].
    pub fn space(&mut self) -> &mut BytesMut {
        self.inbox.space()
    }

    /// How long after its last whole frame the connection should be closed.
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(CONNECT_TIMEOUT)
    }

    /// Moves on to a later view. Its notifications thus go out before any reply that shows it.
    pub fn observe(&mut self, view: Arc<View>, out: &mut Vec<u8>) {
        if view.zxid != self.view.zxid {
            self.watches.fire(&self.view, &view, out);
            self.view = view;
        }
    }

    /// Why SASL has last failed.
    pub fn take_refusal(&mut self) -> Option<Error> {
        self.refusal.take()
    }

    /// Answers one frame.
    pub fn step(&mut self, out: &mut Vec<u8>) -> Step {
        let max_bytes = if self.policy.authenticates() { MAX_UNPROVEN_BYTES as u32 } else { MAX_FRAME_BYTES };
        if let Some(len) = self.inbox.frame_len().filter(|&len| len > max_bytes) {
            if self.timeout.is_none() {
                out.put_slice(words::answer(len.to_be_bytes(), &self.view).unwrap_or_default().as_bytes());
            }
            return Step::Close;
        }
        let Some(frame) = self.inbox.take_frame() else {
            // A session is idle nearly all its life.
            self.inbox.trim();
            return Step::NeedsBytes;
        };
        let step = match self.timeout {
            None => self.connect(Reader(&frame), out),
            Some(_) => self.request(Reader(&frame), out),
        };
        step.unwrap_or(Step::Close)
    }

    fn connect(&mut self, mut request: Reader<'_>, out: &mut Vec<u8>) -> Result<Step, Code> {
        // ZooKeeper turns away a client that has seen a later zxid, so that it tries another server. There is none.
        let (_protocol, _last_zxid) = (request.i32()?, request.i64()?);
        let timeout_ms = request.i32()?.clamp(MIN_TIMEOUT_MS, MAX_TIMEOUT_MS);
        let (id, _password) = (request.i64()?, request.buffer()?);
        self.timeout = Some(Duration::from_millis(timeout_ms as u64));

        let mut reply = Vec::new();
        reply.put_i32(0);
        reply.put_i32(timeout_ms);
        reply.put_i64(if id == 0 { self.new_id } else { id });
        reply.put_buffer(PASSWORD);
        if request.bool().is_ok() {
            reply.put_u8(0);
        }
        out.put_buffer(reply);
        Ok(Step::Answered)
    }

    fn request(&mut self, mut request: Reader<'_>, out: &mut Vec<u8>) -> Result<Step, Code> {
        let (xid, op) = (request.i32()?, request.i32()?);
        let body = match op {
            SASL => self.sasl(request.buffer()?).map_err(|error| {
                self.refusal = Some(error);
                Code::AuthFailed
            }),
            _ => Operation { view: &self.view, watches: &mut self.watches, request, out }.run(op),
        };
        put_reply(out, xid, self.view.zxid, body.as_deref().map_err(|&code| code));
        Ok(if op == CLOSE_SESSION { Step::Close } else { Step::Answered })
    }

    /// A Java client with a JAAS file insists on Kerberos here, although it opens nothing that is not open to all.
    /// Both ways the body is one token.
    fn sasl(&mut self, token: &[u8]) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        let (exchange, challenge) = match self.exchange.take() {
            None => {
                let kerberos = self.policy.kerberos.as_ref().ok_or(Error::AccessDenied("Kerberos is off".into()))?;
                Gssapi::begin(kerberos, token, Port::ZooKeeper, Protections::default())?
            }
            Some(mut exchange) => match exchange.next_challenge()? {
                Some(challenge) => (*exchange, challenge),
                None => {
                    // The client waits for a last answer, with no token.
                    body.put_i32(-1);
                    return exchange.finish(token).map(|_| body);
                }
            },
        };
        self.exchange = Some(exchange.into());
        body.put_buffer(challenge);
        Ok(body)
    }
}
