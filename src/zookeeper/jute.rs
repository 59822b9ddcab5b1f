//! Jute, ZooKeeper's encoding. Integers are big-endian, and a bool is a byte.
//!
//! ```text
//! buffer, string = | len: i32 | bytes |       -1 is null, which reads as empty
//! list           = | count: i32 | items |     likewise
//! ```

use bytes::{Buf, BufMut};

/// The errors that we answer with, as `KeeperException.Code` numbers them. Every client knows these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Marshalling = -5,
    Unimplemented = -6,
    BadArguments = -8,
    NoNode = -101,
    NoAuth = -102,
    AuthFailed = -115,
    NoWatcher = -121,
}

pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn bool(&mut self) -> Result<bool, Code> {
        Ok(self.0.try_get_u8().or(Err(Code::Marshalling))? != 0)
    }

    pub fn i32(&mut self) -> Result<i32, Code> {
        self.0.try_get_i32().or(Err(Code::Marshalling))
    }

    pub fn i64(&mut self) -> Result<i64, Code> {
        self.0.try_get_i64().or(Err(Code::Marshalling))
    }

    pub fn count(&mut self) -> Result<usize, Code> {
        Ok(self.i32()?.max(0) as usize)
    }

    pub fn buffer(&mut self) -> Result<&'a [u8], Code> {
        let len = self.count()?;
        self.0.split_off(..len).ok_or(Code::Marshalling)
    }

    pub fn string(&mut self) -> Result<&'a str, Code> {
        str::from_utf8(self.buffer()?).or(Err(Code::Marshalling))
    }
}

pub trait Writer: BufMut {
    fn put_buffer(&mut self, bytes: impl AsRef<[u8]>) {
        self.put_i32(bytes.as_ref().len() as i32);
        self.put_slice(bytes.as_ref());
    }

    fn put_strings(&mut self, strings: &[String]) {
        self.put_i32(strings.len() as i32);
        strings.iter().for_each(|string| self.put_buffer(string));
    }
}

impl Writer for Vec<u8> {}

/// Appends `| len: i32 | xid: i32 | zxid: i64 | error: i32 | body |`. An error has no body.
pub fn put_reply(out: &mut Vec<u8>, xid: i32, zxid: i64, body: Result<&[u8], Code>) {
    let (error, body) = body.map_or_else(|code| (code as i32, &[][..]), |body| (0, body));
    out.put_i32(16 + body.len() as i32);
    out.put_i32(xid);
    out.put_i64(zxid);
    out.put_i32(error);
    out.put_slice(body);
}
