//! Users' groups, as Hadoop finds them: from a fixed list, or else from the operating system.
//!
//! The system is asked through `id`, since a static binary cannot load the modules that reach LDAP or SSSD.

use std::{
    collections::HashMap,
    process::Command,
    sync::{Arc, LazyLock, Once},
    time::{Duration, Instant},
};

use quick_cache::sync::Cache;
use tokio::sync::Semaphore;

/// As `hadoop.security.groups.cache.secs`.
const LIFETIME: Duration = Duration::from_secs(300);
const CACHED_USERS: usize = 10_000;
/// No system has a longer name, and a caller could fill the cache with them.
const MAX_NAME_BYTES: usize = 256;
static LOOKUPS: Semaphore = Semaphore::const_new(4);

pub struct Groups {
    fixed: HashMap<String, Arc<[String]>>,
    found: Cache<String, (Arc<[String]>, Instant)>,
}

impl Default for Groups {
    fn default() -> Self {
        Self::new("")
    }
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
        let fresh = || self.found.get(user).filter(|(_, since)| since.elapsed() < LIFETIME).map(|(groups, _)| groups);
        if let Some(groups) = fresh().or_else(|| (user.len() > MAX_NAME_BYTES).then(Arc::default)) {
            return groups;
        }
        let turn = LOOKUPS.acquire().await;
        if let Some(groups) = fresh() {
            return groups;
        }
        let name = user.to_owned();
        // The turn ends with the lookup, even if the caller has given up on it.
        let look_up = move || (of_system_user(&name), turn).0;
        let groups = tokio::task::spawn_blocking(look_up).await.unwrap_or_default();
        self.found.insert(user.to_owned(), (groups.clone(), Instant::now()));
        groups
    }
}

/// Whoever runs this process.
pub fn own_user() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        id(&["-un"]).map_or(rustix::process::geteuid().as_raw().to_string(), |name| name.trim().into())
    });
    &NAME
}

fn of_system_user(name: &str) -> Arc<[String]> {
    // `id` takes a number for a user's id. A directory's groups have spaces in their names.
    let (list, separator) = if cfg!(target_os = "linux") { ("-Gnz", '\0') } else { ("-Gn", ' ') };
    let listed = name.parse::<u32>().is_err().then(|| id(&[list, "--", name])).flatten().unwrap_or_default();
    listed.trim_end().split(separator).filter(|group| !group.is_empty()).map(str::to_owned).collect()
}

/// `None` if it prints nothing. It fails for a group that has no name, but still lists the others.
fn id(arguments: &[&str]) -> Option<String> {
    static WARNING: Once = Once::new();
    let warn = |cause: &_| {
        WARNING.call_once(|| {
            tracing::warn!(
                "users have only the groups in hadoop.user.group.static.mapping.overrides: cannot run id: {cause}"
            )
        })
    };
    let printed = Command::new("/usr/bin/id").args(arguments).output().inspect_err(warn).ok()?.stdout;
    String::from_utf8(printed).ok().filter(|text| !text.is_empty())
}

#[tokio::test]
async fn the_list_wins_and_a_name_is_only_a_name() {
    assert_eq!(*Groups::new("root= a, b;bob").of("root").await, ["a", "b"]);
    assert_ne!(Groups::default().of("root").await.len(), 0);
    for name in ["", "0", "--help", "root;id", "root\0", "no such user"] {
        assert_eq!(Groups::default().of(name).await.len(), 0, "{name}");
    }
}
