//! What a caller may do, judged as HBase's `AccessController` does. Who is calling has been settled further down.
//!
//! ```text
//! methods    what each RPC method needs. A method that is not in that table is never served
//! caller     a user with the rights of one moment, and the verdict on a need
//! rows       reads and writes, which are judged column by column
//! grants     the calls that change and list rights
//! endpoint   the same calls, as older clients make them
//! ```
//!
//! Rights live in the catalog, so every node judges from its own copy and asks no other.

mod caller;
mod endpoint;
mod grants;
mod methods;
mod rows;

use std::sync::Arc;

use arc_swap::ArcSwap;
pub use caller::{Caller, Need};
pub use methods::{MANAGE, Method, Procedure};

use crate::{
    catalog::{Actions, Scope, Who},
    error::Result,
    node::Node,
    rpc::{Call, Peer},
    security::{Policy, Proof},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Off,
    /// Rights can be granted and listed, and everyone may do everything. So HBase's controller is until it is told more.
    Passive,
    Enforcing,
}

#[derive(Clone, Debug)]
pub struct AccessOptions {
    /// Read only at the start.
    pub mode: Mode,
    /// Users, and `@` before groups. They may do everything.
    pub superusers: Vec<String>,
    /// Whether a call of an endpoint needs EXEC.
    pub checks_exec: bool,
}

pub struct Access {
    node: Arc<Node>,
    policy: Arc<Policy>,
    /// A superuser too, as in HBase. That user could read the storage anyway.
    own_user: Option<String>,
    mode: Mode,
    options: ArcSwap<AccessOptions>,
}

impl Access {
    pub fn new(node: Arc<Node>, policy: Arc<Policy>, options: AccessOptions) -> Arc<Self> {
        if options.mode == Mode::Passive {
            tracing::warn!("rights are kept but not enforced, as hbase.security.authorization is not true");
        }
        let own_user = (options.mode != Mode::Off).then(|| policy.own_user()).flatten();
        Arc::new(Self { node, policy, own_user, mode: options.mode, options: ArcSwap::from_pointee(options) })
    }

    pub fn configure(&self, options: AccessOptions) {
        if options.mode != self.mode {
            tracing::warn!("whether rights are enforced has changed, and is not read until the next start");
        }
        self.options.store(options.into());
    }

    /// Whether rights are enforced.
    pub fn is_on(&self) -> bool {
        self.mode == Mode::Enforcing
    }

    pub fn keeps_rights(&self) -> bool {
        self.mode != Mode::Off
    }

    /// A superuser, or a holder of the global ADMIN. Everyone is, unless rights are enforced.
    pub async fn is_admin(&self, user: &str) -> bool {
        let (groups, is_super) = self.standing_of(user).await;
        let who = Who { user, groups: &groups };
        is_super || self.node.catalog.rights().on(who, &Scope::Global.into()).contains(Actions::ADMIN)
    }

    pub async fn caller(&self, peer: &Arc<Peer>) -> Caller {
        let (groups, is_super) =
            if peer.proof == Proof::Secret { (Arc::default(), true) } else { self.standing_of(&peer.user).await };
        Caller::new(peer.clone(), groups, is_super, self.node.catalog.rights())
    }

    /// The door for every call that is not about rows. It also writes the audit log.
    pub async fn admit(&self, call: &Call, method: Method) -> Result<Caller> {
        let caller = self.caller(&call.peer).await;
        let rule = match self.rule(method, call, &caller).await {
            Ok(rule) => rule,
            // It names something that is not there. The handler knows best how to say so.
            Err(error) if caller.is_super() => Need::Nothing.to_change(format!("unknown: {:.300}", error.to_string())),
            Err(error) => return Err(error),
        };
        caller.require(&call.method, &rule.need)?;
        if let Some(detail) = rule.change {
            caller.peer.event(&call.method, &detail).allowed();
        }
        Ok(caller)
    }

    fn superusers_of<'a>(&'a self, options: &'a AccessOptions) -> impl Iterator<Item = &'a String> {
        self.own_user.iter().filter(|own| !options.superusers.contains(own)).chain(&options.superusers)
    }

    /// The user's groups, and whether the user may do everything.
    async fn standing_of(&self, user: &str) -> (Arc<[String]>, bool) {
        if !self.is_on() {
            return (Arc::default(), true);
        }
        let groups = self.policy.groups.of(user).await;
        let is_super = self.superusers_of(&self.options.load()).any(|name| names(name, user, &groups));
        (groups, is_super)
    }
}

/// Whether `holder` is the user, or `@` and one of the groups.
fn names(holder: &str, user: &str, groups: &[String]) -> bool {
    holder.strip_prefix('@').map_or(holder == user, |group| groups.iter().any(|own| own == group))
}
