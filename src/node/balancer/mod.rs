//! Moves regions between nodes: on request, off a node that is leaving, and to even the load. A move copies no data.

mod plan;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use hbase_protos as pb;
pub(super) use plan::Placement;

use super::{
    Node,
    errands::{Duty, Errand},
};
use crate::{
    catalog::{Change, NewStanding, RegionSet, Standing, State, Switch},
    error::{Error, Result},
    schema::{RegionInfo, TableName},
};

/// HBase's. A round is also run whenever a node comes or goes.
const PERIOD: Duration = Duration::from_secs(300);
const TICK: Duration = Duration::from_millis(200);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);
/// Regions that move together are closed until the last of them is flushed.
const REGIONS_AT_ONCE: usize = 32;
const TABLES_AT_ONCE: usize = 8;

/// A region, and the boot that it goes to.
type Move = (RegionInfo, u64);

impl Node {
    /// To any other node, unless one is named.
    pub async fn move_region(&self, name: &[u8], to: Option<&pb::ServerName>) -> Result<()> {
        let info = self.find_region(name)?;
        let to = {
            let state = self.catalog.state();
            let owner = match self.system_region_of(&info.table) {
                Some(_) => self.boot(),
                None => state.servable_region(&info).ok_or_else(|| Error::RegionNotOpen(info.to_string()))?.owner,
            };
            let (willing, named) = (state.willing_boots(), to.map(|to| (to, state.member_at(to))));
            let others: Vec<_> = willing.iter().copied().filter(|boot| *boot != owner).collect();
            match named {
                None => Placement::new(&state, &others).place(&info.table),
                Some((_, Some(member))) if member.boot == owner => None,
                Some((_, Some(member))) if willing.contains(&member.boot) => Some(member.boot),
                Some((to, _)) => {
                    let server = format!("{:.300}:{}", to.host_name.escape_debug().to_string(), to.port());
                    return Err(Error::Invalid(format!("{server} is not a live server that takes regions")));
                }
            }
        };
        if to.is_some() && self.system_region_of(&info.table).is_some() {
            return Err(Error::Invalid(format!("{info} is a view of the catalog, and stays with the master")));
        }
        self.move_regions(Vec::from_iter(to.map(|to| (info, to)))).await
    }

    /// Says how many moves it has planned.
    pub async fn balance(&self, is_dry_run: bool) -> Result<usize> {
        let mut last_round = self.reign()?.balancing.lock().await;
        let willing = self.catalog.state().willing_boots();
        let moves = if willing.len() < 2 { Vec::new() } else { self.plan_round().await? };
        let count = moves.len();
        if !is_dry_run {
            self.move_regions(moves).await?;
            *last_round = (willing, self.env().uptime());
        }
        Ok(count)
    }

    async fn plan_round(&self) -> Result<Vec<Move>> {
        let findings = self.ask_every_member(&Errand::new(Duty::Measure, Vec::new())).await?;
        let rates = findings.into_iter().flat_map(|findings| findings.rates).collect();
        let state = self.catalog.state();
        let owners = Placement::new(&state, &state.willing_boots()).balance(&rates);
        let planned = state.servable_regions().filter_map(|region| Some((region, *owners.get(&region.info.id)?)));
        Ok(planned.filter(|(region, to)| region.owner != *to).map(|(region, to)| (region.info.clone(), to)).collect())
    }

    /// The servers are given no more regions. Those that they have are moved if `offloads`.
    pub async fn decommission(&self, servers: &[pb::ServerName], offloads: bool) -> Result<()> {
        let boots = self.boots_of(servers)?;
        if offloads && self.catalog.state().willing_boots().iter().all(|boot| boots.contains(boot)) {
            return Err(Error::Invalid("No other server could take their regions".into()));
        }
        self.set_standing(&boots, Standing::Decommissioned).await?;
        // A split may meanwhile put new regions in place of one that was to move.
        while let moves @ [_, ..] = &*{ plan_evacuation(&self.catalog.state(), &boots) }
            && offloads
        {
            self.move_regions(moves.to_vec()).await?;
        }
        Ok(())
    }

    /// It is given the regions that are named, and may be given others.
    pub async fn recommission(&self, server: &pb::ServerName, regions: &[bytes::Bytes]) -> Result<()> {
        let boots = self.boots_of(std::slice::from_ref(server))?;
        self.set_standing(&boots, Standing::Serving).await?;
        // As in HBase, a region that has since gone is passed over.
        let regions = regions.iter().filter_map(|name| self.find_region(name).ok());
        self.move_regions(regions.map(|info| (info, boots[0])).collect()).await
    }

    pub(super) async fn run_balancer(self: Arc<Self>) -> Result<()> {
        let balancing = &self.reign()?.balancing;
        loop {
            let is_due = |(boots, at): &(Vec<u64>, Duration)| {
                let state = self.catalog.state();
                state.is_on(Switch::Balancer)
                    && (*boots != state.willing_boots() || self.env().uptime() >= *at + PERIOD)
            };
            let is_due = is_due(&*balancing.lock().await);
            self.pause_after(if is_due { self.balance(false).await.map(drop) } else { Ok(()) }).await;
        }
    }

    /// Empties the nodes that are leaving, whatever the balancer's switch says.
    pub(super) async fn run_evacuator(self: Arc<Self>) {
        let plan = || {
            let state = self.catalog.state();
            let leaving = state.members.values().filter(|member| member.standing() == Standing::Leaving);
            let leaving: Vec<_> = leaving.map(|member| member.boot).collect();
            Some(plan_evacuation(&state, &leaving)).filter(|moves| !moves.is_empty())
        };
        loop {
            self.pause_after(self.move_regions(self.bell.find(plan).await).await).await;
        }
    }

    async fn pause_after(&self, outcome: Result<()>) {
        let outcome = outcome.inspect_err(|error| tracing::warn!("cannot move regions, and will try again: {error}"));
        self.env().sleep(if outcome.is_ok() { TICK } else { PAUSE_AFTER_FAILURE }).await;
    }

    /// Tries every table, even if one fails.
    async fn move_regions(&self, moves: Vec<Move>) -> Result<()> {
        let mut by_table = BTreeMap::<_, Vec<_>>::new();
        moves.into_iter().for_each(|each| by_table.entry(each.0.table.clone()).or_default().push(each));
        let tables = stream::iter(by_table).map(|(table, moves)| async move {
            for batch in moves.chunks(REGIONS_AT_ONCE) {
                self.move_together(&table, batch).await?;
            }
            Ok(())
        });
        tables.buffer_unordered(TABLES_AT_ONCE).fold(Ok(()), |all: Result<()>, one| async { all.and(one) }).await
    }

    async fn move_together(&self, table: &TableName, moves: &[Move]) -> Result<()> {
        let _lock = self.schema_locks.lock_table(table).await;
        let moves: Vec<_> = {
            let state = self.catalog.state();
            let willing = state.willing_boots();
            let is_due = |(info, to): &&Move| {
                willing.contains(to) && state.servable_region(info).is_some_and(|region| region.owner != *to)
            };
            moves.iter().filter(is_due).collect()
        };
        if moves.is_empty() {
            return Ok(());
        }
        let regions: Vec<_> = moves.iter().map(|(info, _)| info.clone()).collect();
        let closed = self.dispatch(Duty::Evict, &regions).await?;
        let changes = RegionSet::group(moves.iter().map(|(info, to)| (info, *to))).map(Change::Assign).collect();
        self.commit_closed(closed, changes).await?;
        self.dispatch(Duty::Open, &regions).await.map(drop)
    }

    fn boots_of(&self, servers: &[pb::ServerName]) -> Result<Vec<u64>> {
        let state = self.catalog.state();
        let boot = |name: &pb::ServerName| {
            let unknown =
                || format!("{:.300}:{} is not a live server", name.host_name.escape_debug().to_string(), name.port());
            state.member_at(name).map(|member| member.boot).ok_or_else(|| Error::Invalid(unknown()))
        };
        servers.iter().map(boot).collect()
    }

    async fn set_standing(&self, boots: &[u64], standing: Standing) -> Result<()> {
        let change = |&boot: &u64| Change::SetStanding(NewStanding { boot, standing: standing.into() });
        self.catalog.commit(boots.iter().map(change).collect()).await
    }
}

/// Empty if there is nowhere to go.
fn plan_evacuation(state: &State, boots: &[u64]) -> Vec<Move> {
    if boots.is_empty() {
        return Vec::new();
    }
    let others: Vec<_> = state.willing_boots().into_iter().filter(|boot| !boots.contains(boot)).collect();
    let mut placement = Placement::new(state, &others);
    let regions = state.servable_regions().filter(|region| boots.contains(&region.owner));
    regions.filter_map(|region| Some((region.info.clone(), placement.place(&region.info.table)?))).collect()
}
