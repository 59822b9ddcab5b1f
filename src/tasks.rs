//! What the server is busy with, for the shell's `processlist` and for cluster metrics.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::{cell::Timestamp, env::Env, error::Result};

/// As in HBase, a task stays in the list for a minute after its end.
const RETENTION_MS: i64 = 60_000;
const MAX_ENDED: usize = 256;
/// A region's name may be as long as a row.
const MAX_TEXT_LEN: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskKind {
    /// Such as a flush or a compaction.
    General,
    /// A client's read or write.
    Operation,
    /// Any other call.
    Call,
}

#[derive(Clone, Debug)]
pub struct Task {
    pub kind: TaskKind,
    pub description: String,
    pub started_at: Timestamp,
    /// When it ended, and how.
    pub end: Option<(Timestamp, Result<()>)>,
}

pub struct Tasks {
    env: Env,
    list: Mutex<List>,
}

#[derive(Default)]
struct List {
    next_id: u64,
    running: BTreeMap<u64, Task>,
    /// Oldest first.
    ended: VecDeque<Task>,
}

/// Keeps a task in the list. Dropped without [`end`](Self::end), it leaves no trace.
pub struct RunningTask {
    tasks: Arc<Tasks>,
    id: u64,
}

impl Tasks {
    pub fn new(env: Env) -> Arc<Self> {
        Arc::new(Self { env, list: Mutex::default() })
    }

    /// Lists `work` while it runs, and for a while after.
    pub async fn track<T>(self: &Arc<Self>, description: String, work: impl Future<Output = Result<T>>) -> Result<T> {
        let task = self.begin(TaskKind::General, description, self.env.now());
        let outcome = work.await;
        task.end(outcome.as_ref().map(drop).map_err(Clone::clone));
        outcome
    }

    pub fn begin(self: &Arc<Self>, kind: TaskKind, mut description: String, started_at: Timestamp) -> RunningTask {
        description.truncate(description.floor_char_boundary(MAX_TEXT_LEN));
        let mut list = self.list.lock();
        let id = list.next_id;
        list.next_id += 1;
        list.running.insert(id, Task { kind, description, started_at, end: None });
        RunningTask { tasks: self.clone(), id }
    }

    /// In the order of their start.
    pub fn list(&self) -> Vec<Task> {
        let (list, oldest) = (self.list.lock(), self.env.now() - RETENTION_MS);
        let recent = list.ended.iter().filter(|task| task.end.as_ref().is_some_and(|(at, _)| *at >= oldest));
        let mut tasks: Vec<_> = recent.chain(list.running.values()).cloned().collect();
        tasks.sort_by_key(|task| task.started_at);
        tasks
    }
}

impl RunningTask {
    fn end(self, outcome: Result<()>) {
        let mut list = self.tasks.list.lock();
        let task = list.running.remove(&self.id).expect("only its guard removes a task");
        if list.ended.len() == MAX_ENDED {
            list.ended.pop_front();
        }
        list.ended.push_back(Task { end: Some((self.tasks.env.now(), outcome)), ..task });
    }
}

impl Drop for RunningTask {
    fn drop(&mut self) {
        self.tasks.list.lock().running.remove(&self.id);
    }
}

impl Task {
    pub fn ended_at(&self) -> Option<Timestamp> {
        self.end.as_ref().map(|(at, _)| *at)
    }

    /// HBase's name for its state, and a line for people.
    pub fn status(&self) -> (&'static str, String) {
        match &self.end {
            None => ("RUNNING", "Running".into()),
            Some((_, Ok(()))) => ("COMPLETE", "Done".into()),
            Some((_, Err(error))) => ("ABORTED", error.to_string()),
        }
    }
}
