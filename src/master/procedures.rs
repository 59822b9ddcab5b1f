//! What clients take for procedures. A change is one commit, so it is done before its call is answered: a failure is
//! that call's error, and a client is given an id only for a success. The list is for people, and is not stored.

use std::sync::Arc;

use hbase_protos::{self as pb, LockType, ProcedureState, get_procedure_result_response::State};
use indexmap::IndexMap;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::OnceCell;

use crate::{
    cell::Escaped,
    env::Env,
    error::Result,
    rpc::Exception,
    schema::{DEFAULT_NAMESPACE, TableName},
};

const REMEMBERED_NONCES: usize = 4096;
/// As in HBase, a procedure stays in the list for 15 minutes after its end.
const RETENTION_MS: u64 = 15 * 60_000;
const MAX_ENDED: usize = 1000;
const MAX_NAME_LEN: usize = 512;
/// An id is the boot, and a count in this many bits.
const COUNT_BITS: u32 = 32;

/// A group, and a number within it.
pub type Nonce = (u64, u64);

/// What a procedure works on, by the name that the client gave.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Subject {
    kind: pb::LockedResourceType,
    name: String,
}

impl Subject {
    pub fn table(name: &pb::TableName) -> Self {
        match TableName::from_proto(name) {
            Ok(name) => Self::table_named(name.as_str()),
            Err(_) => Self::new(pb::LockedResourceType::Table, &name.qualifier),
        }
    }

    pub fn table_named(name: &str) -> Self {
        let short = name.strip_prefix(DEFAULT_NAMESPACE).and_then(|rest| rest.strip_prefix(':'));
        Self::new(pb::LockedResourceType::Table, short.unwrap_or(name).as_bytes())
    }

    pub fn namespace(name: impl AsRef<[u8]>) -> Self {
        Self::new(pb::LockedResourceType::Namespace, name.as_ref())
    }

    fn new(kind: pb::LockedResourceType, name: &[u8]) -> Self {
        Self { kind, name: Escaped(&name[..name.len().min(MAX_NAME_LEN)]).to_string() }
    }
}

/// A procedure that is about to run.
pub struct Submission<'a> {
    /// That of HBase's procedure for the same job, relative to its package `master` and less "Procedure".
    pub class: &'static str,
    pub subject: Subject,
    pub owner: &'a str,
    pub nonce: Nonce,
}

pub struct Procedures {
    env: Env,
    list: Mutex<List>,
    /// Oldest first.
    by_nonce: Mutex<IndexMap<Nonce, Arc<OnceCell<u64>>>>,
}

struct List {
    next_id: u64,
    /// Both by id. `running` is in the order of starts, and `ended` in that of ends.
    running: IndexMap<u64, (Subject, pb::Procedure)>,
    ended: IndexMap<u64, pb::Procedure>,
}

impl Procedures {
    pub fn new(env: Env, boot: u64) -> Self {
        let list = List { next_id: boot << COUNT_BITS, running: IndexMap::new(), ended: IndexMap::new() };
        Self { env, list: Mutex::new(list), by_nonce: Mutex::default() }
    }

    /// A call that is sent again waits for the first, and gets its id. Only if that failed is the work done again.
    pub async fn run(&self, submission: Submission<'_>, work: impl Future<Output = Result<()>>) -> Result<u64> {
        let id = if submission.nonce.1 == 0 { Arc::default() } else { self.id_for(submission.nonce) };
        let run = async || {
            let id = self.begin(submission);
            let outcome = work.await;
            self.end(id, &outcome);
            outcome.map(|()| id)
        };
        id.get_or_try_init(run).await.copied()
    }

    pub fn result(&self, id: u64, last_boot: u64) -> pb::GetProcedureResultResponse {
        let (list, boot) = (self.list.lock(), id >> COUNT_BITS);
        let was_given =
            if boot == list.next_id >> COUNT_BITS { id < list.next_id } else { (1..=last_boot).contains(&boot) };
        let (state, procedure) = match list.running.get(&id) {
            Some((_, running)) => (State::Running, Some(running)),
            // An id outlives its entry, and the change of master that a client may poll across.
            None if was_given => (State::Finished, list.ended.get(&id)),
            None => (State::NotFound, None),
        };
        pb::GetProcedureResultResponse {
            state: state.into(),
            submitted_time: procedure.map(|procedure| procedure.submitted_time),
            last_update: procedure.map(|procedure| procedure.last_update),
            exception: procedure.and_then(|procedure| procedure.exception.clone()),
            result: None,
        }
    }

    pub fn list(&self) -> Vec<pb::Procedure> {
        let (list, now) = (self.list.lock(), self.now());
        let recent = list.ended.values().filter(|procedure| procedure.last_update + RETENTION_MS >= now);
        let mut procedures: Vec<_> = recent.chain(list.running.values().map(|(_, running)| running)).cloned().collect();
        procedures.sort_by_key(|procedure| procedure.proc_id);
        procedures
    }

    /// Changes to one table or namespace take turns. The oldest is shown as the holder.
    pub fn locks(&self) -> Vec<pb::LockedResource> {
        let (list, mut locks) = (self.list.lock(), IndexMap::<_, pb::LockedResource>::new());
        for (subject, procedure) in list.running.values() {
            let held = || pb::LockedResource {
                resource_type: subject.kind.into(),
                resource_name: Some(subject.name.clone()),
                lock_type: LockType::Exclusive.into(),
                exclusive_lock_owner_procedure: Some(procedure.clone()),
                shared_lock_count: Some(0),
                waiting_procedures: Vec::new(),
            };
            locks
                .entry(subject)
                .and_modify(|lock| lock.waiting_procedures.push(procedure.clone()))
                .or_insert_with(held);
        }
        locks.into_values().collect()
    }

    fn begin(&self, Submission { class, subject, owner, nonce }: Submission<'_>) -> u64 {
        // The shell prints these as the procedure's parameters. It can decode only HBase's own messages.
        let name = subject.kind.as_str_name().to_lowercase();
        let parameter = prost_types::Any {
            type_url: "type.googleapis.com/hbase.pb.NameStringPair".into(),
            value: pb::NameStringPair { name, value: subject.name.clone() }.encode_to_vec(),
        };
        let (mut list, now) = (self.list.lock(), self.now());
        let id = list.next_id;
        list.next_id += 1;
        let procedure = pb::Procedure {
            class_name: format!("org.apache.hadoop.hbase.master.{class}Procedure"),
            proc_id: id,
            submitted_time: now,
            last_update: now,
            owner: Some(owner.to_owned()),
            state: ProcedureState::Runnable.into(),
            state_message: vec![parameter],
            nonce_group: Some(nonce.0),
            nonce: Some(nonce.1),
            exception: None,
        };
        list.running.insert(id, (subject, procedure));
        id
    }

    fn end(&self, id: u64, outcome: &Result<()>) {
        let state = if outcome.is_ok() { ProcedureState::Success } else { ProcedureState::Rolledback }.into();
        let exception = outcome.as_ref().err().map(Exception::from).map(|Exception { class, mut message, .. }| {
            message.truncate(message.floor_char_boundary(4 * MAX_NAME_LEN));
            let generic = pb::GenericExceptionMessage { class_name: Some(class), message: Some(message) };
            pb::ForeignExceptionMessage { source: None, generic_exception: Some(generic) }
        });
        let mut list = self.list.lock();
        let (_, running) = list.running.shift_remove(&id).expect("it was begun");
        if list.ended.len() == MAX_ENDED {
            list.ended.shift_remove_index(0);
        }
        list.ended.insert(id, pb::Procedure { state, exception, last_update: self.now(), ..running });
    }

    fn id_for(&self, nonce: Nonce) -> Arc<OnceCell<u64>> {
        let mut by_nonce = self.by_nonce.lock();
        if by_nonce.len() >= 2 * REMEMBERED_NONCES {
            by_nonce.drain(..REMEMBERED_NONCES);
        }
        by_nonce.entry(nonce).or_default().clone()
    }

    fn now(&self) -> u64 {
        self.env.now().cast_unsigned()
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use futures_util::FutureExt;
    use tokio::sync::oneshot;

    use super::*;
    use crate::error::Error;

    fn on(table: &str, nonce: u64) -> Submission<'static> {
        Submission { class: "procedure.Test", subject: Subject::table_named(table), owner: "ann", nonce: (1, nonce) }
    }

    #[tokio::test]
    async fn a_running_procedure_holds_its_table_and_its_nonce() {
        let procedures = Procedures::new(Env::system(), 1);
        let (release, released) = oneshot::channel::<()>();
        let released = released.map(|_| Ok(())).shared();
        let mut first = procedures.run(on("t", 1), released.clone()).boxed();
        let mut second = procedures.run(on("default:t", 2), released).boxed();
        let mut resent = procedures.run(on("t", 1), ready(Err(Error::TableExists("t".into())))).boxed();
        assert!([&mut first, &mut second, &mut resent].into_iter().all(|run| run.now_or_never().is_none()));

        let [lock] = &procedures.locks()[..] else { panic!("one table has one lock") };
        assert_eq!((lock.resource_name(), lock.waiting_procedures.len()), ("t", 1));
        let id = lock.exclusive_lock_owner_procedure.as_ref().unwrap().proc_id;
        assert_eq!(procedures.result(id, 1).state(), State::Running);

        drop(release);
        assert_eq!([first.await, resent.await, second.await], [Ok(id), Ok(id), Ok(id + 1)]);
        assert_eq!((procedures.result(id, 1).state(), procedures.locks()), (State::Finished, vec![]));
        assert_eq!(procedures.result(id + 2, 1).state(), State::NotFound);
    }

    #[tokio::test]
    async fn the_list_keeps_failures_and_stays_short() {
        let procedures = Procedures::new(Env::system(), 1);
        for _ in 0..2 * MAX_ENDED {
            procedures.run(on("t", 0), ready(Err(Error::TableNotFound("t".into())))).await.unwrap_err();
        }
        let list = procedures.list();
        assert_eq!((list.len(), list[0].state()), (MAX_ENDED, ProcedureState::Rolledback));
        assert!(procedures.result(list[0].proc_id, 1).exception.is_some());
    }
}
