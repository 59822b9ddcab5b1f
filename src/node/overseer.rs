//! The master's watch over the members: it buries the dead, and finds an owner for each region that has none.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures_util::future::{join_all, try_join_all};

use super::{Node, balancer::Placement, lease};
use crate::{
    catalog::{Change, Member, RegionSet, StoredRegion},
    error::Result,
    log::Position,
    storage::Backoff,
};

const TICK: Duration = Duration::from_secs(1);
/// When all nodes start together, the first waits for the others, or it would be given every region.
const GATHERING: Duration = Duration::from_secs(3);
/// A member that keeps its lease and yet stays silent for so long is cut off from the master, and cannot flush.
const MOST_SILENT_TICKS: u32 = 15;

impl Node {
    pub(super) async fn run_overseer(self: Arc<Self>) -> Result<()> {
        if let Some(uplink) = &self.uplink {
            let most_silent_ticks = MOST_SILENT_TICKS.max(uplink.membership.term.as_secs() as u32);
            self.spawn_vital(self.clone().run_expeller(most_silent_ticks));
            let is_first_back = {
                let state = self.catalog.state();
                !state.wals.contains_key(&self.boot()) && state.servable_regions().next().is_some()
            };
            if is_first_back {
                self.env().sleep(GATHERING).await;
            }
        }
        // The layout in which every region had an owner.
        let mut settled = None;
        loop {
            let ring = self.bell.next_ring();
            let bury = |Member { boot, name, .. }| {
                tracing::warn!(
                    "{}:{} has lost its lease, and the others take its regions. See its log",
                    name.host_name,
                    name.port()
                );
                self.bury(boot, Vec::new())
            };
            try_join_all(self.departed().into_iter().map(bury)).await?;
            let version = self.catalog.state().layout_version;
            if settled != Some(version) {
                let (changes, are_all) = self.plan_assignments();
                settled = (are_all && changes.is_empty()).then_some(version);
                if !changes.is_empty() {
                    self.catalog.commit(changes).await?;
                }
            }
            ring.await;
        }
    }

    /// Only for one that can answer no more reads. `changes` go into the same commit, and come first.
    pub(super) async fn bury(&self, boot: u64, changes: Vec<Change>) -> Result<()> {
        let _turn = self.reign()?.turn_of(boot).lock_owned().await;
        self.bury_in_order(&[boot], changes).await
    }

    /// Their turns must be held.
    async fn bury_in_order(&self, boots: &[u64], mut changes: Vec<Change>) -> Result<()> {
        let names: Vec<_> = {
            let state = self.catalog.state();
            let is_unburied = |boot: &&u64| state.members.contains_key(boot) || state.unburied_wal(**boot).is_some();
            let burials: Vec<_> = boots.iter().filter(is_unburied).copied().map(Change::Bury).collect();
            changes = if burials.is_empty() { Vec::new() } else { [changes, burials].concat() };
            boots.iter().map(|boot| state.members.get(boot).map(|member| member.name.clone())).collect()
        };
        if !changes.is_empty() {
            self.catalog.commit(changes).await?;
            self.garbage_made.notify_one();
        }
        let reign = self.reign()?;
        boots.iter().zip(names).for_each(|(boot, name)| reign.note_burial(*boot, name));
        Ok(())
    }

    /// The members whose leases have ended.
    fn departed(&self) -> Vec<Member> {
        let (Some(uplink), state) = (&self.uplink, self.catalog.state()) else { return Vec::new() };
        let has_ended = |member: &&Member| member.seat.is_some_and(|seat| uplink.membership.has_ended(seat));
        state.members.values().filter(has_ended).cloned().collect()
    }

    /// With whether they leave no region waiting.
    fn plan_assignments(&self) -> (Vec<Change>, bool) {
        self.board.with_closed(|closed| {
            let state = self.catalog.state();
            // A stranger may have buried its own forerunner before that one's read lease had ended.
            let may_assign = self.uplink.is_none() || state.strangers_to(state.cluster.epoch).is_empty();
            let orphans: Vec<_> = state.servable_regions().filter(|it| state.owner_of(it).is_none()).collect();
            if orphans.is_empty() {
                return (Vec::new(), true);
            }
            let willing = Some(state.willing_boots()).filter(|boots| !boots.is_empty());
            let boots = willing.unwrap_or_else(|| state.ready_members().map(|member| member.boot).collect());
            let mut placement = Placement::new(&state, &boots);
            // One that is closed for a change must not be written again before that is committed.
            let free = orphans.into_iter().filter(|region| may_assign && !closed.contains(&region.info.id));
            let placed = free.filter_map(|StoredRegion { info, logs, .. }| match logs.last() {
                Some(log) => Some((info, placement.bequeath(&info.table, *log)?)),
                None => Some((info, placement.place(&info.table)?)),
            });
            (RegionSet::group(placed).map(Change::Assign).collect(), false)
        })
    }

    /// Deals with those of whom etcd knows nothing, or says that they live.
    async fn run_expeller(self: Arc<Self>, most_silent_ticks: u32) -> Result<()> {
        let (reign, mut expelled) = (self.reign()?, BTreeSet::new());
        let strangers = self.catalog.state().strangers_to(self.member.epoch());
        if !strangers.is_empty() {
            self.expel(&strangers).await?;
        }
        loop {
            self.env().sleep(TICK).await;
            let members: BTreeSet<_> = self.catalog.state().members.keys().copied().collect();
            expelled.retain(|boot| members.contains(boot));
            for boot in members.into_iter().filter(|boot| *boot != self.boot()) {
                if reign.note_tick(boot) > most_silent_ticks && expelled.insert(boot) {
                    tracing::warn!(
                        "the node of boot {boot} is silent, and is being fenced. Check that it can reach this one"
                    );
                    let node = self.clone();
                    self.spawn_vital(async move { node.expel(&[boot]).await });
                }
            }
        }
    }

    /// Fences their WALs, and waits until they can no longer be unaware of that. Lone servers' WALs follow each other,
    /// so they are buried in the order of their boots.
    async fn expel(&self, boots: &[u64]) -> Result<()> {
        let reign = self.reign()?;
        let fence = |boot: u64| async move {
            // Without its turn it could still raise its floor and delete what lies below, where a marker stops no one.
            let (turn, mut backoff) = (reign.turn_of(boot).lock_owned().await, Backoff::default());
            let wal = self.catalog.state().unburied_wal(boot);
            while let Some(wal) = wal
                && let Err(error) = self.wal_place(wal).fence(Position(wal.floor)).await
            {
                backoff.wait(self.env(), "cannot yet fence a lost node", &error).await;
            }
            turn
        };
        let _turns = join_all(boots.iter().copied().map(fence)).await;
        self.env().sleep(lease::TERM + lease::MARGIN).await;
        self.bury_in_order(boots, Vec::new()).await
    }
}
