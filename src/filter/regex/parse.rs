//! The grammar of `java.util.regex.Pattern`: choices, groups, repetitions and bracketed classes.

use std::collections::HashMap;

use regex_syntax::hir::ClassUnicode;

use super::escapes::Escape;
use super::{Anchor, Expr, Group, MAX_NESTING, MAX_WEIGHT, classes, flag, invalid, too_heavy};
use crate::error::{Error, Result};

/// The pattern, and how many capturing groups it has.
pub(super) fn parse(pattern: &str, flags: i32) -> Result<(Expr, usize)> {
    let tokens = tokenize(pattern, flags & flag::LITERAL != 0);
    let mut parser = Parser { pattern, tokens, at: 0, flags, depth: 0, groups: 0, names: HashMap::new(), weight: 0 };
    if parser.has(flag::CANON_EQ) {
        return Err(parser.unimplemented("CANON_EQ"));
    }
    let expr = parser.choice()?;
    if parser.peek().is_some() { Err(parser.error("a ')' closes no group")) } else { Ok((expr, parser.groups)) }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Token {
    Bare(char),
    /// Between `\Q` and `\E`.
    Quoted(char),
}

/// Java takes out `\Q..\E` before it parses, so a quote works in a class, and a repetition takes its last character.
fn tokenize(pattern: &str, is_literal: bool) -> Vec<Token> {
    let (mut tokens, mut quoting) = (Vec::new(), is_literal);
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        if c == '\\' && !is_literal && chars.next_if_eq(if quoting { &'E' } else { &'Q' }).is_some() {
            quoting = !quoting;
        } else if quoting {
            tokens.push(Token::Quoted(c));
        } else {
            tokens.push(Token::Bare(c));
            tokens.extend(chars.next_if(|_| c == '\\').map(Token::Bare));
        }
    }
    tokens
}

pub(super) struct Parser<'a> {
    pattern: &'a str,
    tokens: Vec<Token>,
    pub at: usize,
    /// Those in force here. An inline flag lasts to the end of its group.
    pub flags: i32,
    depth: usize,
    /// Capturing groups opened so far.
    pub groups: usize,
    pub names: HashMap<String, usize>,
    /// Of the classes built so far, which a short pattern can make large.
    weight: u64,
}

impl Parser<'_> {
    fn choice(&mut self) -> Result<Expr> {
        let mut choices = vec![self.sequence()?];
        while self.eat('|') {
            choices.push(self.sequence()?);
        }
        Ok(if choices.len() == 1 { choices.remove(0) } else { Expr::Choice(choices) })
    }

    fn sequence(&mut self) -> Result<Expr> {
        let mut parts = Vec::new();
        while !matches!(self.peek(), None | Some(Token::Bare('|' | ')'))) {
            if let Some(atom) = self.atom()? {
                parts.push(self.repetition(atom)?);
            }
        }
        Ok(Expr::Sequence(parts))
    }

    /// `None` for a group that only sets flags.
    fn atom(&mut self) -> Result<Option<Expr>> {
        // Java reads a count that follows nothing, or another repetition, as repeating the empty string.
        if self.peek() == Some(Token::Bare('{')) {
            return Ok(Some(Expr::Sequence(Vec::new())));
        }
        let (unix, multiline) = (self.has(flag::UNIX_LINES), self.has(flag::MULTILINE));
        Ok(Some(match self.next()? {
            Token::Bare('(') => return self.nested(Self::group),
            Token::Bare('[') => Expr::OneOf(self.nested(Self::class)?),
            Token::Bare('.') => Expr::OneOf(self.weighed(classes::dot(self.flags))?),
            Token::Bare('^') => Expr::Anchor(if multiline { Anchor::LineStart { unix } } else { Anchor::Start }),
            Token::Bare('$') if multiline => Expr::Anchor(Anchor::LineEnd { unix }),
            Token::Bare('$') => Expr::Anchor(Anchor::LastLineEnd { unix }),
            Token::Bare('*' | '+' | '?') => return Err(self.error("there is nothing to repeat")),
            Token::Bare('\\') => match self.escape()? {
                Escape::Char(code) => Expr::OneOf(self.range(code, code)?),
                Escape::Class(class) => Expr::OneOf(self.weighed(class)?),
                Escape::Other(expr) => expr,
            },
            Token::Bare(c) | Token::Quoted(c) => Expr::OneOf(self.range(c.into(), c.into())?),
        }))
    }

    fn repetition(&mut self, atom: Expr) -> Result<Expr> {
        let (min, max) = match self.eat_if(|c| matches!(c, '?' | '*' | '+' | '{')) {
            None => return Ok(atom),
            Some('?') => (0, Some(1)),
            Some('*') => (0, None),
            Some('+') => (1, None),
            Some(_) => {
                let min = self.number(10, usize::MAX);
                let max = if self.eat(',') { self.number(10, usize::MAX) } else { min };
                let min = min.filter(|&min| min <= max.unwrap_or(min) && self.eat('}'));
                (min.ok_or_else(|| self.error("a count must be {n}, {n,} or {n,m} with n <= m"))?, max)
            }
        };
        let mode = self.eat_if(|c| matches!(c, '?' | '+'));
        // Programs write the greatest int to mean no limit.
        let max = max.filter(|&max| max != i32::MAX as u32);
        let repeat = Expr::Repeat { expr: Box::new(atom), min, max, lazy: mode == Some('?') };
        Ok(if mode == Some('+') { Expr::Group(Group::Atomic, Box::new(repeat)) } else { repeat })
    }

    /// After the `(`.
    fn group(&mut self) -> Result<Option<Expr>> {
        let outer_flags = self.flags;
        let kind = if self.eat('?') { self.group_kind()? } else { Some(Group::Capturing) };
        if kind.is_none() {
            self.inline_flags();
            if self.eat(')') {
                return Ok(None);
            }
            self.expect(':', "unknown kind of group or flag")?;
        }
        self.groups += usize::from(kind == Some(Group::Capturing));
        let expr = self.choice()?;
        self.expect(')', "a group is not closed")?;
        self.flags = outer_flags;
        Ok(Some(match kind {
            Some(kind) => Expr::Group(kind, Box::new(expr)),
            None => expr,
        }))
    }

    /// After the `(?`.
    fn group_kind(&mut self) -> Result<Option<Group>> {
        Ok(Some(match self.eat_if(|c| matches!(c, '=' | '!' | '>' | '<')) {
            None => return Ok(None),
            Some('=') => Group::Ahead,
            Some('!') => Group::NotAhead,
            Some('>') => Group::Atomic,
            Some(_) if self.eat('=') => Group::Behind,
            Some(_) if self.eat('!') => Group::NotBehind,
            Some(_) => {
                let name = self.group_name()?;
                if self.names.insert(name, self.groups + 1).is_some() {
                    return Err(self.error("two groups have the same name"));
                }
                Group::Capturing
            }
        }))
    }

    /// After the `<`.
    pub fn group_name(&mut self) -> Result<String> {
        let name = std::iter::from_fn(|| self.eat_if(|c| c.is_ascii_alphanumeric())).collect::<String>();
        let is_valid = name.starts_with(|c: char| c.is_ascii_alphabetic()) && self.eat('>');
        if is_valid { Ok(name) } else { Err(self.error("a group's name is a letter, then letters and digits")) }
    }

    fn inline_flags(&mut self) {
        let mut setting = true;
        loop {
            let flags = match self.peek() {
                Some(Token::Bare('-')) if setting => {
                    setting = false;
                    0
                }
                Some(Token::Bare('d')) => flag::UNIX_LINES,
                Some(Token::Bare('i')) => flag::CASE_INSENSITIVE,
                Some(Token::Bare('x')) => flag::COMMENTS,
                Some(Token::Bare('m')) => flag::MULTILINE,
                Some(Token::Bare('s')) => flag::DOTALL,
                Some(Token::Bare('u')) => flag::UNICODE_CASE,
                Some(Token::Bare('U')) => flag::UNICODE_CLASSES | flag::UNICODE_CASE,
                _ => return,
            };
            self.flags = if setting { self.flags | flags } else { self.flags & !flags };
            self.at += 1;
        }
    }

    /// After the `[`. `&&` binds more loosely than listing, and `^` more loosely still.
    fn class(&mut self) -> Result<ClassUnicode> {
        let negated = self.eat('^');
        let mut operands = Vec::new();
        let mut listed = None::<Vec<_>>;
        // A `]` that comes first stands for itself.
        while listed.is_none() && operands.is_empty() || !self.eat(']') {
            if self.peek() == Some(Token::Bare('&')) && self.tokens.get(self.at + 1) == Some(&Token::Bare('&')) {
                self.at += 2;
                operands.extend(listed.take());
            } else {
                listed.get_or_insert_default().extend_from_slice(self.class_item()?.ranges());
            }
        }
        // What lies in every operand lies in none of their complements, and one union is cheaper than many steps.
        let complements = operands.into_iter().chain(listed).map(|ranges| classes::negated(ClassUnicode::new(ranges)));
        let excluded = ClassUnicode::new(complements.flat_map(|class| class.ranges().to_vec()));
        Ok(if negated { excluded } else { classes::negated(excluded) })
    }

    fn class_item(&mut self) -> Result<ClassUnicode> {
        if self.eat('[') {
            return self.nested(Self::class);
        }
        let first = match self.class_member()? {
            Escape::Char(first) => first,
            Escape::Class(class) => return self.weighed(class),
            Escape::Other(_) => return Err(self.error("this escape cannot be in a class")),
        };
        let dash = self.peek() == Some(Token::Bare('-'));
        if !dash || matches!(self.tokens.get(self.at + 1), Some(Token::Bare('[' | ']'))) {
            return self.range(first, first);
        }
        self.at += 1;
        match self.class_member()? {
            Escape::Char(last) if first <= last => self.range(first, last),
            _ => Err(self.error("a range must run from a character up to another")),
        }
    }

    fn class_member(&mut self) -> Result<Escape> {
        match self.next()? {
            Token::Bare('\\') => self.escape(),
            Token::Bare(c) | Token::Quoted(c) => Ok(Escape::Char(c.into())),
        }
    }

    fn range(&mut self, first: u32, last: u32) -> Result<ClassUnicode> {
        if self.has(flag::CASE_INSENSITIVE) && self.has(flag::UNICODE_CASE | flag::UNICODE_CLASSES) {
            // Folding visits every character of the range.
            self.weight += u64::from(last - first) / 64;
        }
        self.weighed(classes::range(first, last, self.flags))
    }

    fn weighed(&mut self, class: ClassUnicode) -> Result<ClassUnicode> {
        self.weight += classes::weight(&class);
        if self.weight > MAX_WEIGHT { Err(too_heavy(self.pattern)) } else { Ok(class) }
    }

    fn nested<T>(&mut self, parse: fn(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(self.error(&format!("it nests deeper than the limit of {MAX_NESTING}")));
        }
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Reads up to `max_digits` digits. A number too large for any use saturates.
    pub fn number(&mut self, radix: u32, max_digits: usize) -> Option<u32> {
        let digits = std::iter::from_fn(|| self.eat_if(|c| c.is_digit(radix))?.to_digit(radix));
        digits.take(max_digits).reduce(|number, digit| number.saturating_mul(radix).saturating_add(digit))
    }

    /// Whether any of the flags is in force.
    pub fn has(&self, flags: i32) -> bool {
        self.flags & flags != 0
    }

    /// The next token that is no comment or ignored space.
    fn peek(&mut self) -> Option<Token> {
        let mut in_comment = false;
        while self.has(flag::COMMENTS) {
            match *self.tokens.get(self.at)? {
                Token::Bare(c) if in_comment && classes::ends_line(c, self.flags) => in_comment = false,
                Token::Bare('#') => in_comment = true,
                Token::Bare(' ' | '\t'..='\r') => {}
                _ if in_comment => {}
                _ => break,
            }
            self.at += 1;
        }
        self.tokens.get(self.at).copied()
    }

    fn next(&mut self) -> Result<Token> {
        self.peek();
        self.next_verbatim()
    }

    /// Takes the next token, even if it is a space or `#`.
    pub fn next_verbatim(&mut self) -> Result<Token> {
        let token = *self.tokens.get(self.at).ok_or_else(|| self.error("it ends within a class or an escape"))?;
        self.at += 1;
        Ok(token)
    }

    pub fn eat_if(&mut self, accept: impl FnOnce(char) -> bool) -> Option<char> {
        let Token::Bare(c) = self.peek()? else { return None };
        accept(c).then(|| self.at += 1).map(|()| c)
    }

    pub fn eat(&mut self, wanted: char) -> bool {
        self.eat_if(|c| c == wanted).is_some()
    }

    pub fn expect(&mut self, wanted: char, otherwise: &str) -> Result<()> {
        if self.eat(wanted) { Ok(()) } else { Err(self.error(otherwise)) }
    }

    pub fn error(&self, reason: &str) -> Error {
        invalid(self.pattern, format_args!("{reason}, near index {}", self.at))
    }

    pub fn unimplemented(&self, feature: &str) -> Error {
        Error::Unimplemented(format!("{feature} in a regex, as in {:?}", super::excerpt(self.pattern)))
    }
}
