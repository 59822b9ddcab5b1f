//! The audit log: whoever was turned away, and whoever changed something other than rows.

use super::Proof;

/// Its events go to their own file if there is one, and are written at any `--log-level`.
pub const TARGET: &str = "audit";

/// Any part may be a client's own text.
pub struct Event<'a> {
    /// Empty if the caller has not been recognised.
    pub user: &'a str,
    pub proof: Proof,
    pub address: &'a str,
    /// Such as a method's name.
    pub action: &'a str,
    /// What was acted on, or why it was denied.
    pub detail: &'a str,
}

impl Event<'_> {
    pub fn allowed(self) {
        self.record("allowed");
    }

    pub fn denied(self) {
        self.record("denied");
    }

    fn record(self, outcome: &str) {
        let Self { user, proof, address, action, detail } = self;
        tracing::info!(target: TARGET, user, ?proof, address, action, detail, "{outcome}");
    }
}
