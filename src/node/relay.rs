//! Passes a call of `AdminService` to the other nodes, for the few answers that only they have.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use hbase_protos as pb;
use prost::Message;

use super::Node;
use crate::{
    catalog::Member,
    error::{Error, Result},
};

/// Our own method of `MasterService`. Its request is a `NameBytesPair` of a method and that one's request.
pub const METHOD: &str = "GrampusRelay";
const PATIENCE: Duration = Duration::from_secs(3);

impl Node {
    /// Nothing, unless this is the master, so that a call which is relayed in turn goes no further.
    pub async fn relay_if_master<A: Message + Default>(
        &self,
        method: &str,
        request: Bytes,
    ) -> Vec<(Member, Result<A>)> {
        if self.is_master() { self.relay(method, request).await } else { Vec::new() }
    }

    /// Each other member, with its answer.
    pub async fn relay<A: Message + Default>(&self, method: &str, request: Bytes) -> Vec<(Member, Result<A>)> {
        let Some(uplink) = &self.uplink else { return Vec::new() };
        let others: Vec<_> =
            self.catalog.state().members.values().filter(|it| it.boot != self.boot()).cloned().collect();
        let request = Bytes::from(pb::NameBytesPair { name: method.into(), value: Some(request) }.encode_to_vec());
        let ask = |member: Member| async {
            let address = member.address();
            let failed = |cause: String| Error::storage("call the node", &address, cause);
            let answer = self.env().timeout(PATIENCE, uplink.network.call(&address, METHOD, request.clone())).await;
            let answer = answer.unwrap_or_else(|| Err(failed("it does not answer".into())));
            let answer = answer.and_then(|answer| A::decode(answer).map_err(|cause| failed(cause.to_string())));
            (member, answer)
        };
        join_all(others.into_iter().map(ask)).await
    }
}
