//! Writes a parsed pattern in the syntax that `regex` and `fancy-regex` share.
//!
//! Java's `$` is a look-ahead: it also matches before a last line terminator. Only whether a pattern matches is ever
//! asked, so a `$` that ends the pattern may consume the terminator instead, and the commonest patterns stay linear.

use regex_syntax::hir::ClassUnicode;

use super::{Anchor, Expr, Extent, Group};

const NOTHING: &str = r"[^\x00-\x{10FFFF}]";

/// The text, and whether it needs the backtracking engine.
pub(super) fn render(expr: &Expr, groups: usize, extent: Extent) -> (String, bool) {
    let mut writer = Writer { text: String::new(), backtracks: false, groups, extent };
    match extent {
        Extent::Whole => writer.enclose(r"\A(?:", expr, true, r")\z"),
        Extent::Anywhere => writer.expr(expr, true),
    }
    (writer.text, writer.backtracks)
}

struct Writer {
    text: String,
    backtracks: bool,
    groups: usize,
    extent: Extent,
}

impl Writer {
    /// `is_last` says that the whole pattern has matched once `expr` has.
    fn expr(&mut self, expr: &Expr, is_last: bool) {
        match expr {
            Expr::OneOf(class) => self.class(class),
            Expr::Sequence(parts) => {
                for (index, part) in parts.iter().enumerate() {
                    self.expr(part, is_last && index + 1 == parts.len());
                }
            }
            Expr::Choice(_) => self.enclose("(?:", expr, is_last, ")"),
            Expr::Group(group, expr) => {
                let opening = match group {
                    Group::Capturing => return self.enclose("(", expr, is_last, ")"),
                    Group::Atomic => "(?>",
                    Group::Ahead => "(?=",
                    Group::NotAhead => "(?!",
                    Group::Behind => "(?<=",
                    Group::NotBehind => "(?<!",
                };
                self.backtracks = true;
                self.enclose(opening, expr, false, ")");
            }
            // `fancy-regex` refuses to repeat what has no width, and once is as good as often.
            Expr::Repeat { expr, min, .. } if has_no_width(expr) => {
                self.enclose("(?:", expr, false, if *min == 0 { "|)" } else { ")" });
            }
            Expr::Repeat { expr, min, max, lazy } => {
                let max = max.map(|max| max.to_string()).unwrap_or_default();
                match **expr {
                    Expr::Group(..) => self.expr(expr, false),
                    _ => self.enclose("(?:", expr, false, ")"),
                }
                self.text += &format!("{{{min},{max}}}{}", if *lazy { "?" } else { "" });
            }
            Expr::Anchor(anchor) => self.anchor(*anchor, is_last),
            // Java accepts a reference to a group that the pattern lacks, and never matches it.
            Expr::BackReference { group, .. } if *group > self.groups => self.text.push_str(NOTHING),
            Expr::BackReference { group, ignore_case } => {
                self.backtracks = true;
                self.text += &format!(r"(?{}:\{group})", if *ignore_case { "i" } else { "" });
            }
        }
    }

    /// Brackets are never doubled, because `fancy-regex` parses only 63 levels of them.
    fn enclose(&mut self, opening: &str, expr: &Expr, is_last: bool, closing: &str) {
        self.text.push_str(opening);
        let choices = if let Expr::Choice(choices) = expr { choices } else { std::slice::from_ref(expr) };
        for (index, choice) in choices.iter().enumerate() {
            self.text.push_str(if index == 0 { "" } else { "|" });
            self.expr(choice, is_last);
        }
        self.text.push_str(closing);
    }

    /// Under `(?Rm)`, lines end at `\r` or `\n` but never between the two, as in Java.
    fn anchor(&mut self, anchor: Anchor, is_last: bool) {
        let terminator = match anchor {
            Anchor::Start => return self.text.push_str(r"\A"),
            Anchor::End => return self.text.push_str(r"\z"),
            Anchor::WordBoundary => return self.text.push_str(r"\b"),
            Anchor::NotWordBoundary => return self.text.push_str(r"\B"),
            Anchor::LineEnd { unix: true } => return self.text.push_str("(?m:$)"),
            Anchor::LineStart { unix } => {
                self.backtracks = true;
                self.text.push_str(if unix { "(?m:^)" } else { r"(?:(?Rm:^)|(?<=[\x85\x{2028}\x{2029}]))" });
                // In Java no line starts at the end of the text.
                return self.text.push_str(r"(?!\z)");
            }
            Anchor::LineEnd { unix: false } => r"(?Rm:$)|[\x85\x{2028}\x{2029}]",
            Anchor::LastLineEnd { unix: true } => r"\n?\z",
            Anchor::LastLineEnd { unix: false } => r"(?:(?Rm:$)(?:\r\n|[\r\n])?|[\x85\x{2028}\x{2029}])\z",
        };
        match (is_last, self.extent) {
            (true, Extent::Whole) => {}
            (true, Extent::Anywhere) => self.text.extend(["(?:", terminator, ")"]),
            (false, _) => {
                self.backtracks = true;
                self.text.extend(["(?=", terminator, ")"]);
            }
        }
    }

    fn class(&mut self, class: &ClassUnicode) {
        match class.ranges() {
            [] => self.text.push_str(NOTHING),
            [only] if only.start() == only.end() => self.char(only.start()),
            ranges => {
                self.text.push('[');
                for range in ranges {
                    self.char(range.start());
                    self.text.push('-');
                    self.char(range.end());
                }
                self.text.push(']');
            }
        }
    }

    fn char(&mut self, c: char) {
        if c.is_ascii_alphanumeric() { self.text.push(c) } else { self.text += &format!(r"\x{{{:X}}}", u32::from(c)) }
    }
}

fn has_no_width(expr: &Expr) -> bool {
    match expr {
        Expr::OneOf(_) | Expr::BackReference { .. } => false,
        Expr::Sequence(parts) | Expr::Choice(parts) => parts.iter().all(has_no_width),
        Expr::Group(Group::Capturing | Group::Atomic, expr) | Expr::Repeat { expr, .. } => has_no_width(expr),
        Expr::Group(..) | Expr::Anchor(_) => true,
    }
}
