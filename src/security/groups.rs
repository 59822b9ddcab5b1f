//! Users' groups, as Hadoop finds them: from a fixed list, or else from the operating system.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use quick_cache::sync::Cache;

/// As `hadoop.security.groups.cache.secs`.
const LIFETIME: Duration = Duration::from_secs(300);
const CACHED_USERS: usize = 10_000;

pub struct Groups {
    fixed: HashMap<String, Arc<[String]>>,
    found: Cache<String, (Arc<[String]>, Instant)>,
}

impl Groups {
    /// `fixed` is the value of `hadoop.user.group.static.mapping.overrides`, such as `ann=dev,ops;bob=`.
    pub fn new(fixed: &str) -> Self {
        let entry = |entry: &str| {
            let (user, groups) = entry.split_once('=').unwrap_or((entry, ""));
            let groups = groups.split(',').map(str::trim).filter(|group| !group.is_empty());
            (user.trim().to_owned(), groups.map(str::to_owned).collect())
        };
        Self { fixed: fixed.split(';').map(entry).collect(), found: Cache::new(CACHED_USERS) }
    }

    pub async fn of(&self, user: &str) -> Arc<[String]> {
        if let Some(groups) = self.fixed.get(user) {
            return groups.clone();
        }
        if let Some((groups, _)) = self.found.get(user).filter(|(_, since)| since.elapsed() < LIFETIME) {
            return groups;
        }
        // The system may ask a directory server.
        let name = user.to_owned();
        let groups = tokio::task::spawn_blocking(move || of_system_user(&name)).await.unwrap_or_default();
        self.found.insert(user.to_owned(), (groups.clone(), Instant::now()));
        groups
    }
}

fn of_system_user(name: &str) -> Arc<[String]> {
    let groups = uzers::get_user_by_name(name).and_then(|user| user.groups()).unwrap_or_default();
    groups.iter().filter_map(|group| group.name().to_str().map(str::to_owned)).collect()
}
