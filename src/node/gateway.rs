//! The master's answers to the other nodes.

use std::time::Duration;

use bytes::Bytes;
use foldhash::HashSet;
use prost::Message;

use super::{
    Node,
    protocol::{Answer, Ask, Commit, Join, Poll, Report, Request},
};
use crate::{
    catalog::{Change, Member, Receipt, State, changes_in},
    error::{Error, Result},
    log::Position,
    schema::TableName,
};

pub(super) const LONGEST_POLL: Duration = Duration::from_secs(2);

impl Node {
    /// Takes and returns the messages of [`METHOD`](super::CLUSTER_METHOD).
    pub async fn serve_node(&self, request: Bytes) -> Result<Bytes> {
        if self.uplink.is_none() {
            return Err(Error::Invalid("This server runs without --etcd, and is part of no cluster".into()));
        }
        let request =
            Request::decode(request).map_err(|cause| Error::Invalid(format!("Malformed request: {cause}")))?;
        Ok(self.unless_failed(self.answer(request)).await??.encode_to_vec().into())
    }

    pub(super) async fn answer(&self, Request { boot, lease, position, ask }: Request) -> Result<Answer> {
        let reign = self.reign()?;
        if position > self.catalog.position().0 {
            return Err(Error::NotMaster("this master's catalog is older than the caller's".into()));
        }
        let is_sender = |member: &&Member| member.seat.map_or(0, |seat| seat.lease) == lease;
        let sender = || {
            let sender = self.catalog.state().members.get(&boot).filter(is_sender).cloned();
            sender.ok_or_else(|| Error::Expelled("the master has taken it for dead".into()))
        };
        let serve = async {
            let ask = match ask.ok_or_else(|| Error::Unimplemented("this request of a later release".into()))? {
                Ask::Join(join) => return self.admit(join).await,
                ask => sender().map(|_| ask)?,
            };
            let turn = reign.turn_of(boot);
            match ask {
                Ask::Join(_) => unreachable!("it has been answered"),
                Ask::Poll(poll) => return self.answer_poll(boot, Position(position), poll).await,
                Ask::Split(split) => self.split_region(&split.region, Some(split.row)).await?,
                Ask::Leave(()) => self.bury(boot, vec![Change::DropWal(boot)]).await?,
                Ask::Report(Report { errand, findings, failure }) => {
                    let (_turn, server) = (turn.lock().await, sender()?.address());
                    let failed = |cause| Err(Error::storage("finish the work on", server, cause));
                    self.board.finish(boot, errand, failure.map_or(Ok(findings), failed));
                }
                Ask::Commit(commit) => {
                    let (_turn, sender) = (turn.lock().await, sender()?);
                    self.commit_for(&sender, commit).await?;
                }
            }
            Ok(Answer { position: self.catalog.position().0, ..Answer::default() })
        };
        match serve.await {
            Err(Error::Expelled(refusal)) => Ok(Answer { refusal: Some(refusal), ..Answer::default() }),
            outcome => outcome,
        }
    }

    async fn admit(&self, Join { member, wal_location }: Join) -> Result<Answer> {
        let _turn = self.reign()?.admissions.lock().await;
        let cluster = self.catalog.state().cluster.clone();
        let known = member.seat.and_then(|seat| self.catalog.state().boot_in(seat));
        if member.epoch() != cluster.epoch {
            return Err(Error::Expelled("the master uses another etcd".into()));
        } else if wal_location != cluster.wal_location {
            let option = cluster.wal_location.map_or("no --wal".into(), |location| format!("--wal {location}"));
            return Err(Error::Expelled(format!("all nodes need the same --wal, and the master has {option}")));
        }
        let boot = known.unwrap_or(cluster.boot + 1);
        if known.is_none() {
            self.catalog.commit(vec![Change::PutMember(Member { boot, last_commit: 0, ..member })]).await?;
        }
        Ok(Answer { boot, position: self.catalog.position().0, ..Answer::default() })
    }

    async fn answer_poll(&self, boot: u64, start: Position, Poll { errands: known }: Poll) -> Result<Answer> {
        self.reign()?.note_poll(boot);
        let has_news =
            || self.catalog.position() > start || !self.board.errands_for(boot).iter().map(|it| &it.id).eq(&known);
        self.env().timeout(LONGEST_POLL, self.bell.until(has_news)).await;
        // Before the records, which then include all that was committed for any errand that has gone.
        let errands = self.board.errands_for(boot);
        let (position, records) = self.catalog.records_from(start);
        let new = errands.iter().filter(|errand| known.binary_search(&errand.id).is_err());
        Ok(Answer {
            position: position.0,
            is_too_far_behind: records.is_none(),
            records: records.unwrap_or_default(),
            errand_ids: errands.iter().map(|errand| errand.id).collect(),
            new_errands: new.map(|errand| (**errand).clone()).collect(),
            ..Answer::default()
        })
    }

    /// The sender's turn must be held.
    async fn commit_for(&self, sender: &Member, Commit { serial, edits }: Commit) -> Result<()> {
        if serial <= sender.last_commit {
            return Ok(());
        }
        let refuse = |why: String| Error::Expelled(format!("the master refuses its commit: {why}"));
        let changes = changes_in(&edits).collect::<Result<Vec<_>>>();
        let mut changes = changes.map_err(|error| refuse(error.to_string()))?;
        check_commit(&self.catalog.state(), sender.boot, &changes).map_err(refuse)?;
        changes.push(Change::Received(Receipt { boot: sender.boot, serial }));
        self.catalog.commit(changes).await?;
        self.garbage_made.notify_one();
        Ok(())
    }
}

/// An edit that does not apply would stop every later start. The master changes a region only while its owner keeps it
/// closed, so what holds now still holds at the commit.
fn check_commit(state: &State, boot: u64, changes: &[Change]) -> Result<(), String> {
    let mut changed = HashSet::default();
    let mut own = |table: &str, id: u64| {
        let region = TableName::parse(table).ok().and_then(|name| state.tables.get(&name)?.regions.get(&id));
        region.filter(|region| region.owner == boot && changed.insert(id))
    };
    let mut is_allowed = |change: &Change| match change {
        Change::Flush(flush) => own(&flush.table, flush.region).is_some(),
        Change::Compaction(it) => own(&it.table, it.region).is_some_and(|own| it.compacted.fits(&own.flushed.files)),
        Change::PutWal(wal) => wal.boot == boot && wal.burial == 0,
        Change::SetStanding(new) => new.boot == boot,
        Change::Recovered(_) => true,
        _ => false,
    };
    changes.iter().find(|change| !is_allowed(change)).map_or(Ok(()), |it| Err(format!("{:.200}", format!("{it:?}"))))
}
