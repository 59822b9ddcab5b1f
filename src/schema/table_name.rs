use std::{fmt, sync::Arc};

use bytes::Bytes;
use hbase_protos as pb;

use crate::{
    cell::Escaped,
    error::{Error, Result},
};

pub const DEFAULT_NAMESPACE: &str = "default";
pub const SYSTEM_NAMESPACE: &str = "hbase";
/// In bytes. HBase keeps a directory of that name, and so allows no more.
const MAX_NAMESPACE_LEN: usize = 255;

/// `namespace:qualifier`, or the qualifier alone in the default namespace. HBase lists tables in this text's order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName(Arc<str>);

impl TableName {
    pub fn meta() -> Self {
        Self("hbase:meta".into())
    }

    pub fn parse(name: &str) -> Result<Self> {
        let (namespace, qualifier) = name.split_once(':').unwrap_or((DEFAULT_NAMESPACE, name));
        Self::new(namespace.as_bytes(), qualifier.as_bytes())
    }

    pub fn from_proto(name: &pb::TableName) -> Result<Self> {
        Self::new(&name.namespace, &name.qualifier)
    }

    fn new(namespace: &[u8], qualifier: &[u8]) -> Result<Self> {
        let namespace = if namespace.is_empty() { DEFAULT_NAMESPACE } else { check_namespace_name(namespace)? };
        let legal = |name: &&str| {
            name.starts_with(|first| first != '.' && first != '-')
                && name.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter))
        };
        let qualifier = std::str::from_utf8(qualifier).ok().filter(legal).ok_or_else(|| {
            Error::IllegalArgument(format!(
                "Illegal table name <{}>: use letters, digits, '_', '-' and '.', and do not start with the last two",
                Escaped(qualifier)
            ))
        })?;
        Ok(Self(if namespace == DEFAULT_NAMESPACE {
            qualifier.into()
        } else {
            format!("{namespace}:{qualifier}").into()
        }))
    }

    pub fn to_proto(&self) -> pb::TableName {
        let bytes = |part: &str| Bytes::copy_from_slice(part.as_bytes());
        pb::TableName { namespace: bytes(self.namespace()), qualifier: bytes(self.qualifier()) }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn namespace(&self) -> &str {
        self.0.split_once(':').map_or(DEFAULT_NAMESPACE, |(namespace, _)| namespace)
    }

    pub fn qualifier(&self) -> &str {
        self.0.split_once(':').map_or(&self.0, |(_, qualifier)| qualifier)
    }

    pub fn is_system(&self) -> bool {
        self.namespace() == SYSTEM_NAMESPACE
    }

    pub fn is_meta(&self) -> bool {
        self.as_str() == "hbase:meta"
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

pub fn check_namespace_name(name: &[u8]) -> Result<&str> {
    let legal = |name: &&str| {
        (1..=MAX_NAMESPACE_LEN).contains(&name.len())
            && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
    };
    std::str::from_utf8(name).ok().filter(legal).ok_or_else(|| {
        Error::IllegalArgument(format!(
            "Illegal namespace name <{}>: use up to {MAX_NAMESPACE_LEN} letters, digits and '_'",
            Escaped(name)
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_namespace_is_left_out() {
        assert_eq!(TableName::parse("default:t").unwrap().as_str(), "t");
        assert_eq!(TableName::parse("ns:t.1-é").unwrap().qualifier(), "t.1-é");
    }

    #[test]
    fn names_that_would_break_a_region_name_are_refused() {
        for name in ["", "a,b", "a b", ".a", "-a", "a:b:c", "a.b:c", "a/b"] {
            assert!(TableName::parse(name).is_err(), "{name}");
        }
    }
}
