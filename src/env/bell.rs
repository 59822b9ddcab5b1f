//! Wakes all who wait for some shared state to change. Unlike a `watch`, it does so in an order that a seed reproduces.

use std::sync::Arc;

use tokio::sync::{Notify, futures::Notified};

#[derive(Clone, Default)]
pub struct Bell(Arc<Notify>);

impl Bell {
    pub fn ring(&self) {
        self.0.notify_waiters();
    }

    /// Hears every ring from this call on, so make it before looking at the state.
    pub fn next_ring(&self) -> Notified<'_> {
        self.0.notified()
    }

    /// Calls `look` now and after each ring, until it finds something.
    pub async fn find<T>(&self, mut look: impl FnMut() -> Option<T>) -> T {
        loop {
            let ring = self.next_ring();
            if let Some(found) = look() {
                return found;
            }
            ring.await;
        }
    }

    pub async fn until(&self, mut holds: impl FnMut() -> bool) {
        self.find(|| holds().then_some(())).await;
    }
}
