//! A client of etcd's gRPC API. It keeps to one endpoint until that fails it, and then tries the next.

mod messages;

use std::{
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use prost::Message;
use tonic::{
    Request, Status, Streaming,
    client::Grpc,
    metadata::MetadataValue,
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity},
};
use tonic_prost::ProstCodec;

use self::messages::*;
use super::{Coordinator, Key, Listing};
use crate::error::{Error, Result};

/// For one endpoint. It leaves time to renew even the shortest lease through another.
const PATIENCE: Duration = Duration::from_secs(1);
/// etcd hangs up on a client that pings more often than every five seconds.
const PING_PERIOD: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default)]
pub struct EtcdOptions {
    /// `host:port`, with or without `http://` or `https://`.
    pub endpoints: Vec<String>,
    /// PEM files. Without an authority, the system's are trusted.
    pub authority: Option<PathBuf>,
    pub certificate_and_key: Option<(PathBuf, PathBuf)>,
}

pub struct Etcd {
    endpoints: Vec<(String, Channel)>,
    current: AtomicUsize,
}

impl Etcd {
    /// Connects when it is first used. Call it inside a tokio runtime.
    pub fn new(options: &EtcdOptions) -> Result<Self> {
        let mut tls = match &options.authority {
            Some(file) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(file)?)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let Some((certificate, key)) = &options.certificate_and_key {
            tls = tls.identity(Identity::from_pem(read(certificate)?, read(key)?));
        }
        let wants_tls = options.authority.is_some() || options.certificate_and_key.is_some();
        let open = |given: &String| {
            let refuse = |why: String| Error::CannotStart(format!("cannot use the etcd endpoint {given:?}: {why}"));
            let url = match given.split_once("://") {
                None => format!("{}://{given}", if wants_tls { "https" } else { "http" }),
                Some(("https", _)) => given.clone(),
                Some(("http", _)) if !wants_tls => given.clone(),
                Some(("http", _)) => return Err(refuse("certificates are given, and it is not https".into())),
                Some(_) => return Err(refuse("it is neither http nor https".into())),
            };
            let mut endpoint = Endpoint::from_shared(url.clone()).map_err(|cause| refuse(with_causes(&cause)))?;
            if url.starts_with("https") {
                endpoint = endpoint.tls_config(tls.clone()).map_err(|cause| refuse(with_causes(&cause)))?;
            }
            let endpoint = endpoint.connect_timeout(PATIENCE).http2_keep_alive_interval(PING_PERIOD);
            Ok((url, endpoint.keep_alive_timeout(PING_PERIOD / 2).connect_lazy()))
        };
        Ok(Self { endpoints: options.endpoints.iter().map(open).collect::<Result<_>>()?, current: AtomicUsize::new(0) })
    }

    /// Sends one message, and returns the first answer with the stream of any others.
    async fn call<Q, A>(&self, path: &'static str, request: Q, stays_open: bool) -> Result<(A, Streaming<A>)>
    where
        Q: Message + Clone + 'static,
        A: Message + Default + 'static,
    {
        let (first, count, mut causes) = (self.current.load(Ordering::Relaxed), self.endpoints.len(), Vec::new());
        for index in (first..first + count).map(|index| index % count) {
            let (url, channel) = &self.endpoints[index];
            let attempt = async {
                let mut client = Grpc::new(channel.clone());
                client.ready().await.map_err(|cause| Status::from_error(cause.into()))?;
                let silence = stream::pending().take(usize::from(stays_open));
                let mut request = Request::new(stream::iter([request.clone()]).chain(silence));
                // A member that is cut off from the others then says so at once.
                request.metadata_mut().insert("hasleader", MetadataValue::from_static("true"));
                let path = path.try_into().expect("the path is sound");
                let mut answers = client.streaming(request, path, ProstCodec::default()).await?.into_inner();
                let answer = answers.message().await?.ok_or_else(|| Status::unknown("it gave no answer"))?;
                Ok::<_, Status>((answer, answers))
            };
            let cause = match tokio::time::timeout(PATIENCE, attempt).await {
                Ok(Ok(answered)) => return Ok(answered),
                Ok(Err(status)) => std::error::Error::source(&status).map_or(status.message().into(), with_causes),
                Err(_) => "it does not answer".into(),
            };
            causes.push(format!("{url}: {cause}"));
            let _ = self.current.compare_exchange(index, (index + 1) % count, Ordering::Relaxed, Ordering::Relaxed);
        }
        Err(Error::storage("reach", "etcd", causes.join("; ")))
    }

    async fn ask<A>(&self, path: &'static str, request: impl Message + Clone + 'static) -> Result<A>
    where
        A: Message + Default + 'static,
    {
        Ok(self.call(path, request, false).await?.0)
    }
}

#[async_trait]
impl Coordinator for Etcd {
    async fn grant(&self, lease: i64, term: Duration) -> Result<Duration> {
        let request = LeaseGrantRequest { ttl: term.as_secs().cast_signed(), id: lease };
        let granted: LeaseTerm = self.ask("/etcdserverpb.Lease/LeaseGrant", request).await?;
        Ok(Duration::from_secs(granted.ttl.unsigned_abs()))
    }

    async fn renew(&self, lease: i64) -> Result<bool> {
        Ok(self.ask::<LeaseTerm>("/etcdserverpb.Lease/LeaseKeepAlive", LeaseId { id: lease }).await?.ttl > 0)
    }

    async fn revoke(&self, lease: i64) -> Result<()> {
        self.ask("/etcdserverpb.Lease/LeaseRevoke", LeaseId { id: lease }).await
    }

    async fn create(&self, key: &str, value: &str, lease: i64) -> Result<()> {
        let success = RequestOp { request_put: PutRequest { key: key.into(), value: value.into(), lease } };
        self.ask("/etcdserverpb.KV/Txn", TxnRequest { compare: Compare { key: key.into(), version: 0 }, success }).await
    }

    async fn list(&self, prefix: &str) -> Result<Listing> {
        let RangeResponse { header, kvs } = self.ask("/etcdserverpb.KV/Range", starting_with(prefix)).await?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let key = |KeyValue { key, create_revision, value, lease }| Key {
            name: text(&key),
            value: text(&value),
            lease,
            created: create_revision,
        };
        Ok(Listing { revision: header.revision, keys: kvs.into_iter().map(key).collect() })
    }

    async fn wait_for_change(&self, prefix: &str, after_revision: i64) -> Result<()> {
        let create_request = KeyRange { start_revision: after_revision + 1, ..starting_with(prefix) };
        let (first, mut later) = self.call("/etcdserverpb.Watch/Watch", WatchRequest { create_request }, true).await?;
        let WatchResponse { created } = first;
        if created {
            drop(later.message().await);
        }
        Ok(())
    }
}

/// No byte of UTF-8 is 0xFF.
fn starting_with(prefix: &str) -> KeyRange {
    KeyRange { key: prefix.into(), range_end: [prefix.as_bytes(), &[0xFF]].concat(), start_revision: 0 }
}

fn read(file: &Path) -> Result<Vec<u8>> {
    std::fs::read(file).map_err(|cause| Error::CannotStart(format!("cannot read {}: {cause}", file.display())))
}

/// A transport's own message is only "transport error".
fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut causes: Vec<_> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    causes.dedup();
    causes.join(": ")
}
