//! What each request does. The numbers are those of `ZooDefs.OpCode`, and the layouts those of `zookeeper.jute`.

use bytes::BufMut;

use super::{
    View,
    jute::{Code, Reader, Writer},
    watches::{Change, Kind, Watches, lineage, notify},
};

pub const CLOSE_SESSION: i32 = -11;
pub const SASL: i32 = 102;
const EXISTS: i32 = 3;
const GET_DATA: i32 = 4;
const GET_ACL: i32 = 6;
const GET_CHILDREN: i32 = 8;
const SYNC: i32 = 9;
const PING: i32 = 11;
const GET_CHILDREN_2: i32 = 12;
const CHECK_WATCHES: i32 = 17;
const REMOVE_WATCHES: i32 = 18;
const MULTI_READ: i32 = 22;
const AUTH: i32 = 100;
const SET_WATCHES: i32 = 101;
const GET_EPHEMERALS: i32 = 103;
const GET_ALL_CHILDREN_NUMBER: i32 = 104;
const SET_WATCHES_2: i32 = 105;
const ADD_WATCH: i32 = 106;
/// create, delete, setData, setACL, check, multi, create2, reconfig, createContainer, deleteContainer, createTTL.
const WRITES: [i32; 11] = [1, 2, 5, 7, 13, 14, 15, 16, 19, 20, 21];

const PERMISSION_READ: i32 = 1;
/// Java clients refuse a longer frame.
const MAX_MULTI_REPLY_BYTES: usize = 1 << 20;

pub struct Operation<'a> {
    pub view: &'a View,
    pub watches: &'a mut Watches,
    pub request: Reader<'a>,
    /// For notifications, which go ahead of the reply.
    pub out: &'a mut Vec<u8>,
}

impl Operation<'_> {
    /// Returns the reply's body.
    pub fn run(mut self, op: i32) -> Result<Vec<u8>, Code> {
        let mut body = Vec::new();
        match op {
            // Everyone may read everything and write nothing, so credentials make no difference.
            PING | AUTH | CLOSE_SESSION => {}
            EXISTS | GET_DATA | GET_CHILDREN | GET_CHILDREN_2 => self.read(op, &mut body)?,
            MULTI_READ => self.multi_read(&mut body)?,
            GET_ACL => {
                body.put_i32(1);
                body.put_i32(PERMISSION_READ);
                body.put_buffer("world");
                body.put_buffer("anyone");
                self.view.put_stat(self.request.string()?, &mut body)?;
            }
            SYNC => body.put_buffer(self.request.string()?),
            GET_EPHEMERALS => body.put_strings(&[]),
            GET_ALL_CHILDREN_NUMBER => {
                let root = self.request.string()?;
                self.view.node(root)?;
                let subtree = self.view.paths().filter(|path| lineage(path).any(|ancestor| ancestor == root));
                body.put_i32(subtree.count() as i32 - 1);
            }
            SET_WATCHES | SET_WATCHES_2 => self.set_watches(op)?,
            ADD_WATCH => {
                let path = self.request.string()?;
                let kind = [Kind::Persistent, Kind::Recursive].get(self.request.i32()? as usize).copied();
                self.watches.add(kind.ok_or(Code::BadArguments)?, path)?;
                body.put_i32(0);
            }
            CHECK_WATCHES | REMOVE_WATCHES => self.find_watches(op)?,
            _ if WRITES.contains(&op) => return Err(Code::NoAuth),
            _ => return Err(Code::Unimplemented),
        }
        Ok(body)
    }

    /// `| path | watch: bool |`. Appends nothing if it fails.
    fn read(&mut self, op: i32, body: &mut Vec<u8>) -> Result<(), Code> {
        let (path, watch) = (self.request.string()?, self.request.bool()?);
        let found = self.view.node(path);
        let lists = matches!(op, GET_CHILDREN | GET_CHILDREN_2);
        if watch && (found.is_ok() || op == EXISTS) {
            self.watches.add(if lists { Kind::Children } else { Kind::Data }, path)?;
        }
        let (node, _) = found?;
        if lists {
            body.put_strings(&node.children);
        } else if op == GET_DATA {
            body.put_buffer(&node.data);
        }
        if op == GET_CHILDREN { Ok(()) } else { self.view.put_stat(path, body) }
    }

    /// Both ways, each part follows `| op: i32 | done: bool | error: i32 |`, and one such header ends the list.
    fn multi_read(&mut self, body: &mut Vec<u8>) -> Result<(), Code> {
        let put_header = |body: &mut Vec<u8>, op, done, error| {
            body.put_i32(op);
            body.put_u8(u8::from(done));
            body.put_i32(error);
        };
        while let (op, false, _) = (self.request.i32()?, self.request.bool()?, self.request.i32()?) {
            if !matches!(op, GET_DATA | GET_CHILDREN) {
                return Err(Code::BadArguments);
            }
            let mut part = Vec::new();
            match self.read(op, &mut part) {
                Ok(()) => put_header(body, op, false, 0),
                Err(code @ Code::NoNode) => {
                    put_header(body, -1, false, code as i32);
                    part.put_i32(code as i32);
                }
                Err(code) => return Err(code),
            }
            body.put_slice(&part);
            if body.len() > MAX_MULTI_REPLY_BYTES {
                return Err(Code::BadArguments);
            }
        }
        put_header(body, -1, true, -1);
        Ok(())
    }

    /// `| last zxid seen: i64 | data | exists | children | persistent | recursive |`, each a list of paths, the last
    /// two only in the newer form. A watch whose change the client has missed fires at once.
    fn set_watches(&mut self, op: i32) -> Result<(), Code> {
        // An id from our future belongs to another history, so anything may have changed.
        let seen = Some(self.request.i64()?).filter(|&seen| seen <= self.view.zxid).unwrap_or(0);
        for awaited in [Change::Data, Change::Created, Change::Children] {
            for _ in 0..self.request.count()? {
                let path = self.request.string()?;
                match (awaited, self.view.node(path)) {
                    (Change::Created, Ok(_)) => notify(awaited, path, self.out),
                    (Change::Data | Change::Children, Err(_)) => notify(Change::Deleted, path, self.out),
                    (Change::Data, Ok((_, stamps))) if stamps.data.zxid > seen => notify(awaited, path, self.out),
                    (Change::Children, Ok((_, stamps))) if stamps.children.zxid > seen => {
                        notify(awaited, path, self.out);
                    }
                    (Change::Children, _) => self.watches.add(Kind::Children, path)?,
                    _ => self.watches.add(Kind::Data, path)?,
                }
            }
        }
        if op == SET_WATCHES_2 {
            for kind in [Kind::Persistent, Kind::Recursive] {
                for _ in 0..self.request.count()? {
                    self.watches.add(kind, self.request.string()?)?;
                }
            }
        }
        Ok(())
    }

    /// `| path | WatcherType: i32 |`
    fn find_watches(&mut self, op: i32) -> Result<(), Code> {
        let path = self.request.string()?;
        let kinds: &[Kind] = match self.request.i32()? {
            1 => &[Kind::Children],
            2 => &[Kind::Data],
            3 => &[Kind::Children, Kind::Data, Kind::Persistent, Kind::Recursive],
            4 => &[Kind::Persistent],
            5 => &[Kind::Recursive],
            _ => return Err(Code::BadArguments),
        };
        let mut found = false;
        for &kind in kinds {
            found |=
                if op == REMOVE_WATCHES { self.watches.remove(kind, path) } else { self.watches.contains(kind, path) };
        }
        if found { Ok(()) } else { Err(Code::NoWatcher) }
    }
}
