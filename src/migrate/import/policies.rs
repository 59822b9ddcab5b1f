//! Chooses the rights and quotas that come with an import. Rights are added to those here, and a quota that is already
//! set here stays.

use foldhash::HashMap;

use crate::{
    catalog::{Change, QuotaRecord, Quotas, Scope, Subject, ThrottleSwitches},
    migrate::{hbase::Policies, progress::count},
    schema::TableName,
};

/// Edits, by what they concern. Each lot is taken once.
#[derive(Default)]
pub struct Lots {
    tables: HashMap<TableName, Vec<Change>>,
    namespaces: HashMap<String, Vec<Change>>,
    others: Vec<Change>,
}

impl Lots {
    /// `new_names` has each imported table under its name in HBase. What concerns any other is left out.
    pub fn sort(policies: Policies, new_names: &HashMap<&TableName, &TableName>, here: &Quotas) -> Self {
        let mut lots = Self::default();
        let renamed = |table: &TableName| new_names.get(table).copied().or(table.is_system().then_some(table)).cloned();
        for right in policies.rights {
            let right = match &right.place.scope {
                Scope::Table(table) => renamed(table).map(|table| right.moved_to(&table)),
                _ => Some(right),
            };
            if let Some(right) = right {
                lots.of(right.place.scope.clone()).push(Change::Grant(right.to_grant()));
            }
        }
        for (mut subject, settings) in policies.quotas {
            let scope = match &mut subject {
                Subject::Table(table) | Subject::UserInTable(_, table) => {
                    let Some(new_name) = renamed(table) else { continue };
                    table.clone_from(&new_name);
                    Scope::Table(new_name)
                }
                Subject::Namespace(name) | Subject::UserInNamespace(_, name) => Scope::Namespace(name.clone()),
                Subject::User(_) | Subject::Server(_) => Scope::Global,
            };
            if !here.settings.contains_key(&subject) {
                lots.of(scope).push(Change::PutQuota(QuotaRecord::new(&subject, Some(settings))));
            }
        }
        let switches = ThrottleSwitches { may_exceed: true, ..here.switches };
        lots.others.extend(policies.may_exceed.then_some(Change::SwitchThrottles(switches)));
        lots
    }

    pub fn take_table(&mut self, name: &TableName) -> Vec<Change> {
        self.tables.remove(name).unwrap_or_default()
    }

    pub fn take_namespace(&mut self, name: &str) -> Vec<Change> {
        self.namespaces.remove(name).unwrap_or_default()
    }

    /// All that is of no imported table, and has not been taken.
    pub fn take_rest(&mut self) -> Vec<Change> {
        self.namespaces.drain().flat_map(|(_, lot)| lot).chain(self.others.drain(..)).collect()
    }

    fn of(&mut self, scope: Scope) -> &mut Vec<Change> {
        match scope {
            Scope::Table(table) if !table.is_system() => self.tables.entry(table).or_default(),
            Scope::Namespace(name) => self.namespaces.entry(name).or_default(),
            Scope::Table(_) | Scope::Global => &mut self.others,
        }
    }
}

/// Such as `2 grants and 1 quota`, unless there is neither.
pub fn summary(changes: &[Change]) -> Option<String> {
    let grants = changes.iter().filter(|change| matches!(change, Change::Grant(_))).count();
    let quotas = changes.iter().filter(|change| matches!(change, Change::PutQuota(_))).count();
    let counts = [(grants, "grant"), (quotas, "quota")].into_iter().filter(|(number, _)| *number > 0);
    counts.map(|(number, noun)| count(number, noun)).reduce(|first, second| format!("{first} and {second}"))
}
