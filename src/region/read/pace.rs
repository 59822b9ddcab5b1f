//! How long a read may go on, and whether it may wait for storage.

use std::time::{Duration, Instant};

use crate::{
    cell::Io,
    env::Env,
    error::{Error, Result},
    region::{Charge, Host},
};

/// A step is a cell or a row looked at, or this many bytes copied.
const BYTES_PER_STEP: usize = 256;
/// About a tenth of a millisecond: as long as one call may hold up the others on its connection.
const INLINE_STEPS: usize = 8192;
/// After this it starts to load no block. Simulated storage has none resident, so the real clock upsets no seeded run.
const INLINE_TIME: Duration = Duration::from_micros(200);
/// More than the reply to a scan with a client's default settings.
const UNCHARGED_BYTES: usize = 3 << 20;
const STEPS_BETWEEN_CLOCK_READS: usize = 256;

pub struct Pace {
    steps_left: usize,
    steps_between_clock_reads: usize,
    kind: Kind,
    is_overdue: bool,
    scanned_bytes: u64,
    /// How large the output may grow before the next charge.
    covered_bytes: usize,
    charge: Option<Charge>,
}

enum Kind {
    Inline(Io),
    Patient,
    Until(Env, Duration),
}

impl Pace {
    /// For a connection's own task. The read fails with [`Error::WouldBlock`] on a cache miss, or if it is long.
    pub fn inline() -> Self {
        Self::new(Kind::Inline(Io::CacheOnly), INLINE_STEPS)
    }

    /// The same, for a client's lone read. Handing it to another thread costs about as much as loading a block that
    /// the kernel holds, and pays only if that thread finds a core. Otherwise the read loads a few such blocks itself.
    pub fn first_try(env: &Env) -> Self {
        let io = if env.has_spare_core() { Io::CacheOnly } else { Io::ReadResident(Instant::now() + INLINE_TIME) };
        Self::new(Kind::Inline(io), INLINE_STEPS)
    }

    /// For another thread, where it may be long, but still fails on a cache miss.
    pub fn cached() -> Self {
        Self::new(Kind::Inline(Io::CacheOnly), usize::MAX)
    }

    pub fn patient() -> Self {
        Self::new(Kind::Patient, usize::MAX)
    }

    /// Patient, but returns what it has once `env`'s uptime passes `deadline`. It always gets a little further.
    pub fn until(env: Env, deadline: Duration) -> Self {
        Self::new(Kind::Until(env, deadline), STEPS_BETWEEN_CLOCK_READS)
    }

    fn new(kind: Kind, steps_left: usize) -> Self {
        let steps_between_clock_reads = STEPS_BETWEEN_CLOCK_READS;
        Self {
            steps_left,
            steps_between_clock_reads,
            kind,
            is_overdue: false,
            scanned_bytes: 0,
            covered_bytes: UNCHARGED_BYTES,
            charge: None,
        }
    }

    /// Whether a patient read has gone on for longer than an inline one may.
    pub fn is_long(&self) -> bool {
        matches!(self.kind, Kind::Patient) && usize::MAX - self.steps_left > INLINE_STEPS
    }

    pub fn is_inline(&self) -> bool {
        matches!(self.kind, Kind::Inline(_))
    }

    #[inline]
    pub fn is_overdue(&self) -> bool {
        self.is_overdue
    }

    /// For a filter that can spend a good part of a second on one cell, and would overrun the deadline by minutes.
    pub(super) fn allow_slow_filter(&mut self) -> Result<()> {
        match self.kind {
            Kind::Inline(_) => return Err(Error::WouldBlock),
            Kind::Patient => {}
            Kind::Until(..) => (self.steps_left, self.steps_between_clock_reads) = (2, 2),
        }
        Ok(())
    }

    pub(super) fn io(&self, cache_blocks: bool) -> Io {
        match self.kind {
            Kind::Inline(io) if cache_blocks => io,
            Kind::Inline(_) => Io::CacheOnly,
            _ if cache_blocks => Io::Read,
            _ => Io::ReadUncached,
        }
    }

    /// Lets the read's output grow to `bytes`, unless other large reads have taken the memory. One alone always may.
    #[inline]
    pub(super) fn cover(&mut self, bytes: usize, host: &Host) -> Result<()> {
        if bytes > self.covered_bytes { self.charge(bytes, host) } else { Ok(()) }
    }

    #[cold]
    fn charge(&mut self, bytes: usize, host: &Host) -> Result<()> {
        (self.covered_bytes, self.charge) = (bytes + UNCHARGED_BYTES, None);
        let others = host.large_reads.get();
        if others > 0 && others + self.covered_bytes > host.memory.in_flight_bytes() {
            return Err(Error::RegionTooBusy("Other large reads have taken the memory for replies".into()));
        }
        self.charge = Some(Charge::new(host.large_reads.clone(), self.covered_bytes));
        Ok(())
    }

    /// The size of the cells looked at since the last call.
    pub fn take_scanned_bytes(&mut self) -> u64 {
        std::mem::take(&mut self.scanned_bytes)
    }

    #[inline]
    pub(super) fn spend_on_cell(&mut self, bytes: usize) -> Result<()> {
        self.scanned_bytes += bytes as u64;
        self.spend(1 + bytes / BYTES_PER_STEP)
    }

    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        match self.steps_left.checked_sub(steps) {
            Some(left) => self.steps_left = left,
            None => self.run_out()?,
        }
        Ok(())
    }

    #[cold]
    fn run_out(&mut self) -> Result<()> {
        match &self.kind {
            Kind::Inline(_) => return Err(Error::WouldBlock),
            Kind::Patient => {}
            Kind::Until(env, deadline) => self.is_overdue = env.uptime() >= *deadline,
        }
        self.steps_left = self.steps_between_clock_reads;
        Ok(())
    }
}
