//! An etcd in memory, on the simulation's clock.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;

use super::{Coordinator, Key, Listing};
use crate::{
    env::Env,
    error::{Error, Result},
};

/// etcd looks for leases that have ended this often.
const SWEEP_PERIOD: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct SimulatedEtcd {
    env: Env,
    store: Arc<Mutex<Store>>,
}

#[derive(Default)]
struct Store {
    revision: i64,
    keys: BTreeMap<String, Key>,
    /// Each with its term and its end.
    leases: BTreeMap<i64, (Duration, Duration)>,
    is_down: bool,
}

/// One node's connection to it.
struct Link {
    etcd: SimulatedEtcd,
    env: Env,
    is_cut: Box<dyn Fn() -> bool + Send + Sync>,
}

impl SimulatedEtcd {
    pub fn start(env: &Env) -> Self {
        let etcd = Self { env: env.clone(), store: Arc::default() };
        let sweeper = etcd.clone();
        env.spawn(async move {
            loop {
                sweeper.env.sleep(SWEEP_PERIOD).await;
                let (mut store, now) = (sweeper.store.lock(), sweeper.env.uptime());
                let ended = store.leases.iter().filter(|(_, (_, end))| *end <= now && !store.is_down);
                ended.map(|(lease, _)| *lease).collect::<Vec<_>>().into_iter().for_each(|lease| store.revoke(lease));
            }
        });
        etcd
    }

    /// `env` is the node's.
    pub fn link(&self, env: &Env, is_cut: impl Fn() -> bool + Send + Sync + 'static) -> Arc<dyn Coordinator> {
        Arc::new(Link { etcd: self.clone(), env: env.clone(), is_cut: Box::new(is_cut) })
    }

    /// As after an election, every lease starts its term again.
    pub fn set_down(&self, is_down: bool) {
        let mut store = self.store.lock();
        store.is_down = is_down;
        store.leases.values_mut().for_each(|(term, end)| *end = self.env.uptime() + *term);
    }

    pub fn empty(&self) {
        *self.store.lock() = Store::default();
    }
}

impl Store {
    fn revoke(&mut self, lease: i64) {
        self.leases.remove(&lease);
        self.keys.retain(|_, key| key.lease != lease);
        self.revision += 1;
    }
}

impl Link {
    /// The request or the answer may be lost.
    async fn call<T>(&self, request: impl FnOnce(&mut Store, Duration) -> T) -> Result<T> {
        let travel = async || {
            self.env.sleep(Duration::from_millis(self.env.random() % 8)).await;
            if (self.is_cut)() || self.etcd.store.lock().is_down || self.env.random().is_multiple_of(200) {
                self.env.sleep(Duration::from_secs(1)).await;
                return Err(Error::storage("reach", "etcd", "it does not answer"));
            }
            Ok(())
        };
        travel().await?;
        let answer = request(&mut self.etcd.store.lock(), self.etcd.env.uptime());
        travel().await.map(|()| answer)
    }
}

#[async_trait]
impl Coordinator for Link {
    async fn grant(&self, lease: i64, term: Duration) -> Result<Duration> {
        self.call(|store, now| store.leases.entry(lease).or_insert((term, now + term)).0).await
    }

    async fn renew(&self, lease: i64) -> Result<bool> {
        let renew = |store: &mut Store, now| match store.leases.get_mut(&lease) {
            Some((term, end)) if now < *end => {
                *end = now + *term;
                true
            }
            _ => {
                store.revoke(lease);
                false
            }
        };
        self.call(renew).await
    }

    async fn revoke(&self, lease: i64) -> Result<()> {
        self.call(|store, _| store.revoke(lease)).await
    }

    async fn create(&self, key: &str, value: &str, lease: i64) -> Result<()> {
        let create = |store: &mut Store, _| {
            if lease != 0 && !store.leases.contains_key(&lease) {
                return Err(Error::storage("reach", "etcd", "requested lease not found"));
            }
            store.revision += 1;
            let new = Key { name: key.into(), value: value.into(), lease, created: store.revision };
            store.keys.entry(key.into()).or_insert(new);
            Ok(())
        };
        self.call(create).await?
    }

    async fn list(&self, prefix: &str) -> Result<Listing> {
        let is_wanted = |key: &&Key| key.name.starts_with(prefix);
        self.call(|store, _| Listing {
            revision: store.revision,
            keys: store.keys.values().filter(is_wanted).cloned().collect(),
        })
        .await
    }

    async fn wait_for_change(&self, _prefix: &str, after_revision: i64) -> Result<()> {
        while (self.is_cut)() || self.etcd.store.lock().revision == after_revision {
            self.env.sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }
}
