//! The audit log: whoever was turned away, and whoever changed something other than rows.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Proof;

/// Its events go to their own file if there is one, and are written at any `--log-level`.
pub const TARGET: &str = "audit";

/// Anyone can be denied as fast as the network allows, and must not fill the disk so.
const MOST_DENIALS_A_SECOND: u64 = 1000;
const MAX_TEXT_BYTES: usize = 1000;

/// When the present second began, and its denials: of users, and apart from them of strangers.
static DENIALS: [Mutex<Option<(Instant, u64)>>; 2] = [Mutex::new(None), Mutex::new(None)];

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
        let mut denials = DENIALS[usize::from(self.user.is_empty())].lock();
        if let Some((_, count)) = denials.take_if(|(start, _)| start.elapsed() >= Duration::from_secs(1))
            && count > MOST_DENIALS_A_SECOND
        {
            tracing::info!(target: TARGET, count = count - MOST_DENIALS_A_SECOND, "denials were left out");
        }
        let (_, count) = denials.get_or_insert_with(|| (Instant::now(), 0));
        *count += 1;
        if *count <= MOST_DENIALS_A_SECOND {
            drop(denials);
            self.record("denied");
        }
    }

    fn record(self, outcome: &str) {
        let Self { user, proof, address, action, detail } = self;
        let [user, action, detail] =
            [user, action, detail].map(|text| &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]);
        tracing::info!(target: TARGET, user, ?proof, address, action, detail, "{outcome}");
    }
}
