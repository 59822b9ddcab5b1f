//! Which servers are alive, which regions each serves, and whose WALs those have yet to replay.
//!
//! A region leaves its owner in one of two ways. Either the owner has closed and flushed it, or the owner is buried,
//! and the next one fences and replays its WAL. So all that a region's files lack is in the WALs that it lists, and in
//! its owner's.

use hbase_protos as pb;

use super::{Member, NewStanding, Receipt, RegionSet, Standing, State, StoredRegion, Table, Wal};
use crate::{
    cluster::Seat,
    schema::{RegionInfo, TableName},
};

impl State {
    /// The regions that should be open somewhere, table by table.
    pub fn servable_regions(&self) -> impl Iterator<Item = &StoredRegion> {
        self.tables.values().flat_map(Table::servable_regions)
    }

    pub fn servable_region(&self, info: &RegionInfo) -> Option<&StoredRegion> {
        let table = self.tables.get(&info.table).filter(|table| table.is_enabled)?;
        table.regions.get(&info.id).filter(|region| !region.is_unassigned)
    }

    pub fn regions_on(&self, boot: u64) -> impl Iterator<Item = &StoredRegion> {
        self.servable_regions().filter(move |region| region.owner == boot)
    }

    pub fn owner_of(&self, region: &StoredRegion) -> Option<&Member> {
        self.members.get(&region.owner)
    }

    /// The latest at that host and port, whatever its start code.
    pub fn member_at(&self, name: &pb::ServerName) -> Option<&Member> {
        let is_there =
            |it: &&Member| it.name.host_name.eq_ignore_ascii_case(&name.host_name) && it.name.port == name.port;
        self.members.values().rfind(is_there)
    }

    pub fn boot_in(&self, seat: Seat) -> Option<u64> {
        self.members.values().find(|member| member.seat == Some(seat)).map(|member| member.boot)
    }

    pub fn master(&self) -> Option<&Member> {
        self.members.get(&self.cluster.master)
    }

    /// The members that have a WAL, and whose leases the master can judge.
    pub fn ready_members(&self) -> impl Iterator<Item = &Member> {
        self.members
            .values()
            .filter(|member| member.epoch() == self.cluster.epoch && self.wals.contains_key(&member.boot))
    }

    /// The boots that may be given regions.
    pub fn willing_boots(&self) -> Vec<u64> {
        self.ready_members().filter(|member| member.standing() == Standing::Serving).map(|member| member.boot).collect()
    }

    /// The unburied boots that have no seat in the etcd of this epoch, in order. Only a fence can stop them.
    pub fn strangers_to(&self, epoch: u64) -> Vec<u64> {
        let unburied = self.wals.values().filter(|wal| wal.burial == 0).map(|wal| wal.boot);
        let is_seated = |boot: &u64| self.members.get(boot).and_then(|it| it.seat).is_some_and(|it| it.epoch == epoch);
        let mut boots: Vec<_> = unburied.chain(self.members.keys().copied()).filter(|boot| !is_seated(boot)).collect();
        boots.sort_unstable();
        boots.dedup();
        boots
    }

    pub fn unburied_wal(&self, boot: u64) -> Option<Wal> {
        self.wals.get(&boot).copied().filter(|wal| wal.burial == 0)
    }

    /// Those of the buried that no region lists.
    pub fn spent_wals(&self) -> Vec<Wal> {
        let mut wals: Vec<_> = self.wals.values().filter(|wal| wal.burial > 0).copied().collect();
        if !wals.is_empty() {
            self.regions().flat_map(|region| &region.logs).for_each(|log| wals.retain(|wal| wal.boot != *log));
        }
        wals
    }

    /// For when edits may be lost: every region will replay every WAL.
    pub fn forget_owners(&mut self) {
        self.members.clear();
        // A lone server's boots follow each other, whichever burials are known.
        self.wals.values_mut().filter(|_| self.cluster.epoch == 0).for_each(|wal| wal.burial = 0);
        let buried: Vec<_> = self.wals.values().filter(|wal| wal.burial > 0).map(|wal| wal.boot).collect();
        self.servable_regions_mut().for_each(|region| (region.owner, region.logs) = (0, buried.clone()));
    }

    pub(super) fn put_member(&mut self, member: Member) {
        self.layout_version += 1;
        self.cluster.boot = self.cluster.boot.max(member.boot);
        self.members.insert(member.boot, member);
    }

    pub(super) fn bury(&mut self, boot: u64) {
        self.layout_version += 1;
        let was_member = self.members.remove(&boot).is_some();
        let last_burial = self.wals.values().map(|wal| wal.burial).max().unwrap_or(0);
        if let Some(wal) = self.wals.get_mut(&boot).filter(|wal| wal.burial == 0) {
            wal.burial = last_burial + 1;
            let bereaved = self.servable_regions_mut().filter(|region| region.owner == boot || !was_member);
            bereaved.for_each(|region| region.logs.push(boot));
        }
    }

    pub(super) fn assign(&mut self, set: &RegionSet) {
        self.layout_version += 1;
        self.change_each(set, |region| region.owner = set.boot);
    }

    pub(super) fn change_each(&mut self, set: &RegionSet, change: impl Fn(&mut StoredRegion)) {
        if let Some(table) = TableName::parse(&set.table).ok().and_then(|name| self.tables.get_mut(&name)) {
            set.regions.iter().for_each(|id| table.regions.get_mut(id).into_iter().for_each(&change));
        }
    }

    pub(super) fn note_receipt(&mut self, Receipt { boot, serial }: Receipt) {
        self.members.entry(boot).and_modify(|member| member.last_commit = serial);
    }

    /// There is no way back from leaving.
    pub(super) fn set_standing(&mut self, NewStanding { boot, standing }: NewStanding) {
        self.layout_version += 1;
        if let Some(member) = self.members.get_mut(&boot).filter(|member| member.standing() != Standing::Leaving) {
            member.standing = standing;
        }
    }

    fn servable_regions_mut(&mut self) -> impl Iterator<Item = &mut StoredRegion> {
        let enabled = self.tables.values_mut().filter(|table| table.is_enabled);
        enabled.flat_map(|table| table.regions.values_mut()).filter(|region| !region.is_unassigned)
    }
}

impl Table {
    pub fn servable_regions(&self) -> impl Iterator<Item = &StoredRegion> {
        self.regions.values().filter(|region| self.is_enabled && !region.is_unassigned)
    }
}
