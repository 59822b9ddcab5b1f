//! Requests and replies over loopback TCP. For all those in flight together the server makes one `epoll_wait`, one
//! `read`, one write to its log if it has one, and one `write`.

use std::{
    fs::File,
    io::{self, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    os::{fd::AsRawFd, unix::fs::FileExt},
    thread,
    time::Duration,
};

use grampus_bench::linux::pin_thread;
use mio::{Events, Interest, Poll, Token, unix::SourceFd};

use crate::{FILE_BYTES, cpu_micros};

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Log {
    None,
    Buffered,
    Synced,
}

#[derive(Clone, Copy)]
pub struct Exchange {
    pub request_bytes: usize,
    pub reply_bytes: usize,
    pub depth: usize,
    pub log: Log,
}

impl Exchange {
    /// The server's microseconds for each request. The log goes round and round in `file`.
    pub fn measure(self, client_core: usize, file: &File) -> io::Result<f64> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let client = TcpStream::connect(listener.local_addr()?)?;
        let (server, _) = listener.accept()?;
        for stream in [&client, &server] {
            stream.set_nodelay(true)?;
            stream.set_read_timeout(Some(PATIENCE))?;
        }
        let client = thread::spawn(move || self.call(client, client_core));
        let micros = self.serve(server, file);
        let ending = client.join().expect("the client does not panic").expect_err("only an error ends the client");
        micros.map_err(|error| io::Error::other(format!("{error}; the client saw: {ending}")))
    }

    /// Ends when the server hangs up.
    fn call(self, mut stream: TcpStream, core: usize) -> io::Result<()> {
        pin_thread(core)?;
        let (requests, mut replies) = self.buffers();
        loop {
            stream.write_all(&requests)?;
            stream.read_exact(&mut replies)?;
        }
    }

    fn serve(self, mut stream: TcpStream, file: &File) -> io::Result<f64> {
        let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(1));
        poll.registry().register(&mut SourceFd(&stream.as_raw_fd()), Token(0), Interest::READABLE)?;
        let (mut requests, replies) = self.buffers();
        let mut offset = 0;
        cpu_micros(|| {
            poll.poll(&mut events, Some(PATIENCE))?;
            stream.read_exact(&mut requests)?;
            if self.log != Log::None {
                file.write_all_at(&requests, offset)?;
                offset = (offset + requests.len() as u64) % (FILE_BYTES - requests.len() as u64);
            }
            if self.log == Log::Synced {
                file.sync_data()?;
            }
            stream.write_all(&replies)?;
            Ok(self.depth)
        })
    }

    fn buffers(self) -> (Vec<u8>, Vec<u8>) {
        (vec![1; self.depth * self.request_bytes], vec![1; self.depth * self.reply_bytes])
    }
}
