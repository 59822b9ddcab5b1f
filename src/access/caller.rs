//! A caller, and whether that caller has what a call needs.

use std::{fmt, sync::Arc};

use parking_lot::Mutex;

use crate::{
    catalog::{Actions, Place, Rights, Scope, Who},
    error::{Error, Result},
    rpc::Peer,
    schema::TableName,
    security::Proof,
};

#[derive(Clone, Debug)]
pub enum Need {
    Nothing,
    /// The storage's secret.
    Node,
    Superuser,
    /// Any one of the actions, on the place or on something that contains it.
    On(Place, Actions),
    /// Any one of the actions, on the table or on any part of it.
    Within(TableName, Actions),
    All(Vec<Need>),
}

/// Lives for one call, which is thus judged by the rights of one moment.
pub struct Caller {
    pub peer: Arc<Peer>,
    groups: Arc<[String]>,
    is_super: bool,
    pub(super) rights: Arc<Rights>,
    /// A batch may be denied the same thing a million times, and the audit log needs it once.
    last_denial: Mutex<String>,
}

impl Need {
    pub fn global(actions: Actions) -> Self {
        Self::On(Scope::Global.into(), actions)
    }

    pub fn namespace(name: &str, actions: Actions) -> Self {
        Self::On(Scope::Namespace(name.to_owned()).into(), actions)
    }

    pub fn table(name: TableName, actions: Actions) -> Self {
        Self::On(Scope::Table(name).into(), actions)
    }
}

impl fmt::Display for Need {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => Ok(()),
            Self::Node => write!(out, "only nodes may call this"),
            Self::Superuser => write!(out, "only a superuser may change the rights of a superuser"),
            Self::On(place, actions) => write!(out, "{place}, action={actions}"),
            Self::Within(table, actions) => Self::table(table.clone(), *actions).fmt(out),
            Self::All(needs) => needs.first().map_or(Ok(()), |need| need.fmt(out)),
        }
    }
}

impl Caller {
    pub(super) fn new(peer: Arc<Peer>, groups: Arc<[String]>, is_super: bool, rights: Arc<Rights>) -> Self {
        Self { peer, groups, is_super, rights, last_denial: Mutex::default() }
    }

    /// Everyone is, unless rights are enforced.
    pub fn is_super(&self) -> bool {
        self.is_super
    }

    pub fn has(&self, need: &Need) -> bool {
        match need {
            Need::Nothing => true,
            Need::Node => self.peer.proof == Proof::Secret,
            _ if self.is_super => true,
            Need::Superuser => false,
            Need::On(place, actions) => self.rights.on(self.who(), place).intersects(*actions),
            Need::Within(table, actions) => self.rights.on_any_part(self.who(), table).intersects(*actions),
            Need::All(needs) => needs.iter().all(|need| self.has(need)),
        }
    }

    pub fn require(&self, action: &str, need: &Need) -> Result<()> {
        match need {
            Need::All(needs) => needs.iter().try_for_each(|need| self.require(action, need)),
            need if self.has(need) => Ok(()),
            need => Err(self.deny(action, need)),
        }
    }

    /// Writes the audit log.
    #[cold]
    pub fn deny(&self, action: &str, why: impl fmt::Display) -> Error {
        let (why, mut last) = (why.to_string(), self.last_denial.lock());
        if *last != why {
            self.peer.event(action, &why).denied();
            last.clone_from(&why);
        }
        let user = self.peer.user.escape_debug().to_string();
        Error::AccessDenied(format!("Insufficient permissions for user '{user:.200}' ({why})"))
    }

    pub(super) fn who(&self) -> Who<'_> {
        Who { user: &self.peer.user, groups: &self.groups }
    }
}
