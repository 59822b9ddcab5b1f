//! Keeps the judgement of the disk up to date, and has space given back when it runs short.

use std::{sync::Arc, time::Duration};

use super::Node;
use crate::storage::{Disk, Space};

/// The longest that another program's use of the disk goes unnoticed.
const PERIOD: Duration = Duration::from_secs(1);
const PERIOD_WHEN_FULL: Duration = Duration::from_millis(500);
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);

impl Node {
    pub(super) async fn run_space_watch(self: Arc<Self>, space: Space) {
        let mut last = Ok(());
        loop {
            let (surveyed, unflushed_bytes) = (space.clone(), self.host.memstores.get() as u64);
            let verdict = self.env().blocking(move || surveyed.survey(unflushed_bytes)).await;
            let verdict = verdict.and_then(|()| space.check());
            match &verdict {
                _ if verdict == last => {}
                Ok(()) => tracing::warn!("the disk has room again, and writes are accepted"),
                Err(error) => tracing::warn!("{error}. Free some space, or drop a table or a snapshot"),
            }
            if space.is_tight() {
                self.host.flush_wanted.notify_one();
                self.garbage_made.notify_one();
            }
            if verdict.is_ok() {
                self.env().sleep(SHORTEST_PAUSE).await;
                self.env().timeout(PERIOD, space.survey_due()).await;
            } else {
                self.env().sleep(PERIOD_WHEN_FULL).await;
            }
            last = verdict;
        }
    }
}
