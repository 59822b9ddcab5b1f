//! Moves tables in from HBase, and snapshots out to it.
//!
//! ```text
//! hbase      reads HBase's layouts: which files, and which rows of them, make each region of a table
//! import     copies those files, and commits each table whole
//! export     writes one of our snapshots in HBase's layout
//! jobs       runs either inside the process that owns the storage, and says how far it is
//! client     asks a running server for that
//! ```
//!
//! HBase is the judge of what files mean. Of equal keys it shows the cell with the greater sequence id, and then the
//! one in the later file. Both directions keep that outcome, and rewrite a file only where no reference can.

mod cells;
mod client;
mod export;
mod hbase;
mod import;
mod jobs;
mod progress;
mod request;
#[cfg(test)]
mod tests;

pub use client::Client;
pub use jobs::Migrations;
pub use request::{Ask, Export, Import, METHOD, Status, Work};
