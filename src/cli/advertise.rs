//! The address at which clients are told to find the RPC port.

use std::{io::ErrorKind, net::IpAddr, path::PathBuf, time::Duration};

use crate::error::{Error, Result};

const PERIOD: Duration = Duration::from_millis(10);
const WAIT_WORTH_A_WARNING: Duration = Duration::from_secs(10);

pub enum Advertised {
    /// A host, and a port unless it is the one bound.
    Address(String, Option<u16>),
    InFile(PathBuf),
}

impl Advertised {
    pub fn parse(option: &str, address: &str) -> Result<Self> {
        let address = address.trim_start_matches('\u{feff}').trim();
        let (host, port) = match address.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, Some(port.parse().unwrap_or(0))),
            _ => (address, None),
        };
        let host = host.trim_start_matches('[').trim_end_matches(']');
        let is_name =
            !host.is_empty() && host.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter));
        if (is_name || host.parse::<IpAddr>().is_ok()) && port != Some(0) {
            Ok(Self::Address(host.to_owned(), port))
        } else {
            Err(Error::CannotStart(format!("{option} takes HOST or HOST:PORT, not {address:.100?}")))
        }
    }

    /// The host, if it is known yet.
    pub fn host(&self) -> &str {
        match self {
            Self::Address(host, _) => host,
            Self::InFile(_) => "",
        }
    }

    /// A file counts once it has held the same host and port twice running, so that one half written does not.
    pub async fn resolve(&self, bound_port: u16) -> Result<(String, u16)> {
        let file = match self {
            Self::Address(host, port) => return Ok((host.clone(), port.unwrap_or(bound_port))),
            Self::InFile(file) => file,
        };
        let mut last = String::new();
        for round in 1.. {
            let text = match std::fs::read_to_string(file) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => String::new(),
                text => text.map_err(|cause| Error::CannotStart(format!("cannot read {}: {cause}", file.display())))?,
            };
            let has_port = text.trim().rsplit_once(':').is_some_and(|(_, port)| !port.is_empty());
            if std::mem::replace(&mut last, text) == last && has_port {
                break;
            }
            if PERIOD * round == WAIT_WORTH_A_WARNING {
                tracing::warn!("the start is waiting: write HOST:PORT to {}", file.display());
            }
            tokio::time::sleep(PERIOD).await;
        }
        Box::pin(Self::parse("--advertise-file", &last)?.resolve(bound_port)).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_address_may_have_a_port() {
        for (address, host, port) in [
            ("db", "db", 7),
            ("db.example:1", "db.example", 1),
            ("::1", "::1", 7),
            ("[::1]:2", "::1", 2),
            ("\u{feff}db:3\r\n", "db", 3),
        ] {
            assert_eq!(Advertised::parse("", address).unwrap().resolve(7).await, Ok((host.into(), port)));
        }
        for address in ["", "db:", "db:0", "db:70000", "a,b", "http://db:1"] {
            assert!(Advertised::parse("", address).is_err(), "{address}");
        }
    }
}
