//! Our own call of `MasterService`, by which the command line starts an import or export and follows it.

pub const METHOD: &str = "GrampusMigrate";

/// The answer comes when the job has ended, or after a fraction of a second.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Ask {
    /// Starts it, or joins the job that is doing the same already.
    #[prost(oneof = "Work", tags = "1, 2, 3")]
    pub work: Option<Work>,
    /// Without `work`, the job that is meant.
    #[prost(fixed64, tag = "4")]
    pub job: u64,
    #[prost(bool, tag = "5")]
    pub cancels: bool,
}

#[derive(Clone, PartialEq, prost::Oneof)]
pub enum Work {
    #[prost(message, tag = "1")]
    Import(Import),
    #[prost(message, tag = "2")]
    Export(Export),
    /// Deletes what unfinished imports have copied.
    #[prost(message, tag = "3")]
    Discard(()),
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Import {
    #[prost(string, tag = "1")]
    pub source: String,
    #[prost(string, optional, tag = "2")]
    pub snapshot: Option<String>,
    /// All, if there are none.
    #[prost(string, repeated, tag = "3")]
    pub tables: Vec<String>,
    #[prost(string, optional, tag = "4")]
    pub new_name: Option<String>,
    #[prost(bool, tag = "5")]
    pub skips_existing: bool,
    #[prost(bool, tag = "6")]
    pub drops_coprocessors: bool,
    #[prost(bool, tag = "7")]
    pub drops_replicas: bool,
    /// HBase's `hbase.wal.dir`.
    #[prost(string, optional, tag = "8")]
    pub wal_root: Option<String>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Export {
    #[prost(string, tag = "1")]
    pub snapshot: String,
    #[prost(string, tag = "2")]
    pub destination: String,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Status {
    #[prost(fixed64, tag = "1")]
    pub job: u64,
    /// 0 until the job knows what it has to copy.
    #[prost(uint64, tag = "2")]
    pub total_bytes: u64,
    #[prost(uint64, tag = "3")]
    pub done_bytes: u64,
    #[prost(bool, tag = "4")]
    pub has_ended: bool,
    /// What it has done, in lines for the user. Empty until it has ended.
    #[prost(string, repeated, tag = "5")]
    pub report: Vec<String>,
    #[prost(string, optional, tag = "6")]
    pub failure: Option<String>,
}
