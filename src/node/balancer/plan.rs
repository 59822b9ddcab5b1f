//! Decides where regions should be: evenly by table, then by count, then by load. It touches nothing.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::{catalog::State, schema::TableName};

/// A server is left alone unless it serves this many times the mean, and this many more rows a second than another.
const TOLERATED_RATIO: f64 = 1.25;
const TOLERATED_RATE: u64 = 500;
/// Only so many of the busiest server's regions are tried in a swap, and each server has so many swaps a round.
const SWAP_CANDIDATES: usize = 16;
const SWAPS_PER_SERVER: usize = 4;
const MOST_HEIRS: usize = 8;

/// The regions of the servers that may be given more.
pub struct Placement<'a> {
    servers: Vec<Server<'a>>,
}

#[derive(Default)]
struct Server<'a> {
    boot: u64,
    /// Ids, the last to have come last. 0 for a region that has only been counted.
    tables: BTreeMap<&'a TableName, Vec<u64>>,
    count: usize,
}

impl<'a> Server<'a> {
    fn count_of(&self, table: &TableName) -> usize {
        self.tables.get(table).map_or(0, Vec::len)
    }

    fn add(&mut self, table: &'a TableName, id: u64) {
        self.tables.entry(table).or_default().push(id);
        self.count += 1;
    }

    fn regions(&self) -> impl Iterator<Item = (&'a TableName, u64)> {
        self.tables.iter().flat_map(|(table, ids)| ids.iter().map(|id| (*table, *id)))
    }
}

impl<'a> Placement<'a> {
    pub fn new(state: &'a State, boots: &[u64]) -> Self {
        Self::of(boots, state.servable_regions().map(|region| (&region.info.table, region.info.id, region.owner)))
    }

    /// `boots` are in order. Each region comes with its id and its owner.
    fn of(boots: &[u64], regions: impl Iterator<Item = (&'a TableName, u64, u64)>) -> Self {
        let mut servers: Vec<_> = boots.iter().map(|&boot| Server { boot, ..Server::default() }).collect();
        for (table, id, owner) in regions {
            boots.binary_search(&owner).into_iter().for_each(|index| servers[index].add(table, id));
        }
        Self { servers }
    }

    /// The best owner for one more region of the table, if there is any.
    pub fn place(&mut self, table: &'a TableName) -> Option<u64> {
        self.place_among(table, (0..self.servers.len()).collect())
    }

    /// The same, for a region that has this WAL to replay. Each heir reads all of a WAL, so only some servers are.
    pub fn bequeath(&mut self, table: &'a TableName, log: u64) -> Option<u64> {
        let first = (log as usize * MOST_HEIRS).checked_rem(self.servers.len())?;
        self.place_among(table, (first..first + MOST_HEIRS).map(|index| index % self.servers.len()).collect())
    }

    fn place_among(&mut self, table: &'a TableName, indexes: Vec<usize>) -> Option<u64> {
        let servers = &mut self.servers;
        let best = indexes.into_iter().min_by_key(|index| (servers[*index].count_of(table), servers[*index].count))?;
        servers[best].add(table, 0);
        Some(servers[best].boot)
    }

    /// The owner that each region should have, by id. `rates` are by id too.
    pub fn balance(mut self, rates: &BTreeMap<u64, u64>) -> BTreeMap<u64, u64> {
        let mut tables: Vec<_> = self.servers.iter().flat_map(|server| server.tables.keys().copied()).collect();
        tables.sort();
        tables.dedup();
        for table in tables {
            while let Some((most, least)) = self.extremes(|server| (server.count_of(table), server.count))
                && self.servers[most].count_of(table) > self.servers[least].count_of(table) + 1
            {
                self.shift(most, least, table, None);
            }
        }
        while let Some((most, least)) = self.extremes(|server| server.count)
            && self.servers[most].count > self.servers[least].count + 1
        {
            let table = self.servers[most].tables.keys().find(|table| self.keeps_spread(most, least, table));
            self.shift(most, least, table.expect("it has more regions, and so more of some table"), None);
        }
        let _ = (0..self.servers.len() * SWAPS_PER_SERVER).try_for_each(|_| self.swap_for_load(rates));
        self.servers.iter().flat_map(|server| server.regions().map(|(_, id)| (id, server.boot))).collect()
    }

    /// Trades a region of the busiest server for one of the idlest, so that no count changes.
    fn swap_for_load(&mut self, rates: &BTreeMap<u64, u64>) -> Option<()> {
        let rate = |id: u64| rates.get(&id).copied().unwrap_or(0);
        let load = |server: &Server<'_>| server.regions().map(|(_, id)| rate(id)).sum::<u64>();
        let (busy, idle) = self.extremes(load)?;
        let mean = self.servers.iter().map(load).sum::<u64>() as f64 / self.servers.len() as f64;
        let (most, least) = (load(&self.servers[busy]), load(&self.servers[idle]));
        if most as f64 <= mean * TOLERATED_RATIO {
            return None;
        }
        let mut hot: Vec<_> = self.servers[busy].regions().collect();
        hot.sort_by_key(|(_, id)| Reverse(rate(*id)));
        let pairs = hot.into_iter().take(SWAP_CANDIDATES);
        let pairs = pairs.flat_map(|hot| self.servers[idle].regions().map(move |cold| (hot, cold)));
        let allowed = pairs.filter(|((hot, _), (cold, _))| {
            hot == cold || (self.keeps_spread(busy, idle, hot) && self.keeps_spread(idle, busy, cold))
        });
        // How much less the busier of the two then has.
        let gain = |hot: u64, cold: u64| {
            let shifted = rate(hot).saturating_sub(rate(cold));
            shifted.min((most - least).saturating_sub(shifted))
        };
        let (hot, cold) = allowed.max_by_key(|(hot, cold)| gain(hot.1, cold.1))?;
        (gain(hot.1, cold.1) * 2 >= TOLERATED_RATE.max(most / 10)).then(|| {
            self.shift(busy, idle, hot.0, Some(hot.1));
            self.shift(idle, busy, cold.0, Some(cold.1));
        })
    }

    /// The servers with the most and the least.
    fn extremes<K: Ord>(&self, measure: impl Fn(&Server<'a>) -> K) -> Option<(usize, usize)> {
        let (indexes, key) = (0..self.servers.len(), |index: &usize| measure(&self.servers[*index]));
        indexes.clone().max_by_key(key).zip(indexes.min_by_key(key))
    }

    fn keeps_spread(&self, from: usize, to: usize, table: &TableName) -> bool {
        self.servers[from].count_of(table) > self.servers[to].count_of(table)
    }

    /// Unless one is named it takes the last to have come, which may be on the move anyway.
    fn shift(&mut self, from: usize, to: usize, table: &'a TableName, id: Option<u64>) {
        let ids = self.servers[from].tables.get_mut(table).expect("it has one");
        let id = ids.remove(ids.iter().rposition(|each| id.is_none_or(|id| id == *each)).expect("it has that one"));
        self.servers[from].count -= 1;
        self.servers[to].add(table, id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each region is its table and its owner, and has its index as its id.
    fn balanced(servers: u64, regions: &[(usize, u64)], rates: &[u64]) -> Vec<(usize, u64)> {
        let names: Vec<_> = (0..9).map(|table| TableName::parse(&format!("t{table}")).unwrap()).collect();
        let listed = regions.iter().zip(0..).map(|((table, owner), id)| (&names[*table], id, *owner));
        let owners = Placement::of(&Vec::from_iter(0..servers), listed).balance(&(0..).zip(rates.to_vec()).collect());
        regions.iter().zip(owners.into_values()).map(|((table, _), owner)| (*table, owner)).collect()
    }

    fn spread(servers: u64, regions: &[(usize, u64)], table: Option<usize>) -> usize {
        let count =
            |server| regions.iter().filter(|it| it.1 == server && table.is_none_or(|table| table == it.0)).count();
        (0..servers).map(count).max().unwrap() - (0..servers).map(count).min().unwrap()
    }

    #[test]
    fn every_table_and_every_count_ends_even_and_then_stays() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (servers, count) = (random.u64(1..8), random.usize(..80));
            let crowded = random.u64(1..=servers);
            let before: Vec<_> = (0..count).map(|_| (random.usize(..9), random.u64(..crowded))).collect();
            let rates: Vec<_> = (0..count).map(|_| random.u64(..20).pow(3)).collect();
            let after = balanced(servers, &before, &rates);
            assert_eq!(after.len(), count);
            assert!((0..9).map(Some).chain([None]).all(|table| spread(servers, &after, table) <= 1), "{after:?}");
            assert_eq!(balanced(servers, &after, &[]), after);
        }
    }

    #[test]
    fn a_new_server_is_given_its_share_and_nothing_else_moves() {
        let before: Vec<_> = (0..90).map(|index| (index / 30, index as u64 % 2)).collect();
        let moved: Vec<_> = balanced(3, &before, &[]).into_iter().zip(before).filter(|(new, old)| new != old).collect();
        assert!(moved.len() == 30 && moved.iter().all(|(new, _)| new.1 == 2), "{moved:?}");
    }

    #[test]
    fn few_servers_share_a_wal_and_they_share_it_evenly() {
        let table = TableName::parse("t").unwrap();
        let mut placement = Placement::of(&Vec::from_iter(0..100), std::iter::empty());
        let mut heirs = BTreeMap::new();
        (0..80).for_each(|_| *heirs.entry(placement.bequeath(&table, 12).unwrap()).or_insert(0) += 1);
        assert_eq!(Vec::from_iter(heirs.into_values()), [10; MOST_HEIRS]);
    }

    #[test]
    fn busy_regions_are_parted_unless_that_gains_little() {
        let before = [(0, 0), (0, 0), (0, 1), (0, 1)];
        let after = balanced(2, &before, &[5000, 4000, 0, 10]);
        assert!(after[0].1 != after[1].1 && spread(2, &after, None) == 0);
        for rates in [[100, 100, 0, 0], [9000, 10, 0, 0], [5000, 5000, 4000, 4000]] {
            assert_eq!(balanced(2, &before, &rates), before);
        }
    }
}
