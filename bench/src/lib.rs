//! What the programs of `make bench` share.

pub mod linux;
pub mod rows;
