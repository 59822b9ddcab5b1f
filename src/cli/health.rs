//! `grampus health`, for an image that has no other program to ask with.

use std::{
    io::{self, Read, Write},
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream},
    time::Duration,
};

use clap::Args;

use crate::error::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct HealthArguments {
    /// The address that the server listens on
    #[arg(long, env = "GRAMPUS_BIND", default_value = "127.0.0.1", value_name = "ADDRESS")]
    bind: IpAddr,
    #[arg(long, env = "GRAMPUS_HTTP_PORT", default_value = "16010", value_name = "PORT")]
    http_port: u16,
}

pub fn run(HealthArguments { bind, http_port }: HealthArguments) -> Result<()> {
    let address = SocketAddr::new(if bind.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { bind }, http_port);
    let ask = || {
        let mut stream = TcpStream::connect_timeout(&address, PATIENCE)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(b"GET /ready HTTP/1.0\r\n\r\n")?;
        io::read_to_string(stream.take(4096))
    };
    let answer = ask().map_err(|cause| Error::storage("reach", address, cause))?;
    let (head, body) = answer.split_once("\r\n\r\n").unwrap_or_default();
    match head.split(' ').nth(1) {
        Some("200") => Ok(()),
        _ => Err(Error::CannotStart(format!("{address} is not ready: {}", body.trim().escape_debug()))),
    }
}
