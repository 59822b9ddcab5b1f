//! The memory that all connections together may hold in requests and unsent replies.
//!
//! Nothing ever waits for the budget: holders report what they have, and look before they take more. So it can be
//! overdrawn, which is what lets a request larger than the whole budget through when the server is otherwise calm.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub struct Budget {
    limit_bytes: usize,
    used_bytes: AtomicUsize,
}

impl Budget {
    pub fn new(limit_bytes: usize) -> Self {
        Self { limit_bytes, used_bytes: AtomicUsize::new(0) }
    }

    pub fn share(&self, bytes: usize) -> Share<'_> {
        let mut share = Share { budget: self, bytes: 0 };
        share.set(bytes);
        share
    }

    /// Large requests are refused, and connections are kept on a short rein.
    pub fn is_spent(&self) -> bool {
        self.is_spent_without(0)
    }

    /// Whether it would be spent even without these bytes of the caller's.
    pub fn is_spent_without(&self, own_bytes: usize) -> bool {
        self.used_bytes.load(Relaxed).saturating_sub(own_bytes) >= self.limit_bytes
    }

    /// Calls already running have produced as much again. Large replies that would have to queue are dropped.
    pub fn is_spent_twice(&self) -> bool {
        self.is_spent_without(self.limit_bytes)
    }
}

/// One holder's part of the budget, given back when dropped.
pub struct Share<'a> {
    budget: &'a Budget,
    bytes: usize,
}

impl Share<'_> {
    /// Free when nothing changes, so calls that are answered at once never write to the shared counter.
    pub fn set(&mut self, bytes: usize) {
        if bytes != self.bytes {
            self.budget.used_bytes.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
            self.bytes = bytes;
        }
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.set(0);
    }
}
