//! Which throttles a call meets. Each node counts for itself, and takes its share of a limit that is for the cluster.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use hbase_protos::{self as pb, QuotaScope, ThrottleType};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{
    CapacityUnits, QuotaKeeper,
    bucket::{Bucket, Cost, KINDS, limit_of},
};
use crate::{
    catalog::{Quotas, State, Subject},
    env::Env,
    error::Result,
    schema::TableName,
};

/// The name under which HBase keeps the throttle of every server.
pub const EVERY_SERVER: &str = "all";

type Limiter = Arc<Mutex<Vec<Bucket>>>;

#[derive(Default)]
pub struct Limiters {
    /// What they were built from.
    source: Arc<Quotas>,
    layout_version: u64,
    by_subject: HashMap<Subject, Limiter>,
    /// The same limiters, as a call finds them without building a key.
    everyone: Places,
    users: HashMap<String, Places>,
}

#[derive(Default)]
struct Places {
    tables: HashMap<TableName, Limiter>,
    namespaces: HashMap<String, Limiter>,
    anywhere: Option<Limiter>,
    /// For a user whom only these limit.
    bypasses_others: bool,
}

/// A call that has been let through, and is still to be charged for what it reads.
pub struct Ticket {
    env: Env,
    units: CapacityUnits,
    limiters: SmallVec<[Limiter; 4]>,
    paid: Cost,
    since: Duration,
    /// What the tightest limit on bytes has room for, so that a scan can stop there.
    pub read_room_bytes: usize,
}

impl QuotaKeeper {
    /// `None` if no throttle concerns the call. Boxed, so that such calls have small futures.
    pub fn throttle(&self, user: &str, table: &TableName, cost: Cost) -> Result<Option<Box<Ticket>>> {
        if !self.is_on() || table.is_system() {
            return Ok(None);
        } else if !Arc::ptr_eq(&self.limiters.load().source, &self.node.catalog.quotas()) {
            self.rebuild_limiters();
        }
        let all = self.limiters.load();
        let (limiters, decisive) = all.of(user, table);
        if limiters.is_empty() {
            return Ok(None);
        }
        let (env, units, mut room) = (self.node.env().clone(), self.options.units, f64::MAX);
        let now = env.uptime();
        for limiter in &limiters[..decisive] {
            for bucket in limiter.lock().iter_mut() {
                cost.amount(bucket.kind, units).map_or(Ok(()), |amount| bucket.check(amount, now))?;
                room = room.min(match bucket.kind {
                    ThrottleType::RequestSize | ThrottleType::ReadSize => bucket.level(now),
                    ThrottleType::RequestCapacityUnit | ThrottleType::ReadCapacityUnit => {
                        bucket.level(now) * units.read_bytes.get() as f64
                    }
                    _ => f64::MAX,
                });
            }
        }
        let read_room_bytes = room.max(1.0) as usize;
        let ticket = Ticket { env, units, limiters, paid: Cost::default(), since: now, read_room_bytes };
        ticket.charge(cost, now);
        Ok(Some(Box::new(Ticket { paid: cost, ..ticket })))
    }

    /// If the quotas or the regions' places have changed. A limit that stays the same keeps its level.
    pub(super) fn rebuild_limiters(&self) {
        let (_turn, old, state) = (self.rebuilding.lock(), self.limiters.load(), self.node.catalog.state());
        if Arc::ptr_eq(&old.source, &state.quotas) && old.layout_version == state.layout_version {
            return;
        }
        let source = state.quotas.clone();
        let mut new = Limiters { source, layout_version: state.layout_version, ..Limiters::default() };
        for (subject, settings) in &state.quotas.settings {
            if let Subject::User(user) = subject {
                new.users.entry(user.clone()).or_default().bypasses_others = settings.bypass_globals();
            }
            if let Some(throttle) = settings.throttle {
                let limiter = old.by_subject.get(subject).cloned().unwrap_or_default();
                set_limits(&mut limiter.lock(), throttle, || share_of(&state, self.node.boot(), subject));
                new.insert(subject, limiter);
            }
        }
        self.limiters.store(new.into());
    }
}

fn set_limits(buckets: &mut Vec<Bucket>, mut throttle: pb::Throttle, share: impl Fn() -> f64) {
    let bucket = |(kind, words)| {
        let quota = (*limit_of(&mut throttle, kind))?;
        let same = buckets.iter().find(|bucket| (bucket.kind, bucket.quota) == (kind, quota));
        let mut bucket = same.cloned().unwrap_or_else(|| Bucket::new((kind, words), quota));
        bucket.set_share(if quota.scope() == QuotaScope::Cluster { share() } else { 1.0 });
        Some(bucket)
    };
    *buckets = KINDS.into_iter().filter_map(bucket).collect();
}

/// A table's limit is shared as its regions are, and any other evenly.
fn share_of(state: &State, boot: u64, subject: &Subject) -> f64 {
    let (Subject::Table(name) | Subject::UserInTable(_, name)) = subject else {
        return 1.0 / state.members.len().max(1) as f64;
    };
    state.tables.get(name).map_or(1.0, |table| {
        table.regions.values().filter(|region| region.owner == boot).count().max(1) as f64 / table.regions.len() as f64
    })
}

impl Limiters {
    fn insert(&mut self, subject: &Subject, limiter: Limiter) {
        self.by_subject.insert(subject.clone(), limiter.clone());
        let places = match subject {
            Subject::User(user) | Subject::UserInTable(user, _) | Subject::UserInNamespace(user, _) => {
                self.users.entry(user.clone()).or_default()
            }
            Subject::Server(name) if name != EVERY_SERVER => return,
            _ => &mut self.everyone,
        };
        match subject.clone() {
            Subject::Table(table) | Subject::UserInTable(_, table) => places.tables.insert(table, limiter),
            Subject::Namespace(name) | Subject::UserInNamespace(_, name) => places.namespaces.insert(name, limiter),
            Subject::User(_) | Subject::Server(_) => places.anywhere.replace(limiter),
        };
    }

    /// Those that are charged, and how many of the first can refuse. Of a user's own only the narrowest counts.
    fn of(&self, user: &str, table: &TableName) -> (SmallVec<[Limiter; 4]>, usize) {
        if self.source.switches.is_off {
            return Default::default();
        }
        let own = self.users.get(user);
        let others = Some(&self.everyone).filter(|_| own.is_none_or(|own| !own.bypasses_others));
        let own = own.and_then(|own| own.around(table).next_back());
        let limiters: SmallVec<_> = others.into_iter().flat_map(|it| it.around(table)).chain(own).cloned().collect();
        let server_decides = self.source.switches.may_exceed && others.is_some_and(|it| it.anywhere.is_some());
        let decisive = if server_decides { 1 } else { limiters.len() };
        (limiters, decisive)
    }
}

impl Places {
    /// The widest first.
    fn around<'a>(&'a self, table: &TableName) -> impl DoubleEndedIterator<Item = &'a Limiter> + use<'a> {
        [self.anywhere.as_ref(), self.namespaces.get(table.namespace()), self.tables.get(table)].into_iter().flatten()
    }
}

impl Ticket {
    /// For work that has waited its turn since it was admitted.
    pub fn begin(&mut self) {
        self.since = self.env.uptime();
    }

    pub fn settle(self, read_bytes: usize) {
        let now = self.env.uptime();
        self.charge(Cost { read_bytes: read_bytes as u64, time: now - self.since, ..self.paid }, now);
    }

    /// For as much as has not been paid.
    fn charge(&self, cost: Cost, now: Duration) {
        for limiter in &self.limiters {
            for bucket in limiter.lock().iter_mut() {
                let [due, paid] = [cost, self.paid].map(|cost| cost.amount(bucket.kind, self.units).unwrap_or(0.0));
                bucket.take(due - paid, now);
            }
        }
    }
}
