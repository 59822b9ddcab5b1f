//! The calls that one connection has under way, polled by its own task.
//!
//! `FuturesUnordered` would allocate for each call, and yields to the scheduler after polling each of its futures
//! once, which cuts a batch of replies into several writes. Here a call is polled as it starts, in a slot whose box
//! and waker are used again, so one that finishes at once allocates and locks nothing.

use std::{
    collections::VecDeque,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
};

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;

pub struct Running<F> {
    slots: Vec<Slot<F>>,
    free: Vec<usize>,
    woken: Arc<Woken>,
    /// Taken from `woken` at one moment, so that a call that keeps waking itself cannot hold up the connection.
    batch: VecDeque<usize>,
    bytes: usize,
}

struct Slot<F> {
    future: Pin<Box<Option<F>>>,
    waker: Waker,
    bytes: usize,
}

#[derive(Default)]
struct Woken {
    /// A waker may outlive its call, so an index may name a slot that is gone, free or in other use.
    indexes: Mutex<Vec<usize>>,
    task: AtomicWaker,
}

struct SlotWaker {
    index: usize,
    woken: Arc<Woken>,
}

impl Wake for SlotWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.woken.indexes.lock().push(self.index);
        self.woken.task.wake();
    }
}

impl<F: Future> Running<F> {
    pub fn new() -> Self {
        Self { slots: Vec::new(), free: Vec::new(), woken: Arc::default(), batch: VecDeque::new(), bytes: 0 }
    }

    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory that the calls hold: their requests and their futures.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Polls a new call. If it has to wait, [`next_finished`](Self::next_finished) gives its output.
    pub fn start(&mut self, future: F, request_bytes: usize) -> Option<F::Output> {
        let index = self.free.pop().unwrap_or_else(|| {
            let index = self.slots.len();
            let waker = Arc::new(SlotWaker { index, woken: Arc::clone(&self.woken) }).into();
            self.slots.push(Slot { future: Box::pin(None), waker, bytes: 0 });
            index
        });
        let slot = &mut self.slots[index];
        slot.future.set(Some(future));
        slot.bytes = request_bytes + size_of::<F>();
        self.bytes += slot.bytes;
        self.poll_slot(index)
    }

    /// Notes which calls have been woken, and has the task woken when another is.
    pub fn collect_woken(&mut self, context: &Context<'_>) {
        self.woken.task.register(context.waker());
        self.batch.extend(self.woken.indexes.lock().drain(..));
    }

    /// Notes every call as woken.
    pub fn wake_all(&mut self) {
        self.batch.extend(0..self.slots.len());
    }

    /// Polls the calls so noted until one finishes.
    pub fn next_finished(&mut self) -> Option<F::Output> {
        loop {
            let index = self.batch.pop_front()?;
            if let Some(output) = self.poll_slot(index) {
                return Some(output);
            }
        }
    }

    /// Frees the slots, unless one is in use.
    pub fn trim(&mut self) {
        if self.is_empty() {
            (self.slots, self.free, self.batch) = Default::default();
        }
    }

    fn poll_slot(&mut self, index: usize) -> Option<F::Output> {
        let slot = self.slots.get_mut(index)?;
        let Poll::Ready(output) = slot.future.as_mut().as_pin_mut()?.poll(&mut Context::from_waker(&slot.waker)) else {
            return None;
        };
        slot.future.set(None);
        self.bytes -= slot.bytes;
        self.free.push(index);
        Some(output)
    }
}
