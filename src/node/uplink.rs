//! A cluster node's line to its master: it follows the catalog, reports on errands, and has its commits made.

use std::{sync::Arc, time::Duration};

use foldhash::HashSet;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::oneshot;

use super::{
    Node,
    gateway::LONGEST_POLL,
    protocol::{Answer, Ask, Commit, METHOD, Poll, Report, Request},
};
use crate::{
    catalog::{Change, encode_all},
    cluster::{Membership, Network},
    env::{Bell, Env},
    error::{Error, Result},
    log::Position,
};

pub(super) const PATIENCE: Duration = LONGEST_POLL.saturating_mul(2);
pub(super) const PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Uplink {
    pub membership: Arc<Membership>,
    pub network: Arc<dyn Network>,
    /// Commits that wait to be sent together.
    pub unsent: Mutex<Vec<(Vec<Change>, oneshot::Sender<()>)>>,
}

impl Uplink {
    /// One try, which ends early if another node becomes the eldest. A refusal is [`Error::Expelled`].
    pub async fn call(&self, env: &Env, bell: &Bell, request: &Request, patience: Duration) -> Result<Answer> {
        let (lease, address) = self.membership.eldest();
        let failed = |cause: &str| Error::storage("call the master at", &address, cause);
        let answer = tokio::select! {
            biased;
            answer = self.network.call(&address, METHOD, request.encode_to_vec().into()) => answer?,
            () = bell.until(|| self.membership.eldest().0 != lease) => return Err(failed("it has gone")),
            () = env.sleep(patience) => return Err(failed("it does not answer")),
        };
        Answer::decode(answer).map_err(|cause| failed(&cause.to_string()))?.unless_refused()
    }
}

impl Answer {
    fn unless_refused(mut self) -> Result<Self> {
        self.refusal.take().map_or(Ok(self), |why| Err(Error::Expelled(why)))
    }
}

impl Node {
    /// Makes the changes durable, all or none, and applies them to this node's catalog. They may concern only this
    /// node and its regions. It waits for as long as there is no master, so an error is the end of this node.
    pub(super) async fn commit(&self, changes: Vec<Change>) -> Result<()> {
        let Some(uplink) = self.uplink.as_ref().filter(|_| !self.is_master()) else {
            return self.catalog.commit(changes).await;
        };
        let (sender, committed) = oneshot::channel();
        uplink.unsent.lock().push((changes, sender));
        self.bell.ring();
        match self.unless_failed(committed).await? {
            Ok(()) => Ok(()),
            Err(_) => Err(self.failed().await),
        }
    }

    /// One try, whichever node is the master.
    pub(super) async fn ask_master(&self, ask: Ask, patience: Duration) -> Result<Answer> {
        let lease = self.uplink.as_ref().map_or(0, |uplink| uplink.membership.seat.lease);
        let request = Request { boot: self.boot(), lease, position: self.catalog.position().0, ask: Some(ask) };
        match self.uplink.as_ref().filter(|_| !self.is_master()) {
            Some(uplink) => uplink.call(self.env(), &self.bell, &request, patience).await,
            None => self.answer(request).await?.unless_refused(),
        }
    }

    /// Tries until a master answers, or refuses.
    pub(super) async fn insist(&self, ask: Ask) -> Result<Answer> {
        loop {
            match self.ask_master(ask.clone(), PATIENCE).await {
                Err(Error::Storage { .. } | Error::NotMaster(_)) => self.env().sleep(PAUSE).await,
                outcome => return outcome,
            }
        }
    }

    pub(super) fn start_following(self: &Arc<Self>) {
        self.spawn_vital(self.clone().follow());
        self.spawn_vital(self.clone().send_commits());
        self.spawn_vital(self.clone().send_reports());
    }

    /// Until this node is the eldest, and takes over.
    async fn follow(self: Arc<Self>) -> Result<()> {
        let Some(Uplink { membership, .. }) = &self.uplink else { return Ok(()) };
        while !self.is_master() {
            let outcome = if membership.is_eldest() { self.succeed().await } else { self.poll().await };
            match outcome {
                Err(Error::Storage { .. } | Error::NotMaster(_)) if !self.catalog.is_taken_over() => {
                    self.env().sleep(PAUSE).await;
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    async fn poll(&self) -> Result<()> {
        let answer = self.ask_master(Ask::Poll(Poll { errands: self.board.mirrored() }), PATIENCE).await?;
        if answer.is_too_far_behind {
            // The errands may be older than what this reads, so they are asked for again.
            self.catalog.read().await?;
        } else {
            self.catalog.follow(&answer.records, Position(answer.position))?;
            self.board.mirror(&answer.errand_ids, answer.new_errands);
        }
        super::reign::check_not_buried(&self.catalog.state(), self.boot())
    }

    async fn send_commits(self: Arc<Self>) -> Result<()> {
        let Some(Uplink { unsent, .. }) = &self.uplink else { return Ok(()) };
        for serial in 1.. {
            let take = || Some(std::mem::take(&mut *unsent.lock())).filter(|batch| !batch.is_empty());
            let (changes, senders): (Vec<_>, Vec<_>) = self.bell.find(take).await.into_iter().unzip();
            let answer = self.insist(Ask::Commit(Commit { serial, edits: encode_all(&changes.concat()) })).await?;
            self.bell.until(|| self.catalog.position() >= Position(answer.position)).await;
            senders.into_iter().for_each(|sender| sender.send(()).unwrap_or(()));
        }
        Ok(())
    }

    async fn send_reports(self: Arc<Self>) -> Result<()> {
        let mut reported = HashSet::default();
        loop {
            let (errand, outcome) = self.bell.find(|| self.board.unreported(&mut reported)).await;
            let failure = outcome.as_ref().err().map(ToString::to_string);
            self.insist(Ask::Report(Report { errand, findings: outcome.unwrap_or_default(), failure })).await?;
            reported.insert(errand);
        }
    }
}
