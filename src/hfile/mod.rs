//! HFile version 3, as HBase reads and writes it: the immutable, sorted cells of one family.
//!
//! ```text
//! | data blocks, among them leaf index blocks and bloom chunks | intermediate index blocks |
//! | root index | meta index | file info | bloom metadata |       read on opening
//! | trailer |                                                    4 KiB
//! ```
//!
//! A [`Writer`] streams a file out in bounded memory. An [`HFile`] pins its index and bloom filter as it reads them, and
//! shares the rest through a [`BlockCache`]. Each block is checked, decompressed and decoded once, as it is loaded, so a
//! [`FileCursor`] sees one layout whatever the file's settings, and can trust it.

mod audit;
mod block;
mod blocks_in_order;
mod bloom;
mod cache;
mod compression;
mod cursor;
mod data;
mod description;
mod encoding;
mod foreign;
mod index;
mod index_path;
mod index_writer;
mod input;
mod key;
mod layout;
mod offsets;
mod options;
mod prefixes;
mod read_ahead;
mod reader;
mod tail;
#[cfg(test)]
mod tests;
mod totals;
mod warm_up;
mod writer;

pub use audit::{Audit, Hole};
pub use block::Extent;
pub use cache::BlockCache;
pub use cursor::FileCursor;
pub use description::{Section, describe, resembles_hfile};
pub use foreign::{Metadata, copy_checked, visit_in_stored_order};
pub use options::{Bloom, Compression, Encoding, WriterOptions};
pub use read_ahead::thread_read_time;
pub use reader::HFile;
pub use totals::{Summary, Totals};
pub use warm_up::Span;
pub use writer::Writer;
