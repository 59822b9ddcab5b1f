//! An insert-only skip list in an arena, for one writer and any number of readers.
//!
//! ```text
//! | link to next at level h-1 | ... | link at level 0 | Body { value, len } | bytes |
//!                                                     ^ a node's address
//! ```
//!
//! A node is complete before a release store links it, and then only its links change. Nothing is unlinked or freed
//! while the list lives. So a reader that follows links by acquire loads sees only whole nodes, in order.

use std::{
    cmp::Ordering,
    marker::PhantomData,
    ptr::{self, NonNull},
    sync::atomic::{
        AtomicPtr,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use super::arena::Arena;
use crate::cell::prefetch;

#[repr(C, align(8))]
struct Body<T> {
    value: T,
    len: usize,
}

type Link<T> = AtomicPtr<Body<T>>;

/// Values are never dropped. A level holds a quarter of the nodes of the one below.
pub struct SkipList<T, const HEIGHT: usize> {
    head: [Link<T>; HEIGHT],
}

pub struct Node<'a, T> {
    body: NonNull<Body<T>>,
    list: PhantomData<&'a T>,
}

// SAFETY: a node is a shared reference to a `T`, to bytes that never change, and to atomics.
unsafe impl<T: Sync> Send for Node<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Node<'_, T> {}

impl<T> Copy for Node<'_, T> {}

impl<T> Clone for Node<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, T> Node<'a, T> {
    #[inline]
    pub fn value(self) -> &'a T {
        // SAFETY: the body was written before the node was linked, and lives as long as the list.
        unsafe { &self.body.as_ref().value }
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        // SAFETY: `len` bytes follow the body in the same allocation, and were written with it.
        unsafe { std::slice::from_raw_parts(self.body.add(1).cast().as_ptr(), self.body.as_ref().len) }
    }

    #[inline]
    pub fn next(self) -> Option<Self> {
        // SAFETY: every node has level 0.
        Self::follow(unsafe { self.link(0) })
    }

    /// # Safety
    /// The node must be taller than `level`.
    #[inline]
    unsafe fn link(self, level: usize) -> &'a Link<T> {
        // SAFETY: its links lie just before the body, in the same allocation.
        unsafe { self.body.cast::<Link<T>>().sub(level + 1).as_ref() }
    }

    #[inline]
    fn follow(link: &'a Link<T>) -> Option<Self> {
        NonNull::new(link.load(Acquire)).map(|body| Self { body, list: PhantomData })
    }
}

impl<T, const HEIGHT: usize> Default for SkipList<T, HEIGHT> {
    fn default() -> Self {
        Self { head: [const { AtomicPtr::new(ptr::null_mut()) }; HEIGHT] }
    }
}

impl<T, const HEIGHT: usize> SkipList<T, HEIGHT> {
    #[inline]
    pub fn first(&self) -> Option<Node<'_, T>> {
        Node::follow(&self.head[0])
    }

    /// The last node for which `is_before` holds, and the first for which it does not.
    #[inline]
    pub fn partition(&self, is_before: impl Fn(Node<'_, T>) -> bool) -> (Option<Node<'_, T>>, Option<Node<'_, T>>) {
        self.descend(is_before, |_, _| {})
    }

    /// The node that `compare` finds equal, or else a new one with `value` and the concatenated `bytes`.
    ///
    /// # Safety
    /// No one else may be inserting, and `arena` must live as long as the list.
    #[inline]
    pub unsafe fn find_or_insert(
        &self,
        arena: &mut Arena,
        compare: impl Fn(Node<'_, T>) -> Ordering,
        value: impl FnOnce() -> T,
        bytes: [&[u8]; 2],
    ) -> Node<'_, T> {
        const { assert!(align_of::<Body<T>>() == 8 && size_of::<Link<T>>() == 8) };
        let mut links = self.head.each_ref();
        match self.first().map(|first| (first, compare(first))) {
            None | Some((_, Ordering::Greater)) => {}
            Some((first, Ordering::Equal)) => return first,
            Some((_, Ordering::Less)) => {
                let (_, after) = self.descend(|node| compare(node).is_lt(), |level, link| links[level] = link);
                if let Some(equal) = after.filter(|node| compare(*node).is_eq()) {
                    return equal;
                }
            }
        }
        let height = (arena.random_bits().trailing_zeros() as usize / 2 + 1).min(HEIGHT);
        let len = bytes[0].len() + bytes[1].len();
        let tower = arena.allocate(height * size_of::<Link<T>>() + size_of::<Body<T>>() + len).cast::<Link<T>>();
        // SAFETY: the allocation is aligned, has room for the tower, body and bytes, and is ours until it is linked.
        let body = unsafe {
            let body = tower.add(height).cast::<Body<T>>();
            body.write(Body { value: value(), len });
            let start = body.add(1).cast::<u8>().as_ptr();
            ptr::copy_nonoverlapping(bytes[0].as_ptr(), start, bytes[0].len());
            if !bytes[1].is_empty() {
                ptr::copy_nonoverlapping(bytes[1].as_ptr(), start.add(bytes[0].len()), bytes[1].len());
            }
            for (level, link) in links[..height].iter().enumerate() {
                tower.add(height - 1 - level).write(AtomicPtr::new(link.load(Relaxed)));
            }
            body
        };
        for link in &links[..height] {
            link.store(body.as_ptr(), Release);
        }
        Node { body, list: PhantomData }
    }

    /// Searches from the top, and shows `visit` the link at each level that crosses the partition.
    #[inline]
    fn descend<'a>(
        &'a self,
        is_before: impl Fn(Node<'a, T>) -> bool,
        mut visit: impl FnMut(usize, &'a Link<T>),
    ) -> (Option<Node<'a, T>>, Option<Node<'a, T>>) {
        let (mut before, mut after): (Option<Node<'a, T>>, Option<Node<'a, T>>) = (None, None);
        for level in (0..HEIGHT).rev() {
            loop {
                // SAFETY: `before` was reached by a link at this level or a higher one, so it is that tall.
                let link = before.map_or(&self.head[level], |node| unsafe { node.link(level) });
                let next = Node::follow(link);
                // If `next` is too far the search goes down, so the wait for that node can overlap this one.
                if let Some(node) = before.filter(|_| level > 0) {
                    // SAFETY: as above.
                    prefetch(unsafe { node.link(level - 1) }.load(Relaxed), size_of::<Body<T>>() + 16);
                }
                // The node that stopped the level above need not be compared again.
                match next.filter(|next| after.is_none_or(|after| after.body != next.body) && is_before(*next)) {
                    None => {
                        after = next;
                        visit(level, link);
                        break;
                    }
                    next => before = next,
                }
            }
        }
        (before, after)
    }
}
