//! Takes the catalog over, which makes a node the master, and holds what only a master needs.
//!
//! A master stays one for as long as it lives. If it loses its lease or the catalog, it starts again as a new node.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use hbase_protos as pb;
use parking_lot::Mutex;

use super::{Node, collector::Leftovers, wal_place};
use crate::{
    catalog::{Catalog, Change, Cluster, Member, State},
    cluster::Membership,
    env::Env,
    error::{Error, Result},
    log::Position,
    storage::{Storage, WAL_FOLDER, list_numbered, persist},
};

/// HBase forgets none, but its servers do not come and go as ours may.
const MOST_DEAD_SERVERS: usize = 1000;

pub(super) struct Reign {
    /// Held from the choice of a boot until its commit.
    pub admissions: tokio::sync::Mutex<()>,
    /// Held for a round of the balancer. The boots that the last one filled, and its uptime.
    pub balancing: tokio::sync::Mutex<(Vec<u64>, Duration)>,
    /// By boot.
    contacts: Mutex<BTreeMap<u64, Contact>>,
    /// Oldest first.
    dead: Mutex<Vec<pb::ServerName>>,
    /// Until the collector takes them.
    pub leftovers: Mutex<Option<Leftovers>>,
}

#[derive(Default)]
struct Contact {
    turn: Arc<tokio::sync::Mutex<()>>,
    silent_ticks: u32,
}

/// A node's bid for the catalog.
pub(super) struct Bid<'a> {
    pub env: &'a Env,
    pub catalog: &'a Catalog,
    pub data: Arc<dyn Storage>,
    pub wals: Arc<dyn Storage>,
    /// Unless they are with the data.
    pub wal_location: Option<String>,
    /// Its boot is 0 if it has yet to join.
    pub member: Member,
    pub membership: Option<&'a Membership>,
    pub former_epoch: Option<u64>,
    pub may_end_cluster: bool,
}

impl Bid<'_> {
    /// Returns the node's boot, and what the catalog said of the last master.
    pub async fn win(self) -> Result<(Reign, u64, Cluster)> {
        let (env, catalog) = (self.env, self.catalog);
        let wal_boots = self.take_catalog().await?;
        let last = catalog.state().cluster.clone();
        let list = move |data: &dyn Storage| Leftovers::list(data, wal_boots.clone(), last.boot);
        let leftovers = unless_fenced(catalog, persist(env, &self.data, list).await).await?;

        // The last master may have admitted it, and died before it could say so.
        let admitted = self.member.seat.and_then(|seat| catalog.state().boot_in(seat));
        let boot = admitted.unwrap_or(last.boot + 1);
        let strangers = catalog.state().strangers_to(0);
        let mut changes = vec![Change::Cluster(Cluster {
            id: if last.id.is_empty() { random_uuid(env) } else { last.id.clone() },
            is_serving: true,
            server: self.member.address(),
            wal_location: self.wal_location,
            epoch: self.member.epoch(),
            master: boot,
            ..last
        })];
        changes.extend(admitted.is_none().then_some(Change::PutMember(Member { boot, ..self.member })));
        // A lone server waits out the others' read leases while it replays, so it need not wait to bury them.
        if self.membership.is_none() {
            let may_be_node =
                |boot: &&u64| catalog.state().members.get(boot).is_none_or(|member| member.seat.is_some());
            let wal = |boot: &u64| catalog.state().wals.get(boot).copied().filter(|_| self.wals.disk().is_none());
            let wals: Vec<_> = strangers.iter().filter(may_be_node).filter_map(wal).collect();
            if !wals.is_empty() {
                // The fence ends their master, and they must then find that they may not choose another.
                catalog.commit(std::mem::take(&mut changes)).await?;
            }
            for wal in wals {
                unless_fenced(catalog, wal_place(env, &self.wals, wal).fence(Position(wal.floor)).await).await?;
            }
            changes.extend(strangers.into_iter().map(Change::Bury));
        }
        catalog.commit(changes).await?;
        let (admissions, balancing, contacts, dead) = Default::default();
        Ok((Reign { admissions, balancing, contacts, dead, leftovers: Mutex::new(Some(leftovers)) }, boot, last))
    }

    /// Only if the WALs that it names are at hand. Says which WALs are.
    async fn take_catalog(&self) -> Result<Vec<u64>> {
        let mut boots = list_wals(self.env, &self.wals).await?;
        loop {
            let admit = |state: &State| {
                self.check_right_to_rule(state)?;
                check_wal_is_at_hand(state, self.wal_location.as_deref(), &boots)
            };
            let outcome = self.catalog.take_over(&admit).await;
            let Err(refusal @ Error::CannotStart(_)) = outcome else { return outcome.map(|()| boots) };
            // Another server may have begun its WAL since the listing.
            let again = list_wals(self.env, &self.wals).await?;
            if again == boots {
                return Err(refusal);
            }
            boots = again;
        }
    }

    /// It spares a rightful master a needless fence. Safety rests on the fence alone.
    fn check_right_to_rule(&self, state: &State) -> Result<()> {
        let Cluster { epoch, server, .. } = &state.cluster;
        // Or the two would take the bucket from each other for ever.
        if self.former_epoch.is_some_and(|former| ![former, self.member.epoch()].contains(epoch)) {
            let how = if *epoch == 0 { "alone" } else { "with another etcd" };
            return Err(Error::CannotStart(format!(
                "the server {server} has taken over {}, {how}",
                self.data.location()
            )));
        }
        match self.membership {
            Some(membership) if !membership.is_sure() => Err(Error::NotMaster("its lease is in doubt".into())),
            Some(_) if self.member.boot > 0 => check_not_buried(state, self.member.boot),
            None if *epoch != 0 && !self.may_end_cluster => Err(Error::CannotStart(format!(
                "{} belongs to a cluster, whose master was last {server}. Give --etcd to join it, or --leave-cluster to \
                 fence all its nodes and serve alone",
                self.data.location()
            ))),
            _ => Ok(()),
        }
    }
}

impl Reign {
    /// Held while a member's commit or report is taken, and while it is buried.
    pub fn turn_of(&self, boot: u64) -> Arc<tokio::sync::Mutex<()>> {
        self.contacts.lock().entry(boot).or_default().turn.clone()
    }

    pub fn note_poll(&self, boot: u64) {
        self.contacts.lock().entry(boot).or_default().silent_ticks = 0;
    }

    /// Returns how many ticks have passed since its last poll. A master that was paused counts none meanwhile.
    pub fn note_tick(&self, boot: u64) -> u32 {
        let mut contacts = self.contacts.lock();
        let contact = contacts.entry(boot).or_default();
        contact.silent_ticks += 1;
        contact.silent_ticks
    }

    pub fn note_burial(&self, boot: u64, name: Option<pb::ServerName>) {
        self.contacts.lock().remove(&boot);
        let mut dead = self.dead.lock();
        dead.extend(name);
        let excess = dead.len().saturating_sub(MOST_DEAD_SERVERS);
        dead.drain(..excess);
    }
}

impl Node {
    pub fn is_master(&self) -> bool {
        self.reign.get().is_some()
    }

    pub fn check_is_master(&self) -> Result<()> {
        match (self.reign()?, self.check_lease()) {
            // So that the client looks for another master.
            (_, Err(error)) if self.uplink.is_some() => Err(Error::NotMaster(error.to_string())),
            (_, outcome) => outcome,
        }
    }

    /// Those that this master has buried, and that have not come back.
    pub fn dead_servers(&self) -> Result<Vec<pb::ServerName>> {
        let (mut dead, state) = (self.reign()?.dead.lock(), self.catalog.state());
        dead.retain(|name| state.member_at(name).is_none());
        Ok(dead.clone())
    }

    /// Returns those that were not on the list.
    pub fn clear_dead_servers(&self, mut names: Vec<pb::ServerName>) -> Result<Vec<pb::ServerName>> {
        let mut dead = self.reign()?.dead.lock();
        names.retain(|name| dead.extract_if(.., |dead| dead == name).count() == 0);
        Ok(names)
    }

    pub(super) fn reign(&self) -> Result<&Reign> {
        self.reign.get().ok_or_else(|| {
            Error::NotMaster(format!(
                "This node is a backup master. The master is {}",
                self.catalog.state().cluster.server
            ))
        })
    }

    /// For a node that has been following another.
    pub(super) async fn succeed(self: &Arc<Self>) -> Result<()> {
        let bid = Bid {
            env: self.env(),
            catalog: &self.catalog,
            data: self.host.storage.clone(),
            wals: Arc::new(self.host.wal_space.clone()),
            wal_location: self.wal_location.clone(),
            member: self.member.clone(),
            membership: self.uplink.as_ref().map(|uplink| &*uplink.membership),
            former_epoch: Some(self.member.epoch()),
            may_end_cluster: false,
        };
        let (reign, ..) = bid.win().await?;
        self.board.mirror(&[], Vec::new());
        self.crown(reign);
        Ok(())
    }

    pub(super) fn crown(self: &Arc<Self>, reign: Reign) {
        assert!(self.reign.set(reign).is_ok(), "a node takes over once");
        tracing::info!("this node is the master");
        self.spawn_vital(self.clone().run_overseer());
        if self.uplink.is_some() {
            self.spawn_vital(self.clone().run_balancer());
            self.spawn(self.clone().run_evacuator());
        }
        self.garbage_made.notify_one();
        self.bell.ring();
    }
}

/// A catalog that is older than the boot cannot tell.
pub(super) fn check_not_buried(state: &State, boot: u64) -> Result<()> {
    match state.cluster.boot >= boot && !state.members.contains_key(&boot) {
        true => Err(Error::Expelled("the master has taken it for dead".into())),
        false => Ok(()),
    }
}

async fn list_wals(env: &Env, storage: &Arc<dyn Storage>) -> Result<Vec<u64>> {
    let list =
        |storage: &dyn Storage| Ok(list_numbered(storage, WAL_FOLDER)?.into_iter().map(|(boot, _)| boot).collect());
    persist(env, storage, list).await
}

/// `boots` are those of the WALs at `location`. A WAL at another address could be an old copy, which would read as
/// one that simply ends, and the same address may be another machine's disk.
fn check_wal_is_at_hand(state: &State, location: Option<&str>, boots: &[u64]) -> Result<()> {
    let recorded = state.cluster.wal_location.as_deref();
    let are_listed = || location.is_none() || state.wals.keys().all(|boot| boots.contains(boot));
    if state.wals.is_empty() || (recorded == location && are_listed()) {
        return Ok(());
    }
    let option = recorded.map_or("no --wal".into(), |recorded| format!("--wal {recorded}"));
    Err(Error::CannotStart(format!(
        "the server {} ran with {option} and has not stopped cleanly, and its WAL is not in {}. Start where that WAL \
         is, with {option}; a clean stop then frees the choice. If it is lost, run `grampus verify --salvage` with the same option",
        state.cluster.server,
        location.unwrap_or("the storage itself")
    )))
}

/// What a later owner has written or deleted looks like damage.
pub(super) async fn unless_fenced<T>(catalog: &Catalog, outcome: Result<T>) -> Result<T> {
    if matches!(outcome, Err(Error::Corrupt { .. })) {
        catalog.confirm_ownership().await?;
    }
    outcome
}

/// Of version 4.
pub(super) fn random_uuid(env: &Env) -> String {
    let (high, low) = (env.random() & !0xf000 | 0x4000, env.random() >> 2 | 1 << 63);
    let (high, low) = (format!("{high:016x}"), format!("{low:016x}"));
    [&high[..8], &high[8..12], &high[12..], &low[..4], &low[4..]].join("-")
}
