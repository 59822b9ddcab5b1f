//! `Multi`: runs a plan's steps in order. Its writes, in whatever regions, share one wait for the WAL.

use std::sync::Arc;

use hbase_protos as pb;

use super::{
    RegionServer,
    gate::{Gate, settle},
    get::read_get,
    multi_plan::{Actions, Index, Step, plan},
    results::{inline, new_output, push_result, reply},
    warm_up::Upcoming,
};
use crate::{
    env::Env,
    error::{Error, Result},
    region::{Applied, Output, Pace, Pending, Region, Write},
    rpc::{Call, Exception, Peer, Reply},
};

/// A larger request is decoded on a thread of its own.
const MAX_INLINE_BYTES: usize = 64 << 10;
const WRITES_BETWEEN_YIELDS: usize = 128;

struct Run<'a> {
    server: &'a RegionServer,
    peer: &'a Peer,
    gate: Option<&'a Gate>,
    answers: Answers,
    /// For the call as a whole.
    inline_pace: Pace,
    /// Present on a bucket.
    upcoming: Option<Upcoming>,
    gets_begun: usize,
    writes: usize,
    unsettled: Vec<(Arc<Region>, Pending)>,
}

#[derive(Default)]
struct Answers {
    out: Output,
    /// Of results that are not in `out`.
    inline_bytes: usize,
    max_bytes: usize,
    /// Those of the current region.
    entries: Vec<pb::ResultOrException>,
}

impl RegionServer {
    pub(super) async fn multi(&self, call: Call, gate: Option<Arc<Gate>>) -> Result<Reply> {
        let (peer, is_large) = (call.peer.clone(), call.parameter.len() + call.cells.len() > MAX_INLINE_BYTES);
        let (node, cells) = (self.node.clone(), self.cell_source(&call.parameter, call.cells.clone()));
        let shared = gate.clone();
        let decode = move || call.decode().map(|request| plan(request, cells, &node, shared.as_deref()));
        let plan = if is_large { self.node.env().blocking(decode).await } else { decode() }?;

        let answers =
            Answers { out: new_output(&peer, 0), max_bytes: self.options.max_result_bytes, ..Answers::default() };
        let (inline_pace, upcoming) = (Pace::inline(), self.node.host.files.are_remote().then(|| Upcoming::of(&plan)));
        let mut run = Run {
            server: self,
            peer: &peer,
            gate: gate.as_deref(),
            answers,
            inline_pace,
            upcoming,
            gets_begun: 0,
            writes: 0,
            unsettled: Vec::new(),
        };
        let mut response = pb::MultiResponse::default();
        if plan.has_condition && plan.regions.is_empty() {
            response.processed = Some(true);
        }
        for mut planned in plan.regions {
            let (mut ticket, bytes_before) = (planned.as_mut().ok().and_then(|it| it.2.take()), run.answers.byte_len());
            ticket.iter_mut().for_each(|ticket| ticket.begin());
            let processed = match planned {
                Ok((region, Actions::Atomic(write), _)) => {
                    let is_checked = !write.conditions.is_empty();
                    let passed = run.atomic(&region, write).await;
                    if plan.has_condition || !is_checked {
                        response.processed = passed.clone().ok().or(response.processed);
                    }
                    passed.map(Some)
                }
                // Setting `processed` here would make clients take failed actions for successes.
                Ok((region, Actions::List(steps), _)) => Ok(run.list(&region, steps).await.map(|()| None)?),
                Err(error) => Err(error),
            };
            settle(ticket, run.answers.byte_len() - bytes_before);
            response.region_action_result.push(pb::RegionActionResult {
                result_or_exception: std::mem::take(&mut run.answers.entries),
                exception: processed.as_ref().err().map(|error| Exception::from(error).to_pair()),
                processed: processed.unwrap_or(None),
            });
        }
        run.settle().await?;
        Ok(reply(response, run.answers.out, peer.codec.is_some(), |response| {
            let entries = response.region_action_result.iter_mut().flat_map(|region| &mut region.result_or_exception);
            entries.filter_map(|entry| entry.result.as_mut()).collect()
        }))
    }
}

impl Run<'_> {
    /// Says whether its condition held. The actions carry no index, and the first answer holds all their results.
    async fn atomic(&mut self, region: &Arc<Region>, write: Write) -> Result<bool> {
        let count = write.mutations.len() as Index;
        self.answers.check_room()?;
        let Applied { passed, results, .. } = self.apply(region, write).await?;
        self.answers.inline_bytes += results.byte_len();
        let mut results = Some(results);
        (0..count).for_each(|index| self.answers.add(index, Ok(results.take().map(inline).unwrap_or_default())));
        Ok(passed)
    }

    /// Fails only if the WAL does.
    async fn list(&mut self, region: &Arc<Region>, steps: Vec<Step>) -> Result<()> {
        for step in steps {
            match step {
                Step::Gets(gets) => {
                    self.settle().await?;
                    self.gets(region, gets).await;
                }
                Step::Write(indexes, write) => {
                    let is_delta = write.mutations[0].is_delta();
                    let applied = match self.answers.check_room() {
                        Ok(()) => self.apply(region, write).await,
                        Err(error) => Err(error),
                    };
                    for index in indexes {
                        let result = applied.as_ref().map(|applied| match is_delta {
                            true => push_result(&applied.results, &mut self.answers.out),
                            false => pb::Result::default(),
                        });
                        self.answers.add(index, result);
                    }
                }
                Step::Service(index, call) => {
                    match self.server.call_endpoint(self.peer, self.gate, region, &call).await {
                        Ok(value) => self.answers.entries.push(pb::ResultOrException {
                            index: Some(index),
                            service_result: Some(pb::CoprocessorServiceResult { value: Some(value) }),
                            ..Default::default()
                        }),
                        Err(error) => self.answers.add(index, Err(&error)),
                    }
                }
                Step::Failed(indexes, error) => {
                    indexes.into_iter().for_each(|index| self.answers.add(index, Err(&error)))
                }
            }
        }
        Ok(())
    }

    /// On a bucket, a miss loads at once what the next stretch of the batch will read.
    async fn gets(&mut self, region: &Arc<Region>, mut gets: Vec<(Index, pb::Get)>) {
        let (host, first) = (&self.server.node.host, self.gets_begun);
        self.gets_begun += gets.len();
        let mut done = self.answers.read(&gets, region, &host.env, &mut self.inline_pace);
        while done < gets.len() {
            let (end, mut pace) = match self.upcoming.as_ref().map(|upcoming| upcoming.warmed) {
                None => (gets.len(), Pace::patient()),
                Some(warmed) if warmed > first + done => (gets.len().min(warmed - first), Pace::patient()),
                Some(_) => (gets.len(), Pace::cached()),
            };
            let (mut answers, region, env) = (std::mem::take(&mut self.answers), region.clone(), host.env.clone());
            let read_on = move || (done + answers.read(&gets[done..end], &region, &env, &mut pace), answers, gets);
            (done, self.answers, gets) = host.env.read(read_on).await;
            if let Some(upcoming) = self.upcoming.as_mut().filter(|_| done < end) {
                upcoming.warm_up_from(first + done, host).await;
            }
        }
    }

    async fn apply(&mut self, region: &Arc<Region>, write: Write) -> Result<Applied> {
        // A long list of small writes never has to wait, and would keep the connection's task to itself.
        self.writes += 1;
        if self.writes.is_multiple_of(WRITES_BETWEEN_YIELDS) {
            tokio::task::yield_now().await;
        }
        let applied = region.apply(write).await?;
        self.unsettled.pop_if(|(last, _)| Arc::ptr_eq(last, region));
        self.unsettled.push((region.clone(), applied.pending));
        Ok(applied)
    }

    async fn settle(&mut self) -> Result<()> {
        for (region, pending) in std::mem::take(&mut self.unsettled) {
            region.settle(pending).await?;
        }
        Ok(())
    }
}

impl Answers {
    fn add(&mut self, index: Index, outcome: Result<pb::Result, &Error>) {
        let exception = outcome.as_ref().err().map(|error| Exception::from(*error).to_pair());
        let metrics = outcome.as_ref().ok().and_then(|result| result.metrics);
        self.entries.push(pb::ResultOrException {
            index: Some(index),
            result: outcome.ok(),
            exception,
            service_result: None,
            metrics,
        });
    }

    fn byte_len(&self) -> usize {
        self.out.byte_len() + self.inline_bytes
    }

    /// Clients send what is refused here again at once, so the first action must never be.
    fn check_room(&self) -> Result<()> {
        match self.out.heap_bytes() + self.inline_bytes {
            bytes if bytes > self.max_bytes => Err(Error::MultiResultTooLarge(bytes)),
            _ => Ok(()),
        }
    }

    /// Answers gets until one would block, and says how many that was.
    fn read(&mut self, gets: &[(Index, pb::Get)], region: &Region, env: &Env, pace: &mut Pace) -> usize {
        self.entries.reserve(gets.len());
        for (done, (index, get)) in gets.iter().enumerate() {
            let allowed = self.check_room().and_then(|()| pace.spend(16));
            match allowed.and_then(|()| read_get(get, region, env, &mut self.out, pace)) {
                Err(Error::WouldBlock) => return done,
                Err(error) => self.add(*index, Err(&error)),
                Ok(result) => self.add(*index, Ok(result)),
            }
        }
        gets.len()
    }
}
