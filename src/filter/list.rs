//! `FilterList`. Which members are asked, and when, follows `FilterListWithAND` and `FilterListWithOR`.

use super::rule::{Node, Rule};
use super::verdict::{Hint, Place, Rewrite, Stride, Verdict};
use crate::cell::{Cell, Direction, Timestamp, same_bytes};
use crate::error::Result;

/// `MUST_PASS_ALL`. With no members it lets everything through, as an empty list of either kind does.
#[derive(Clone, Debug)]
pub(super) struct AllOf {
    members: Vec<Node>,
    direction: Direction,
    /// The members that answered the last cell with a seek.
    seeking: Vec<usize>,
    /// Whether any member is done. Kept up to date so that `is_done` walks no tree.
    done: bool,
}

impl AllOf {
    pub fn new(members: Vec<Node>) -> Self {
        let done = members.iter().any(Node::is_done);
        Self { members, direction: Direction::Forward, seeking: Vec::new(), done }
    }

    #[inline]
    fn ask<T>(&mut self, index: usize, question: impl FnOnce(&mut Node) -> T) -> T {
        let member = &mut self.members[index];
        let answer = question(member);
        self.done |= member.is_done();
        answer
    }

    #[inline]
    fn judge_by(&mut self, index: usize, cell: Cell<'_>) -> Result<Verdict> {
        let verdict = self.ask(index, |member| member.judge(cell))?;
        if verdict == Verdict::Seek {
            self.seeking.push(index);
        }
        Ok(verdict)
    }
}

impl Rule for AllOf {
    fn set_direction(&mut self, direction: Direction) {
        self.direction = direction;
        self.members.iter_mut().for_each(|member| member.set_direction(direction));
    }

    fn reset(&mut self) {
        self.members.iter_mut().for_each(Node::reset);
        self.seeking.clear();
        self.done = self.done && self.members.iter().any(Node::is_done);
    }

    fn is_done(&self) -> bool {
        self.done
    }

    /// A rejected row is still read if a hinting member has not rejected it, so that its hint is heard.
    fn rejects_row_key(&mut self, row: &[u8]) -> Result<bool> {
        let (mut rejected, mut may_hint) = (false, false);
        for index in 0..self.members.len() {
            if self.members[index].is_done() {
                return Ok(true);
            } else if self.ask(index, |member| member.rejects_row_key(row))? {
                rejected = true;
            } else {
                may_hint |= self.members[index].is_hinting();
            }
        }
        Ok(rejected && !may_hint)
    }

    /// After the first member that excludes the cell only hinting members see it, and only a seek of theirs counts.
    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        self.seeking.clear();
        let mut verdict = Verdict::Include;
        for index in 0..self.members.len() {
            let member = &self.members[index];
            if verdict.includes() {
                let is_done = self.done && member.is_done();
                verdict = verdict.and(if is_done { Verdict::NextRow } else { self.judge_by(index, cell)? });
            } else if member.is_hinting() && self.judge_by(index, cell)? == Verdict::Seek {
                verdict = Verdict::Seek;
            }
        }
        Ok(verdict)
    }

    /// The farthest hint.
    fn hint(&mut self, from: Place<'_>) -> Option<Hint> {
        let direction = self.direction;
        (0..self.seeking.len())
            .filter_map(|at| self.ask(self.seeking[at], |member| (!member.is_done()).then(|| member.hint(from))?))
            .max_by(|a, b| a.resolve(from).compare(b.resolve(from), direction))
    }

    fn rewrite(&self, cell: Cell<'_>, so_far: Rewrite) -> Rewrite {
        self.members.iter().fold(so_far, |so_far, member| member.rewrite(cell, so_far))
    }

    fn judges_rows(&self) -> bool {
        self.members.iter().any(Node::judges_rows)
    }

    fn keeps_in_row(&self, cell: Cell<'_>) -> bool {
        self.members.iter().all(|member| member.keeps_in_row(cell))
    }

    fn drops_from_row(&self) -> bool {
        self.members.iter().any(Node::drops_from_row)
    }

    fn rejects_row(&mut self) -> bool {
        (0..self.members.len()).any(|index| self.ask(index, Node::rejects_row))
    }

    fn is_family_essential(&self, family: &[u8]) -> bool {
        self.members.is_empty() || self.members.iter().any(|member| member.is_family_essential(family))
    }
}

/// `MUST_PASS_ONE`, with at least one member.
///
/// The scanner follows the shortest stride of any member, so the list keeps the longer strides itself: a member
/// does not see the cells that it asked to pass over.
#[derive(Clone, Debug)]
pub(super) struct OneOf {
    members: Vec<Member>,
    direction: Direction,
    previous: Previous,
    /// Whether every member is done. Kept up to date so that `is_done` walks no tree.
    done: bool,
}

#[derive(Clone, Debug)]
struct Member {
    node: Node,
    /// Its verdict on the previous cell of this row.
    verdict: Verdict,
}

/// The previous cell of this row. It is copied only when some member's verdict reaches beyond it.
#[derive(Clone, Debug, Default)]
struct Previous {
    family: Vec<u8>,
    qualifier: Vec<u8>,
    timestamp: Timestamp,
}

impl Member {
    /// Whether the verdict on the previous cell still covers `here`.
    fn is_passing_over(&mut self, here: Place<'_>, previous: &Previous, direction: Direction) -> bool {
        let Previous { family, qualifier, timestamp } = previous;
        if self.verdict == Verdict::Seek {
            let from = Place { row: here.row, family, qualifier, timestamp: *timestamp };
            return self.node.hint(from).is_some_and(|hint| here.compare(hint.resolve(from), direction).is_lt());
        }
        match self.verdict.stride() {
            Stride::Cell => false,
            Stride::Column => same_bytes(here.qualifier, qualifier) && same_bytes(here.family, family),
            Stride::Row => same_bytes(here.family, family),
        }
    }
}

impl OneOf {
    pub fn new(members: Vec<Node>) -> Self {
        assert!(!members.is_empty());
        let done = members.iter().all(Node::is_done);
        let members = members.into_iter().map(|node| Member { node, verdict: Verdict::Skip }).collect();
        Self { members, direction: Direction::Forward, previous: Previous::default(), done }
    }

    fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.members.iter().map(|member| &member.node)
    }

    fn nodes_mut(&mut self) -> impl Iterator<Item = &mut Node> {
        self.members.iter_mut().map(|member| &mut member.node)
    }

    /// Ends every call that may have changed a member.
    #[inline]
    fn settle<T>(&mut self, answer: T) -> T {
        let done = self.nodes().all(Node::is_done);
        self.done = done;
        answer
    }
}

impl Rule for OneOf {
    fn set_direction(&mut self, direction: Direction) {
        self.direction = direction;
        self.nodes_mut().for_each(|node| node.set_direction(direction));
    }

    fn reset(&mut self) {
        for member in &mut self.members {
            member.node.reset();
            member.verdict = Verdict::Skip;
        }
        self.settle(());
    }

    fn is_done(&self) -> bool {
        self.done
    }

    fn rejects_row_key(&mut self, row: &[u8]) -> Result<bool> {
        let mut rejected = true;
        for node in self.nodes_mut().filter(|node| !node.is_done()) {
            rejected &= node.rejects_row_key(row)?;
        }
        Ok(self.settle(rejected))
    }

    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        let here = Place::of(cell);
        let (mut merged, mut reaches_on) = (None, false);
        for member in &mut self.members {
            if member.node.is_done() {
                member.verdict = Verdict::Skip;
                continue;
            }
            if !member.is_passing_over(here, &self.previous, self.direction) {
                member.verdict = member.node.judge(cell)?;
            } else if member.verdict.includes() {
                member.verdict = Verdict::new(false, member.verdict.stride());
            }
            reaches_on |= !matches!(member.verdict, Verdict::Include | Verdict::Skip);
            merged = Some(merged.map_or(member.verdict, |merged| member.verdict.or(merged)));
        }
        if reaches_on {
            here.family.clone_into(&mut self.previous.family);
            here.qualifier.clone_into(&mut self.previous.qualifier);
            self.previous.timestamp = here.timestamp;
        }
        Ok(self.settle(merged.unwrap_or(Verdict::Skip)))
    }

    /// The nearest hint, if every member that is not done has one.
    fn hint(&mut self, from: Place<'_>) -> Option<Hint> {
        let direction = self.direction;
        let nearest = self.nodes_mut().filter(|node| !node.is_done()).try_fold(None::<Hint>, |nearest, node| {
            let hints = nearest.into_iter().chain([node.hint(from)?]);
            Some(hints.min_by(|a, b| a.resolve(from).compare(b.resolve(from), direction)))
        });
        self.settle(nearest.flatten())
    }

    /// Only the members that included the cell rewrite it.
    fn rewrite(&self, cell: Cell<'_>, so_far: Rewrite) -> Rewrite {
        let including = self.members.iter().filter(|member| member.verdict.includes());
        including.fold(so_far, |so_far, member| member.node.rewrite(cell, so_far))
    }

    fn judges_rows(&self) -> bool {
        self.nodes().any(Node::judges_rows)
    }

    /// Any one member can drop a cell, even here (`FilterListBase.filterRowCells`).
    fn keeps_in_row(&self, cell: Cell<'_>) -> bool {
        self.nodes().all(|node| node.keeps_in_row(cell))
    }

    fn drops_from_row(&self) -> bool {
        self.nodes().any(Node::drops_from_row)
    }

    fn rejects_row(&mut self) -> bool {
        let rejected = self.nodes_mut().all(Node::rejects_row);
        self.settle(rejected)
    }

    fn is_family_essential(&self, family: &[u8]) -> bool {
        self.nodes().any(|node| node.is_family_essential(family))
    }
}
