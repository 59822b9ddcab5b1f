//! Calls [`METHOD`] on a running server.

use std::{io, time::Duration};

use prost::Message;
use tokio::time::timeout;

use super::{Ask, METHOD, Status};
use crate::{
    error::{Error, Result},
    rpc::{self, Answer, Gate},
};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Client {
    address: String,
    /// Without it, the caller claims to be this process's user.
    gate: Option<Gate>,
    /// It has no call in flight.
    connection: Option<rpc::Client>,
}

impl Client {
    /// `address` is `host:port`. It connects when it is first used.
    pub fn new(address: String, gate: Option<Gate>) -> Self {
        Self { address, gate, connection: None }
    }

    pub async fn ask(&mut self, ask: Ask) -> Result<Status> {
        let answer = timeout(PATIENCE, self.exchange(&ask)).await.unwrap_or(Err(io::ErrorKind::TimedOut.into()));
        let failed = |cause: &dyn ToString| Error::storage("talk to Grampus at", &self.address, cause.to_string());
        let response =
            answer.map_err(|cause| failed(&cause))?.outcome.map_err(|error| Error::Invalid(error.message))?;
        Status::decode(response.message).map_err(|cause| failed(&cause))
    }

    async fn exchange(&mut self, ask: &Ask) -> io::Result<Answer> {
        let (address, service) = (&self.address, "MasterService");
        let mut connection = match (self.connection.take(), &self.gate) {
            (Some(connection), _) => connection,
            (None, None) => rpc::Client::connect(address, service).await?,
            (None, Some(gate)) => rpc::Client::connect_as_node(gate, address, service).await?,
        };
        connection.send(METHOD, ask, &[]);
        let answer = connection.receive().await?;
        self.connection = Some(connection);
        Ok(answer)
    }
}
