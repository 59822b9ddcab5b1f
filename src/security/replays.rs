//! The authenticators that have been taken, for as long as their time would let them be taken again.

use std::{
    collections::{BTreeSet, HashMap},
    time::SystemTime,
};

/// Room for 100 a second, at the usual skew. One who sends more shuts out no one else.
const MOST_FOR_A_CLIENT: usize = 30_000;

#[derive(Default)]
pub struct Replays {
    by_client: HashMap<String, BTreeSet<(SystemTime, [u8; 32])>>,
    swept_at: Option<SystemTime>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Sighting {
    First,
    Repeated,
    /// It is not among those remembered, and there is no room to remember it.
    Unrecorded,
}

impl Replays {
    /// Those sent before `horizon` are refused for their age.
    pub fn note(&mut self, client: String, sent_at: SystemTime, bytes: &[u8], horizon: SystemTime) -> Sighting {
        if self.swept_at.is_none_or(|at| horizon.duration_since(at).is_ok_and(|since| since.as_secs() > 0)) {
            self.swept_at = Some(horizon);
            self.by_client.retain(|_, seen| {
                *seen = seen.split_off(&(horizon, [0; 32]));
                !seen.is_empty()
            });
        }
        let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
        let entry = (sent_at, digest.as_ref().try_into().expect("the size of SHA-256"));
        let seen = self.by_client.entry(client).or_default();
        if seen.len() >= MOST_FOR_A_CLIENT && !seen.contains(&entry) {
            return Sighting::Unrecorded;
        }
        if seen.insert(entry) { Sighting::First } else { Sighting::Repeated }
    }
}

#[test]
fn a_flood_fills_only_its_own_room_and_for_a_time() {
    let (mut replays, start) = (Replays::default(), SystemTime::UNIX_EPOCH);
    let later = start + std::time::Duration::from_secs(2);
    for count in 0..MOST_FOR_A_CLIENT {
        assert_eq!(replays.note("eve".into(), start, &count.to_le_bytes(), start), Sighting::First);
    }
    assert_eq!(replays.note("eve".into(), start, &0usize.to_le_bytes(), start), Sighting::Repeated);
    assert_eq!(replays.note("eve".into(), start, b"more", start), Sighting::Unrecorded);
    assert_eq!(replays.note("ann".into(), start, b"more", start), Sighting::First);
    assert_eq!(replays.note("eve".into(), later, b"more", later), Sighting::First);
}
