//! Counts the references to each file, which regions and snapshots share. It is derived from them, and not stored.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::{
    env::{Flaw, is_planted},
    region::Reference,
};

#[derive(Default)]
pub struct Claims {
    by_name: HashMap<String, Claimed>,
    /// The files that nothing refers to, and that may not have been deleted yet.
    pub(super) released: BTreeSet<String>,
}

#[derive(Default)]
struct Claimed {
    references: usize,
    /// The sum of their shares.
    bytes: u64,
}

impl Claims {
    pub fn contains(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    #[cfg(test)]
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    /// Whether a good part of the file is outside every reference, as when one daughter of a split has been compacted.
    pub fn is_remnant(&self, file: &Reference) -> bool {
        self.by_name.get(&file.name).is_some_and(|claimed| claimed.bytes < file.size_bytes / 5 * 3)
    }

    /// An edit adds before it removes, so that a file which it only moves is never released.
    pub(super) fn add<'a>(&mut self, claims: impl IntoIterator<Item = (&'a str, u64)>) {
        for (name, bytes) in claims {
            let claimed = self.by_name.entry(name.to_owned()).or_default();
            *claimed = Claimed { references: claimed.references + 1, bytes: claimed.bytes + bytes };
        }
    }

    pub(super) fn remove<'a>(&mut self, claims: impl IntoIterator<Item = (&'a str, u64)>) {
        for (name, bytes) in claims {
            let claimed = self.by_name.get_mut(name).expect("it was added");
            *claimed = Claimed { references: claimed.references - 1, bytes: claimed.bytes - bytes };
            if claimed.references == 0 {
                self.released.extend(self.by_name.remove_entry(name).map(|(name, _)| name));
            } else if is_planted(Flaw::EarlyDelete) {
                self.released.insert(name.to_owned());
            }
        }
    }

    pub fn released(&self) -> impl Iterator<Item = &String> {
        self.released.iter()
    }

    pub(super) fn release_unless_claimed(&mut self, name: String) {
        if !self.contains(&name) {
            self.released.insert(name);
        }
    }
}
