//! Java's regular expressions, run by Rust's engines.
//!
//! The two syntaxes look alike and differ in many details, so nothing is passed through. A pattern is parsed, with
//! every flag and class resolved to plain sets of characters, and written out again in a form with one meaning.
//! That runs in linear time unless it looks around, refers back or is possessive. Then it backtracks, up to a limit.

mod classes;
mod escapes;
mod parse;
mod render;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::sync::Arc;

use regex_syntax::hir::ClassUnicode;

use crate::error::{Error, Result};

const MAX_PATTERN_BYTES: usize = 1 << 20;
/// Levels of groups, or of classes in classes.
const MAX_NESTING: usize = 25;
/// See [`JavaRegex::weight`].
const MAX_WEIGHT: u64 = 1_000_000;
/// What even the shortest pattern costs to compile and hold.
const BASE_WEIGHT: u64 = 400;
/// Above this weight even a linear search may take long over one value.
const QUICK_WEIGHT: u64 = 5_000;
/// For one value. A search that never goes back still counts one for each place at which it starts.
const MAX_BACKTRACKS: usize = 25_000_000;
/// The engines' own guard, which patterns within [`MAX_WEIGHT`] stay below.
const MAX_COMPILED_BYTES: usize = 128 << 20;

/// The flags of `java.util.regex.Pattern`.
mod flag {
    pub const UNIX_LINES: i32 = 1;
    pub const CASE_INSENSITIVE: i32 = 2;
    pub const COMMENTS: i32 = 4;
    pub const MULTILINE: i32 = 8;
    pub const LITERAL: i32 = 16;
    pub const DOTALL: i32 = 32;
    pub const UNICODE_CASE: i32 = 64;
    pub const CANON_EQ: i32 = 128;
    pub const UNICODE_CLASSES: i32 = 256;
    pub const ALL: i32 = 511;
    /// Not Java's: in a named class only ASCII letters take their other case, as in Joni.
    pub const ASCII_PROPERTY_CASE: i32 = 512;
}

/// A pattern that no flag affects any more.
#[derive(Debug)]
enum Expr {
    OneOf(ClassUnicode),
    Sequence(Vec<Expr>),
    Choice(Vec<Expr>),
    Group(Group, Box<Expr>),
    Repeat { expr: Box<Expr>, min: u32, max: Option<u32>, lazy: bool },
    Anchor(Anchor),
    BackReference { group: usize, ignore_case: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Group {
    Capturing,
    Atomic,
    Ahead,
    NotAhead,
    Behind,
    NotBehind,
}

/// `unix` says that only `\n` ends a line.
#[derive(Clone, Copy, Debug)]
enum Anchor {
    Start,
    End,
    LineStart { unix: bool },
    LineEnd { unix: bool },
    LastLineEnd { unix: bool },
    WordBoundary,
    NotWordBoundary,
}

/// How much of the text a pattern must cover: Java's `matches`, or `find`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Extent {
    Whole,
    Anywhere,
}

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct JavaRegex(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    engine: Engine,
    weight: u64,
    /// The start of the pattern, for messages.
    excerpt: String,
}

#[derive(Debug)]
enum Engine {
    Linear(regex::Regex),
    Backtracking(Box<fancy_regex::Regex>),
}

impl JavaRegex {
    /// `Pattern.compile`, for use with [`matches_whole`](Self::matches_whole).
    pub fn new(pattern: &str, flags: i32) -> Result<Self> {
        Self::compile(pattern, flags, Extent::Whole, MAX_BACKTRACKS)
    }

    /// `Matcher.matches`.
    pub fn matches_whole(&self, text: &str) -> Result<bool> {
        self.is_match(text)
    }

    /// Whether matching may take too long for a connection's task.
    pub fn may_be_slow(&self) -> bool {
        matches!(self.0.engine, Engine::Backtracking(_)) || self.0.weight > QUICK_WEIGHT
    }

    /// A regex whose [`is_match`](Self::is_match) is `Matcher.find`.
    pub(super) fn searching(pattern: &str, flags: i32) -> Result<Self> {
        if flags & !flag::ALL != 0 {
            return Err(invalid(pattern, format_args!("{flags:#x} holds an unknown flag")));
        }
        Self::compile(pattern, flags, Extent::Anywhere, MAX_BACKTRACKS)
    }

    /// HBase hands Joni three of Java's flags. Joni ends lines at `\n` alone, and knows all of Unicode unasked.
    pub(super) fn searching_as_joni(pattern: &str, flags: i32) -> Result<Self> {
        let given = flags & (flag::CASE_INSENSITIVE | flag::DOTALL | flag::MULTILINE);
        let flags = given | flag::UNIX_LINES | flag::UNICODE_CLASSES | flag::ASCII_PROPERTY_CASE;
        Self::compile(pattern, flags, Extent::Anywhere, MAX_BACKTRACKS)
    }

    pub(super) fn is_match(&self, text: &str) -> Result<bool> {
        match &self.0.engine {
            Engine::Linear(regex) => Ok(regex.is_match(text)),
            Engine::Backtracking(regex) => regex.is_match(text).map_err(|_| {
                let (excerpt, len) = (&self.0.excerpt, text.len());
                Error::Invalid(format!("The regex {excerpt:?} backtracks beyond the limit on a text of {len} bytes"))
            }),
        }
    }

    /// About how many states the automaton has, with every counted repetition written out. Compiling takes time and
    /// memory in proportion, so this is what the limits measure.
    pub(super) fn weight(&self) -> u64 {
        self.0.weight
    }

    fn compile(pattern: &str, flags: i32, extent: Extent, max_backtracks: usize) -> Result<Self> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(invalid(pattern, format_args!("it is longer than the limit of {MAX_PATTERN_BYTES} bytes")));
        }
        let (expr, groups) = parse::parse(pattern, flags)?;
        let weight = expr.weight().saturating_add(BASE_WEIGHT);
        if weight > MAX_WEIGHT {
            return Err(too_heavy(pattern));
        }
        let (text, backtracks) = render::render(&expr, groups, extent);
        let engine = if backtracks {
            let is_ascii_case = flags & (flag::UNICODE_CASE | flag::UNICODE_CLASSES) == 0;
            fancy_regex::RegexBuilder::new(&text)
                .backtrack_limit(max_backtracks)
                .delegate_size_limit(MAX_COMPILED_BYTES)
                .backref_fold(is_ascii_case.then_some(|c| c.to_ascii_lowercase()))
                .build()
                .map(|regex| Engine::Backtracking(Box::new(regex)))
                .map_err(|error| invalid(pattern, format_args!("{:.200}", error.to_string())))?
        } else {
            let regex = regex::RegexBuilder::new(&text).size_limit(MAX_COMPILED_BYTES).build();
            Engine::Linear(regex.map_err(|_| too_heavy(pattern))?)
        };
        Ok(Self(Arc::new(Compiled { engine, weight, excerpt: excerpt(pattern) })))
    }
}

impl Expr {
    fn weight(&self) -> u64 {
        match self {
            Self::OneOf(class) => classes::weight(class),
            Self::Sequence(parts) | Self::Choice(parts) => parts.iter().map(Self::weight).fold(1, u64::saturating_add),
            Self::Group(Group::Capturing, expr) => expr.weight().saturating_add(2),
            // The backtracking engine compiles what lies between such parts as regexes of their own.
            Self::Group(_, expr) => expr.weight().saturating_add(BASE_WEIGHT),
            Self::BackReference { .. } => BASE_WEIGHT,
            Self::Repeat { expr, min, max, .. } => expr.weight().saturating_mul(max.unwrap_or(*min).max(1).into()),
            Self::Anchor(_) => 20,
        }
    }
}

fn excerpt(pattern: &str) -> String {
    format!("{pattern:.200}")
}

fn invalid(pattern: &str, reason: impl Display) -> Error {
    Error::Invalid(format!("Cannot use the regex {:?}: {reason}", excerpt(pattern)))
}

fn too_heavy(pattern: &str) -> Error {
    invalid(pattern, format_args!("it expands to more than the limit of {MAX_WEIGHT} states"))
}
