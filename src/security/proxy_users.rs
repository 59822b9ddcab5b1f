//! `hadoop.proxyuser.*`: who may act as whom, and from where. A gateway or a scheduler does so for its own users.

use std::{collections::HashMap, net::IpAddr};

use ipnet::IpNet;

use super::{Groups, denied};
use crate::{cell::Escaped, error::Result};

/// By key, such as `hive.hosts`, the items of its list.
#[derive(Default)]
pub struct ProxyUsers(pub HashMap<String, Vec<String>>);

impl ProxyUsers {
    pub async fn check(&self, proxy: &str, address: IpAddr, user: &str, groups: &Groups) -> Result<()> {
        let list = |name: &str| self.0.get(&format!("{proxy}.{name}")).map_or(&[][..], Vec::as_slice);
        let has = |name, wanted: &str| list(name).iter().any(|item| item == "*" || item == wanted);
        let is_allowed =
            has("users", user) || has("groups", "*") || groups.of(user).await.iter().any(|group| has("groups", group));
        if !is_allowed {
            return Err(denied(format!("User: {proxy} is not allowed to impersonate {}", Escaped(user.as_bytes()))));
        }
        for host in list("hosts") {
            let is_there = host == "*"
                || match host.parse::<IpNet>() {
                    Ok(network) => network.contains(&address),
                    Err(_) => (tokio::net::lookup_host((&**host, 0)).await)
                        .is_ok_and(|mut found| found.any(|found| found.ip() == address)),
                };
            if is_there {
                return Ok(());
            }
        }
        Err(denied(format!("User: {proxy} is not allowed to impersonate anyone from {address}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn both_the_user_and_the_host_must_be_listed() {
        let lists = [("hive.users", "ann"), ("hive.groups", "dev"), ("hive.hosts", "10.1.0.0/16"), ("idle.users", "*")];
        let proxies = ProxyUsers(lists.map(|(key, item)| (key.into(), vec![item.into()])).into());
        let groups = Groups::new("ann=;bob=ops,dev;eve=ops");
        for (proxy, address, user, is_allowed) in [
            ("hive", "10.1.2.3", "ann", true),
            ("hive", "10.1.2.3", "bob", true),
            ("hive", "10.1.2.3", "eve", false),
            ("hive", "10.2.2.3", "ann", false),
            ("idle", "10.1.2.3", "ann", false),
            ("eve", "10.1.2.3", "ann", false),
        ] {
            let verdict = proxies.check(proxy, address.parse().unwrap(), user, &groups).await;
            assert_eq!(verdict.is_ok(), is_allowed, "{proxy} at {address} as {user}");
        }
    }
}
