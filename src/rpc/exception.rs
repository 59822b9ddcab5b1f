//! Where errors become Java exceptions. A client decides from the class whether to retry, so this table is protocol.

use hbase_protos as pb;

use super::Peer;
use crate::error::Error;

const OVERLOADED: &str = "CallQueueTooBigException";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exception {
    pub class: String,
    pub message: String,
    /// Whether the class extends `DoNotRetryIOException`. Java looks at the class alone; other clients read this.
    pub do_not_retry: bool,
}

impl Exception {
    /// `class` is relative to `org.apache.hadoop.hbase`.
    pub fn hbase(class: &str, message: impl ToString, do_not_retry: bool) -> Self {
        Self { class: format!("org.apache.hadoop.hbase.{class}"), message: message.to_string(), do_not_retry }
    }

    pub(super) fn request_too_big(peer: &Peer, message: String) -> Self {
        // Clients before 1.3 lack the specific class.
        let class =
            if peer.version >= Some((1, 3)) { "exceptions.RequestTooBigException" } else { "DoNotRetryIOException" };
        Self::hbase(class, message, true)
    }

    /// The call has not run. The client backs off and retries, and keeps the region's location.
    pub(super) fn overloaded(message: impl ToString) -> Self {
        Self::hbase(OVERLOADED, message, false)
    }

    pub(super) fn out_of_memory() -> Self {
        Self::overloaded("The server's memory for calls in flight is full")
    }

    /// The call has run. The client retries as it does after any lost reply.
    pub(super) fn reply_dropped() -> Self {
        Self::hbase("HBaseIOException", "The reply was dropped: the server's memory for unsent replies is full", false)
    }

    /// What Java would print. The shell looks for the class in it, and for a line end after the message.
    pub fn stack_trace(&self) -> String {
        format!("{}: {}\n", self.class, self.message)
    }

    /// The form that a response header carries.
    pub(super) fn to_response(&self) -> pb::ExceptionResponse {
        pb::ExceptionResponse {
            exception_class_name: Some(self.class.clone()),
            stack_trace: Some(self.stack_trace()),
            do_not_retry: Some(self.do_not_retry),
            server_overloaded: self.class.ends_with(OVERLOADED).then_some(true),
            ..Default::default()
        }
    }

    /// The form that one action or region of a Multi carries.
    pub fn to_pair(&self) -> pb::NameBytesPair {
        pb::NameBytesPair { name: self.class.clone(), value: Some(self.stack_trace().into()) }
    }
}

impl From<&Error> for Exception {
    fn from(error: &Error) -> Self {
        let (class, do_not_retry) = match error {
            Error::WouldBlock | Error::Storage { .. } | Error::IllegalArgument(_) => {
                return Self { class: "java.io.IOException".into(), message: error.to_string(), do_not_retry: false };
            }
            Error::Corrupt { .. } | Error::CannotStart(_) | Error::Invalid(_) | Error::Unimplemented(_) => {
                ("DoNotRetryIOException", true)
            }
            Error::Fenced(_) | Error::Expelled(_) | Error::Stopping => {
                ("regionserver.RegionServerStoppedException", false)
            }
            Error::NotMaster(_) => ("ipc.ServerNotRunningYetException", false),
            Error::LeaseLapsed | Error::NotServingRegion(_) => ("NotServingRegionException", false),
            Error::UnknownProtocol(_) => ("exceptions.UnknownProtocolException", true),
            Error::AccessDenied(_) => ("security.AccessDeniedException", true),
            Error::UnknownRegion(_) => ("UnknownRegionException", true),
            Error::WrongRegion(_) => ("regionserver.WrongRegionException", false),
            Error::FailedSanityCheck(_) => ("exceptions.FailedSanityCheckException", true),
            Error::NoSuchFamily { .. } => ("regionserver.NoSuchColumnFamilyException", true),
            Error::RegionTooBusy(_) | Error::DiskFull(_) => ("RegionTooBusyException", false),
            Error::RowTooBig(_) => ("regionserver.RowTooBigException", true),
            Error::WrongRow(_) => ("client.WrongRowIOException", false),
            Error::MultiResultTooLarge(_) => ("MultiActionResultTooLarge", false),
            Error::UnknownScanner(_) => ("UnknownScannerException", true),
            Error::OutOfOrderScannerNext { .. } => ("exceptions.OutOfOrderScannerNextException", true),
            Error::ScannerReset(_) => ("exceptions.ScannerResetException", true),
            Error::TableExists(_) => ("TableExistsException", true),
            Error::TableNotFound(_) => ("TableNotFoundException", true),
            Error::TableNotDisabled(_) => ("TableNotDisabledException", true),
            Error::TableNotEnabled(_) => ("TableNotEnabledException", true),
            Error::NamespaceExists(_) => ("NamespaceExistException", true),
            Error::NamespaceNotFound(_) => ("NamespaceNotFoundException", true),
            Error::Constraint(_) => ("constraint.ConstraintException", true),
            Error::QuotaExceeded(_) => ("quotas.QuotaExceededException", true),
            Error::Throttled(_) => ("quotas.RpcThrottlingException", false),
            Error::SpaceLimited(_) => ("quotas.SpaceLimitingException", true),
            Error::RegionNotOpen(_) | Error::RegionAlreadyOpen(_) => ("client.DoNotRetryRegionException", true),
            Error::CannotMerge(_) => ("exceptions.MergeRegionException", true),
            Error::SnapshotExists(_) => ("snapshot.SnapshotExistsException", true),
            Error::SnapshotNotFound(_) => ("snapshot.SnapshotDoesNotExistException", true),
            Error::SnapshotExpired(_) => ("snapshot.SnapshotTTLExpiredException", true),
            Error::UnknownSnapshot(_) => ("snapshot.UnknownSnapshotException", true),
            Error::InvalidFamilyOperation(_) => ("InvalidFamilyOperationException", true),
            Error::CannotSnapshot(_) => ("snapshot.SnapshotCreationException", true),
        };
        Self::hbase(class, error, do_not_retry)
    }
}
