//! A session's bytes, while tables come and go. Whatever it is sent, a connected session writes only whole frames.

#![no_main]

use std::sync::Arc;

use bytes::Buf;
use grampus::zookeeper::{Cluster, History, Session, Step, Tree};
use grampus_fuzz::{frame, read};
use libfuzzer_sys::{
    arbitrary::{self, Arbitrary},
    fuzz_target,
};

const PATHS: [&str; 8] =
    ["/", "/hbase", "/hbase/master", "/hbase/table", "/hbase/table/0", "/hbase/table/1", "/hbase/none", ""];

#[derive(Arbitrary, Debug)]
struct Input<'a> {
    /// What to send in place of a proper connect request.
    opening: Option<&'a [u8]>,
    read_len: u8,
    actions: Vec<Action<'a>>,
}

#[derive(Arbitrary, Debug)]
enum Action<'a> {
    Request {
        op: i8,
        fields: Vec<Field<'a>>,
    },
    Noise(&'a [u8]),
    /// Whether each table exists, and is enabled.
    Tables([Option<bool>; 2]),
}

#[derive(Arbitrary, Debug)]
enum Field<'a> {
    Path(u8),
    Bool(bool),
    Int(i8),
    Long(i64),
    Buffer(&'a [u8]),
}

fuzz_target!(|input: Input| {
    let mut history = History::new(0);
    let mut session = Session::new(1, history.view(&tree([None; 2]), 0), Default::default());
    let read_len = usize::from(input.read_len) + 1;
    let mut out = Vec::new();
    let mut open = send(&mut session, input.opening.unwrap_or(&frame(&[0; 28])), read_len, &mut out);
    for action in input.actions {
        match action {
            _ if !open => break,
            Action::Request { op, fields } => {
                let parts = [Field::Int(1), Field::Int(op)].into_iter().chain(fields);
                open = send(&mut session, &frame(&parts.flat_map(encode).collect::<Vec<_>>()), read_len, &mut out);
            }
            Action::Noise(bytes) => open = send(&mut session, bytes, read_len, &mut out),
            Action::Tables(tables) => session.observe(history.view(&tree(tables), 0), &mut out),
        }
    }
    let mut frames = &out[..];
    while input.opening.is_none() && frames.has_remaining() {
        let len = frames.get_u32();
        frames.advance(len as usize);
    }
});

fn encode(field: Field) -> Vec<u8> {
    match field {
        Field::Path(index) => frame(PATHS[usize::from(index) % PATHS.len()].as_bytes()),
        Field::Bool(value) => vec![value.into()],
        Field::Int(value) => i32::from(value).to_be_bytes().into(),
        Field::Long(value) => value.to_be_bytes().into(),
        Field::Buffer(bytes) => frame(bytes),
    }
}

/// Returns whether the session goes on.
fn send(session: &mut Session, mut bytes: &[u8], read_len: usize, out: &mut Vec<u8>) -> bool {
    loop {
        match session.step(out) {
            Step::Answered => {}
            Step::NeedsBytes if bytes.is_empty() => return true,
            Step::NeedsBytes => read(&mut bytes, session.space(), read_len),
            Step::Close => return false,
        }
    }
}

fn tree(tables: [Option<bool>; 2]) -> Arc<Tree> {
    let tables = (0..).zip(tables).filter_map(|(name, enabled): (u8, _)| Some((name.to_string(), enabled?))).collect();
    let (parent, cluster_id) = ("/hbase".into(), "id".into());
    Arc::new(Tree::new(&Cluster { parent, cluster_id, master: Some(Default::default()), servers: Vec::new(), tables }))
}
