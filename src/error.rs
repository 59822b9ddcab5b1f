//! Every way in which Grampus fails. `rpc::exception` decides how a client sees each.

/// Clonable, because one failed log write fails every call that waited for it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A cache-only read needed storage. The caller starts again on a thread that may wait.
    #[error("the data is not cached")]
    WouldBlock,
    #[error("cannot {action} {object}: {cause}")]
    Storage { action: &'static str, object: String, cause: String },
    #[error("the disk that holds {0} is full; writes are refused until it has room")]
    DiskFull(String),
    #[error("{object} is damaged: {detail}")]
    Corrupt { object: String, detail: String },
    /// The server must not start on this storage, or with these settings.
    #[error("{0}")]
    CannotStart(String),
    #[error("another server has taken over {0}")]
    Fenced(String),
    #[error("this node is out of its cluster: {0}")]
    Expelled(String),
    #[error("{0}")]
    NotMaster(String),
    #[error("the server is stopping")]
    Stopping,
    #[error("the server cannot confirm that it still owns its storage")]
    LeaseLapsed,

    /// A request that can never succeed as it stands.
    #[error("{0}")]
    Invalid(String),
    /// The same, where HBase answers with a plain `IOException`.
    #[error("{0}")]
    IllegalArgument(String),
    #[error("Grampus does not implement {0}")]
    Unimplemented(String),
    #[error("{0}")]
    UnknownProtocol(String),
    #[error("{0}")]
    AccessDenied(String),

    #[error("{0} is not online")]
    NotServingRegion(String),
    #[error("{0}")]
    UnknownRegion(String),
    #[error("{0}")]
    WrongRegion(String),
    #[error("{0}")]
    FailedSanityCheck(String),
    #[error("{0}")]
    WrongRow(String),
    #[error("Column family {family} does not exist in region {region}")]
    NoSuchFamily { family: String, region: String },
    #[error("{0}")]
    RegionTooBusy(String),
    #[error("{0}")]
    RowTooBig(String),
    #[error("Max size exceeded: the reply already holds {0} bytes")]
    MultiResultTooLarge(usize),
    #[error("Unknown scanner '{0}': it was closed, or its lease ran out")]
    UnknownScanner(u64),
    #[error("Expected nextCallSeq: {expected} But the nextCallSeq got from client: {received}")]
    OutOfOrderScannerNext { expected: u64, received: u64 },
    #[error("{0}")]
    ScannerReset(String),

    // The shell reads the bare name out of these.
    #[error("{0}")]
    TableExists(String),
    #[error("{0}")]
    TableNotFound(String),
    #[error("{0}")]
    TableNotDisabled(String),
    #[error("{0}")]
    TableNotEnabled(String),
    #[error("{0}")]
    NamespaceExists(String),
    #[error("{0}")]
    NamespaceNotFound(String),
    #[error("{0}")]
    Constraint(String),
    #[error("{0}")]
    QuotaExceeded(String),
    /// Clients read the limit's kind, and how long to wait, out of the text.
    #[error("{0}")]
    Throttled(String),
    /// The text starts with the policy's name.
    #[error("{0}")]
    SpaceLimited(String),
    #[error("{0} is not OPEN")]
    RegionNotOpen(String),
    #[error("{0}")]
    CannotMerge(String),
    #[error("Snapshot '{0}' already exists")]
    SnapshotExists(String),
    #[error("Snapshot '{0}' doesn't exist")]
    SnapshotNotFound(String),
    #[error("TTL for snapshot '{0}' has already expired")]
    SnapshotExpired(String),
    #[error("{0}")]
    CannotSnapshot(String),
    #[error("Snapshot '{0}' is neither being taken nor complete")]
    UnknownSnapshot(String),
    #[error("{0} is already OPEN")]
    RegionAlreadyOpen(String),
    #[error("{0}")]
    InvalidFamilyOperation(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn corrupt(object: impl ToString, detail: impl ToString) -> Self {
        Self::Corrupt { object: object.to_string(), detail: detail.to_string() }
    }

    pub fn storage(action: &'static str, object: impl ToString, cause: impl ToString) -> Self {
        Self::Storage { action, object: object.to_string(), cause: cause.to_string() }
    }
}
