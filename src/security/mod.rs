//! Who is calling: certificates, Kerberos tickets and tokens. What the caller may then do is judged further up.

pub mod audit;
mod groups;

pub use groups::Groups;

/// How a connection has shown who it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// It has only named a user, and the server asks for no more.
    Claim,
    Certificate,
    Kerberos,
    Token,
    /// It holds the storage's secret, as the nodes of the cluster do. It could read all the data without asking.
    Secret,
}
