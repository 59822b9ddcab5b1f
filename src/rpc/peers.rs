//! Calls from one node of a cluster to another, over the RPC port. A request and its answer are each one `bytes` field.

use std::{io, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use prost::Message;

use super::{Answer, Client, Gate};
use crate::{
    cluster::Network,
    error::{Error, Result},
};

pub struct Peers {
    gate: Arc<Gate>,
    /// By address, the connections with no call in flight. A call that is cancelled takes its connection with it.
    idle: Mutex<HashMap<String, Vec<Client>>>,
}

impl Peers {
    pub fn new(gate: Arc<Gate>) -> Self {
        Self { gate, idle: Mutex::default() }
    }

    async fn exchange(&self, address: &str, mut client: Client, method: &str, request: &Bytes) -> io::Result<Answer> {
        client.send(method, request, &[]);
        let answer = client.receive().await?;
        self.idle.lock().entry(address.to_owned()).or_default().push(client);
        Ok(answer)
    }
}

#[async_trait]
impl Network for Peers {
    async fn call(&self, address: &str, method: &str, request: Bytes) -> Result<Bytes> {
        let failed = |cause: String| Error::storage("call the node", address, cause);
        let idle = self.idle.lock().get_mut(address).and_then(Vec::pop);
        let answer = async {
            // An idle connection may be to a process that has since been replaced.
            if let Some(client) = idle
                && let Ok(answer) = self.exchange(address, client, method, &request).await
            {
                return Ok(answer);
            }
            self.idle.lock().remove(address);
            let client = Client::connect_as_node(&self.gate, address, "MasterService").await?;
            self.exchange(address, client, method, &request).await
        };
        let answer = answer.await.map_err(|cause| failed(cause.to_string()))?;
        let response = answer.outcome.map_err(|error| failed(error.message))?;
        Bytes::decode(response.message).map_err(|cause| failed(cause.to_string()))
    }
}
