//! When one connection makes its calls.
//!
//! At a fixed rate, call `n` is due at `n / rate`, and its latency counts from then even if it had to wait for room
//! or be sent again. So a server that stalls is charged for every call that it kept waiting.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use grampus::{
    cell::CellBlock,
    rpc::{Answer, Client, RemoteError},
};
use grampus_bench::linux::Timer;

use crate::{Beside, Plan, Result, calls::Call, latencies::Latencies};

/// How long after the end the last answer may come.
const PATIENCE: Duration = Duration::from_secs(60);
/// The stock client's first pause.
const RETRY_PAUSE: Duration = Duration::from_millis(100);
const REFUSALS: [&str; 2] = [".RegionTooBusyException", ".CallQueueTooBigException"];

#[derive(Default)]
pub struct Tally {
    /// Single gets and puts that were answered.
    pub calls: u64,
    /// Theirs, at a fixed rate only: in a closed loop the depth sets them.
    pub latencies: Latencies,
    pub refusals: u64,
    pub rows_beside: u64,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.latencies.append(other.latencies);
        self.refusals += other.refusals;
        self.rows_beside += other.rows_beside;
    }
}

struct Pending {
    call: Call,
    due: Instant,
}

pub struct Connection {
    plan: Arc<Plan>,
    random: fastrand::Rng,
    client: Client,
    cells: CellBlock,
    in_flight: foldhash::HashMap<u32, Pending>,
    /// With the times, rising, at which to send them again.
    refused: VecDeque<(Instant, Pending)>,
    /// The long call to start next. `None` while one is under way.
    beside: Option<Call>,
    tally: Tally,
}

impl Connection {
    pub async fn open(plan: Arc<Plan>, random: fastrand::Rng) -> Result<Self> {
        let client = Client::connect(&plan.server, "ClientService").await?;
        let (cells, in_flight, refused, tally) = Default::default();
        Ok(Self { plan, random, client, cells, in_flight, refused, beside: None, tally })
    }

    pub async fn run(mut self, start: Instant, end: Instant) -> Result<Tally> {
        let mut timer = Timer::new()?;
        let mut started = 0;
        self.beside = self.first_beside();
        loop {
            let now = Instant::now();
            let mut wake = end + PATIENCE;
            if now >= wake {
                return Err(format!("{} calls were never answered", self.in_flight.len() + self.refused.len()).into());
            }
            while started - self.tally.calls < self.plan.depth.get().into() {
                let due = self.plan.rate.map_or(now, |rate| start + Duration::from_secs(started) / rate.get());
                if due >= end {
                    break;
                }
                if due > now {
                    wake = due;
                    break;
                }
                let row = self.random.u32(..self.plan.rows.get());
                let call = if self.random.u8(..100) < self.plan.put_percent { Call::Put(row) } else { Call::Get(row) };
                self.send(Pending { call, due });
                started += 1;
            }
            // A scanner that is left open at the end lapses with its lease.
            if let Some(call) = self.beside.take_if(|_| now < end) {
                self.send(Pending { call, due: now });
            }
            while let Some((_, pending)) = self.refused.pop_front_if(|(at, _)| *at <= now) {
                self.send(pending);
            }
            if wake >= end && self.in_flight.is_empty() && self.refused.is_empty() {
                return Ok(self.tally);
            }
            let wake = self.refused.front().map_or(wake, |(at, _)| wake.min(*at));
            tokio::select! {
                biased;
                answer = self.client.receive() => self.accept(answer?)?,
                slept = timer.sleep_until(wake) => slept?,
            }
        }
    }

    fn first_beside(&mut self) -> Option<Call> {
        self.plan.beside.map(|beside| match beside {
            Beside::Scan => Call::Scan(0, None),
            Beside::GetBatches => Call::Gets(Call::batch_rows(&self.plan, &mut self.random)),
            Beside::PutBatches => Call::Puts(Call::batch_rows(&self.plan, &mut self.random)),
        })
    }

    fn send(&mut self, pending: Pending) {
        self.in_flight.insert(pending.call.send(&self.plan, &mut self.client, &mut self.cells), pending);
    }

    fn accept(&mut self, Answer { call_id, outcome }: Answer) -> Result<()> {
        let pending = self.in_flight.remove(&call_id).ok_or("wrong answer: to a call that is not in flight")?;
        let is_refusal = |error: &RemoteError| REFUSALS.iter().any(|class| error.class.ends_with(class));
        match outcome.map_err(Into::into).and_then(|response| pending.call.check(&self.plan, response)) {
            Ok(_) if matches!(pending.call, Call::Get(_) | Call::Put(_)) => {
                self.tally.calls += 1;
                if self.plan.rate.is_some() {
                    self.tally.latencies.push(pending.due.elapsed());
                }
            }
            Ok(progress) => {
                self.tally.rows_beside += u64::from(progress.rows);
                self.beside = progress.next.or_else(|| self.first_beside());
            }
            Err(error) if error.downcast_ref().is_some_and(is_refusal) => {
                self.tally.refusals += 1;
                self.refused.push_back((Instant::now() + RETRY_PAUSE, pending));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
