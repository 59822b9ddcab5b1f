//! A connection's bytes, under whatever protects them. Only a plain socket sends all that it has taken: the others need
//! a flush.

use std::{
    io::{self, IoSlice},
    net::SocketAddr,
    pin::{Pin, pin},
    task::{Context, Poll, ready},
};

use bytes::{Bytes, BytesMut};
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, Join, ReadBuf, Take},
    net::{
        TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
};
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};
use tokio_util::{
    codec::Framed,
    io::{SinkWriter, StreamReader},
};

use crate::security::{Layer, MAX_UNPROVEN_BYTES, Policy, Proof, Tls, Wrapping, audit};

/// The first byte of TLS, and of no other protocol here.
const TLS_HANDSHAKE: u8 = 0x16;
/// SASL protects one write as one frame. This keeps a frame within what peers ask for, and its work short.
const MAX_WRAPPED_BYTES: usize = 63 << 10;

/// A socket of which only so much may be read.
type Metered = Join<Take<OwnedReadHalf>, OwnedWriteHalf>;

pub enum Stream {
    Plain(TcpStream),
    Tls(Box<TlsStream<Metered>>),
    Wrapped(Box<SinkWriter<StreamReader<Framed<Stream, Wrapping>, Bytes>>>),
}

/// A client that has begun to speak.
pub struct Visitor {
    pub stream: Stream,
    pub address: SocketAddr,
    /// The first byte of its protocol, which is still to be read.
    pub first_byte: u8,
    /// Present only if it is trusted.
    pub certificate: Option<CertificateDer<'static>>,
}

impl Visitor {
    /// Answers TLS if the client begins so, and the server has keys. The caller sets the time limit.
    pub async fn receive(socket: TcpStream, policy: &Policy) -> io::Result<Self> {
        let (address, mut first) = (socket.peer_addr()?, [0]);
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        if socket.peek(&mut first).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let Some(tls) = policy.tls.as_ref().filter(|_| first == [TLS_HANDSHAKE]) else {
            return Ok(Self { stream: Stream::Plain(socket), address, first_byte: first[0], certificate: None });
        };
        let accepted = TlsAcceptor::from(tls.server().await).accept(meter(socket, MAX_UNPROVEN_BYTES as u64)).await;
        let mut stream = accepted.inspect_err(|cause| deny(address, "TLS", cause))?;
        let (socket, session) = stream.get_mut();
        socket.reader_mut().set_limit(u64::MAX);
        let certificate = session.peer_certificates().and_then(<[_]>::first).map(|it| it.clone().into_owned());
        let first_byte = *stream.fill_buf().await?.first().ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Self { stream: Stream::Tls(Box::new(stream.into())), address, first_byte, certificate })
    }

    pub fn is_encrypted(&self) -> bool {
        matches!(self.stream, Stream::Tls(_))
    }

    /// The user whom its certificate names, if it has one that names any.
    pub async fn certified_user(&self, policy: &Policy) -> crate::error::Result<Option<String>> {
        let (Some(tls), Some(certificate)) = (&policy.tls, &self.certificate) else { return Ok(None) };
        tls.user(certificate, self.address.ip()).await
    }
}

/// Audits the refusal of a caller who is not known.
pub fn deny(address: SocketAddr, action: &str, cause: &impl ToString) {
    let (address, detail) = (&address.to_string(), &cause.to_string());
    audit::Event { user: "", proof: Proof::Claim, address, action, detail }.denied();
}

fn meter(socket: TcpStream, bytes: u64) -> Metered {
    let (reader, writer) = socket.into_split();
    tokio::io::join(reader.take(bytes), writer)
}

trait Io: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Io for T {}

impl Stream {
    /// `address` is `host:port`.
    pub async fn connect(address: &str, tls: Option<&Tls>) -> io::Result<Self> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        let Some(tls) = tls else { return Ok(Self::Plain(socket)) };
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
        let host = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let connector = TlsConnector::from(tls.client().await.map_err(io::Error::other)?);
        Ok(Self::Tls(Box::new(connector.connect(host, meter(socket, u64::MAX)).await?.into())))
    }

    /// Under SASL's layer, if one has been agreed on.
    pub fn wrapped(self, layer: Option<Box<dyn Layer>>, max_frame_bytes: usize) -> Self {
        let Some(layer) = layer else { return self };
        let framed = Framed::new(self, Wrapping { layer, max_frame_bytes });
        Self::Wrapped(Box::new(SinkWriter::new(StreamReader::new(framed))))
    }

    pub fn allow_frames_of(&mut self, max_bytes: usize) {
        if let Self::Wrapped(stream) = self {
            stream.get_mut().get_mut().codec_mut().max_frame_bytes = max_bytes;
        }
    }

    /// What has arrived of a frame that SASL can open only when it is whole.
    pub fn unopened_bytes(&self) -> usize {
        match self {
            Self::Wrapped(stream) => stream.get_ref().get_ref().read_buffer().len(),
            Self::Plain(_) | Self::Tls(_) => 0,
        }
    }

    /// Asks for `space` only once there is something to put in it, which spares an idle connection its buffer. After a
    /// short read tokio knows that the socket is drained, so finding nothing makes no system call.
    pub fn poll_receive<'a>(
        &mut self,
        context: &mut Context<'_>,
        space: impl FnOnce() -> &'a mut BytesMut,
    ) -> Poll<io::Result<usize>> {
        ready!(match self {
            Self::Plain(socket) => socket.poll_read_ready(context),
            Self::Tls(stream) => Pin::new(&mut **stream).poll_fill_buf(context).map_ok(drop),
            Self::Wrapped(stream) => Pin::new(stream.get_mut()).poll_fill_buf(context).map_ok(drop),
        })?;
        pin!(self.read_buf(space())).poll(context)
    }

    fn io(self: Pin<&mut Self>) -> Pin<&mut dyn Io> {
        Pin::new(match self.get_mut() {
            Self::Plain(socket) => socket as &mut dyn Io,
            Self::Tls(stream) => &mut **stream,
            Self::Wrapped(stream) => &mut **stream,
        })
    }
}

impl AsyncRead for Stream {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, space: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.io().poll_read(context, space)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let len = if matches!(*self, Self::Wrapped(_)) { bytes.len().min(MAX_WRAPPED_BYTES) } else { bytes.len() };
        self.io().poll_write(context, &bytes[..len])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match (&*self, slices.iter().find(|slice| !slice.is_empty())) {
            (Self::Wrapped(_), Some(first)) => self.poll_write(context, first),
            _ => self.io().poll_write_vectored(context, slices),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io().poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io().poll_shutdown(context)
    }
}
