//! One limit of a throttle: an allowance that refills evenly, up to one period's worth.
//!
//! What a read returns is known only afterwards, so a bucket may go into debt. Later calls wait until that is paid.

use std::time::Duration;

use hbase_protos::{self as pb, ThrottleType, TimeUnit};

use super::CapacityUnits;
use crate::error::Error;

/// Each with the words by which clients tell it.
pub const KINDS: [(ThrottleType, &str); 13] = [
    (ThrottleType::RequestNumber, "number of requests"),
    (ThrottleType::RequestSize, "request size limit"),
    (ThrottleType::RequestCapacityUnit, "request capacity unit"),
    (ThrottleType::AtomicRequestNumber, "atomic request number"),
    (ThrottleType::WriteNumber, "number of write requests"),
    (ThrottleType::WriteSize, "write size limit"),
    (ThrottleType::WriteCapacityUnit, "write capacity unit"),
    (ThrottleType::AtomicWriteSize, "atomic write size"),
    (ThrottleType::ReadNumber, "number of read requests"),
    (ThrottleType::ReadSize, "read size limit"),
    (ThrottleType::ReadCapacityUnit, "read capacity unit"),
    (ThrottleType::AtomicReadSize, "atomic read size"),
    (ThrottleType::RequestHandlerUsageMs, "request handler usage time"),
];

pub fn limit_of(throttle: &mut pb::Throttle, kind: ThrottleType) -> &mut Option<pb::TimedQuota> {
    match kind {
        ThrottleType::RequestNumber => &mut throttle.req_num,
        ThrottleType::RequestSize => &mut throttle.req_size,
        ThrottleType::RequestCapacityUnit => &mut throttle.req_capacity_unit,
        ThrottleType::WriteNumber => &mut throttle.write_num,
        ThrottleType::WriteSize => &mut throttle.write_size,
        ThrottleType::WriteCapacityUnit => &mut throttle.write_capacity_unit,
        ThrottleType::ReadNumber => &mut throttle.read_num,
        ThrottleType::ReadSize => &mut throttle.read_size,
        ThrottleType::ReadCapacityUnit => &mut throttle.read_capacity_unit,
        ThrottleType::AtomicRequestNumber => &mut throttle.atomic_req_num,
        ThrottleType::AtomicWriteSize => &mut throttle.atomic_write_size,
        ThrottleType::AtomicReadSize => &mut throttle.atomic_read_size,
        ThrottleType::RequestHandlerUsageMs => &mut throttle.req_handler_usage_ms,
    }
}

/// What a call asks of one region.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub reads: u64,
    pub writes: u64,
    pub write_bytes: u64,
    /// Whether it has an increment, an append or a condition.
    pub is_atomic: bool,
    /// These two are 0 until it has run.
    pub read_bytes: u64,
    pub time: Duration,
}

impl Cost {
    pub const READ: Self =
        Self { reads: 1, writes: 0, write_bytes: 0, is_atomic: false, read_bytes: 0, time: Duration::ZERO };

    /// `None` if a limit of that kind does not concern the call.
    pub(super) fn amount(&self, kind: ThrottleType, units: CapacityUnits) -> Option<f64> {
        let Self { reads, writes, read_bytes, write_bytes, is_atomic, time } = *self;
        let read_units = read_bytes.div_ceil(units.read_bytes.get());
        let write_units = write_bytes.div_ceil(units.write_bytes.get());
        let (is_concerned, amount) = match kind {
            ThrottleType::RequestNumber => (true, reads + writes),
            ThrottleType::RequestSize => (true, read_bytes + write_bytes),
            ThrottleType::RequestCapacityUnit => (true, read_units + write_units),
            ThrottleType::WriteNumber => (writes > 0, writes),
            ThrottleType::WriteSize => (writes > 0, write_bytes),
            ThrottleType::WriteCapacityUnit => (writes > 0, write_units),
            ThrottleType::ReadNumber => (reads > 0, reads),
            ThrottleType::ReadSize => (reads > 0, read_bytes),
            ThrottleType::ReadCapacityUnit => (reads > 0, read_units),
            ThrottleType::AtomicRequestNumber => (is_atomic, reads + writes),
            ThrottleType::AtomicWriteSize => (is_atomic, write_bytes),
            ThrottleType::AtomicReadSize => (is_atomic, read_bytes),
            ThrottleType::RequestHandlerUsageMs => return Some(time.as_secs_f64() * 1000.0),
        };
        is_concerned.then_some(amount as f64)
    }
}

#[derive(Clone, Debug)]
pub struct Bucket {
    pub kind: ThrottleType,
    pub quota: pb::TimedQuota,
    words: &'static str,
    /// This node's share of the quota.
    limit: f64,
    level: f64,
    /// The uptime at which it had that level.
    filled_at: Duration,
}

impl Bucket {
    /// It starts full.
    pub fn new((kind, words): (ThrottleType, &'static str), quota: pb::TimedQuota) -> Self {
        let limit = quota.soft_limit().max(1) as f64;
        Self { kind, quota, words, limit, level: limit, filled_at: Duration::ZERO }
    }

    pub fn set_share(&mut self, share: f64) {
        self.limit = (self.quota.soft_limit() as f64 * share).max(1.0);
    }

    pub fn level(&mut self, now: Duration) -> f64 {
        let refill = now.saturating_sub(self.filled_at).as_secs_f64() * self.per_second();
        (self.level, self.filled_at) = (self.limit.min(self.level + refill), now.max(self.filled_at));
        self.level
    }

    /// A call that is larger than the limit passes when the bucket is full, or it never could.
    pub fn check(&mut self, amount: f64, now: Duration) -> Result<(), Error> {
        let lack = amount.clamp(1.0, self.limit) - self.level(now);
        if lack <= 0.0 {
            return Ok(());
        }
        let wait_ms = (lack / self.per_second() * 1000.0).ceil() as u64;
        // Clients parse this, and sleep for that long.
        let parts = [(wait_ms / 3_600_000, "hrs, "), (wait_ms / 60_000 % 60, "mins, "), (wait_ms / 1000 % 60, "sec, ")];
        let parts = parts.iter().filter(|(count, _)| *count > 0).map(|(count, unit)| format!("{count}{unit}"));
        let wait: String = parts.collect();
        Err(Error::Throttled(format!("{} exceeded - wait {wait}{}ms", self.words, wait_ms % 1000)))
    }

    pub fn take(&mut self, amount: f64, now: Duration) {
        self.level = self.level(now) - amount;
    }

    fn per_second(&self) -> f64 {
        let period_seconds = match self.quota.time_unit() {
            TimeUnit::Nanoseconds => 1e-9,
            TimeUnit::Microseconds => 1e-6,
            TimeUnit::Milliseconds => 1e-3,
            TimeUnit::Seconds => 1.0,
            TimeUnit::Minutes => 60.0,
            TimeUnit::Hours => 3600.0,
            TimeUnit::Days => 86_400.0,
        };
        self.limit / period_seconds
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn per_minute(limit: u64) -> Bucket {
        let quota =
            pb::TimedQuota { time_unit: TimeUnit::Minutes.into(), soft_limit: Some(limit), ..Default::default() };
        Bucket::new(KINDS[0], quota)
    }

    fn wait(bucket: &mut Bucket, amount: f64, seconds: u64) -> String {
        let now = Duration::from_secs(seconds);
        let refusal = bucket.check(amount, now).map(|()| bucket.take(amount, now)).err();
        refusal.map(|error| error.to_string().replace("number of requests exceeded - wait ", "")).unwrap_or_default()
    }

    #[test]
    fn it_refills_evenly_and_holds_one_period() {
        let bucket = &mut per_minute(30);
        assert_eq!([wait(bucket, 30.0, 1000), wait(bucket, 1.0, 1000)], ["", "2sec, 0ms"]);
        assert_eq!([wait(bucket, 1.0, 1002), wait(bucket, 1.0, 1003)], ["", "1sec, 0ms"]);
        assert_eq!([wait(bucket, 30.0, 9000), wait(bucket, 1.0, 9000)], ["", "2sec, 0ms"]);
    }

    #[test]
    fn a_call_above_the_limit_passes_and_is_paid_for() {
        let bucket = &mut per_minute(60);
        assert_eq!([wait(bucket, 3780.0, 0), wait(bucket, 1.0, 0)], ["", "1hrs, 2mins, 1sec, 0ms"]);
    }

    #[test]
    fn a_share_narrows_it() {
        let bucket = &mut per_minute(60);
        bucket.set_share(0.25);
        assert_eq!([wait(bucket, 15.0, 0), wait(bucket, 1.0, 0)], ["", "4sec, 0ms"]);
    }
}
