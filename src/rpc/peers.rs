//! Calls from one node of a cluster to another, over the RPC port. A request and its answer are each one `bytes` field.

use std::io;

use async_trait::async_trait;
use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use prost::Message;

use super::{Answer, Client};
use crate::{
    cluster::Network,
    error::{Error, Result},
};

/// By address, the connections with no call in flight. A call that is cancelled takes its connection with it.
#[derive(Default)]
pub struct Peers(Mutex<HashMap<String, Vec<Client>>>);

impl Peers {
    async fn exchange(&self, address: &str, mut client: Client, method: &str, request: &Bytes) -> io::Result<Answer> {
        client.send(method, request, &[]);
        let answer = client.receive().await?;
        self.0.lock().entry(address.to_owned()).or_default().push(client);
        Ok(answer)
    }
}

#[async_trait]
impl Network for Peers {
    async fn call(&self, address: &str, method: &str, request: Bytes) -> Result<Bytes> {
        let failed = |cause: String| Error::storage("call the node", address, cause);
        let idle = self.0.lock().get_mut(address).and_then(Vec::pop);
        let answer = async {
            // An idle connection may be to a process that has since been replaced.
            if let Some(client) = idle
                && let Ok(answer) = self.exchange(address, client, method, &request).await
            {
                return Ok(answer);
            }
            self.0.lock().remove(address);
            self.exchange(address, Client::connect(address, "MasterService").await?, method, &request).await
        };
        let answer = answer.await.map_err(|cause| failed(cause.to_string()))?;
        let response = answer.outcome.map_err(|error| failed(error.message))?;
        Bytes::decode(response.message).map_err(|cause| failed(cause.to_string()))
    }
}
