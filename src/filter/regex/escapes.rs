//! What follows a backslash.

use regex_syntax::hir::ClassUnicode;

use super::parse::{Parser, Token};
use super::{Anchor, Expr, classes, flag};
use crate::error::Result;

pub(super) enum Escape {
    /// A code point, which may be a surrogate.
    Char(u32),
    Class(ClassUnicode),
    /// Something that cannot be in a class.
    Other(Expr),
}

impl Parser<'_> {
    /// After the backslash.
    pub fn escape(&mut self) -> Result<Escape> {
        let anchor = |anchor| Escape::Other(Expr::Anchor(anchor));
        let letter = self.verbatim_char()?;
        Ok(match letter {
            'a' => Escape::Char(0x07),
            'e' => Escape::Char(0x1B),
            'f' => Escape::Char(0x0C),
            'n' => Escape::Char(0x0A),
            'r' => Escape::Char(0x0D),
            't' => Escape::Char(0x09),
            'c' => Escape::Char(u32::from(self.verbatim_char()?) ^ 0x40),
            '0' => Escape::Char(self.octal()?),
            'x' => Escape::Char(self.hexadecimal()?),
            'u' => Escape::Char(self.utf16()?),
            'd' | 'h' | 's' | 'v' | 'w' | 'p' | 'D' | 'H' | 'S' | 'V' | 'W' | 'P' => {
                let class = match letter.to_ascii_lowercase() {
                    'p' => self.property()?,
                    letter => classes::shorthand(letter, self.flags),
                };
                Escape::Class(if letter.is_ascii_uppercase() { classes::negated(class) } else { class })
            }
            // There is never an earlier match, so `\G` is the start.
            'A' | 'G' => anchor(Anchor::Start),
            'z' => anchor(Anchor::End),
            'Z' => anchor(Anchor::LastLineEnd { unix: self.has(flag::UNIX_LINES) }),
            'b' => anchor(Anchor::WordBoundary),
            'B' => anchor(Anchor::NotWordBoundary),
            'R' => {
                let crlf = [0x0D, 0x0A].map(|code| Expr::OneOf(classes::range(code, code, 0)));
                Escape::Other(Expr::Choice(vec![Expr::Sequence(crlf.into()), Expr::OneOf(classes::shorthand('v', 0))]))
            }
            '1'..='9' => {
                let group = self.group_number(letter as usize - '0' as usize);
                self.back_reference(group)
            }
            'k' => {
                self.expect('<', "\\k needs a group's name in angle brackets")?;
                let name = self.group_name()?;
                self.back_reference(*self.names.get(&name).ok_or_else(|| self.error("no group has this name"))?)
            }
            'N' | 'X' => return Err(self.unimplemented(&format!("\\{letter}"))),
            _ if letter.is_ascii_alphabetic() => return Err(self.error("unknown escape")),
            _ => Escape::Char(letter.into()),
        })
    }

    fn verbatim_char(&mut self) -> Result<char> {
        self.next_verbatim().map(|(Token::Bare(c) | Token::Quoted(c))| c)
    }

    /// Up to three digits, while they fit a byte.
    fn octal(&mut self) -> Result<u32> {
        let code = self.number(8, 2).ok_or_else(|| self.error("\\0 needs an octal digit"))?;
        let third = if code < 0o40 { self.number(8, 1) } else { None };
        Ok(third.map_or(code, |digit| code * 8 + digit))
    }

    fn hexadecimal(&mut self) -> Result<u32> {
        if !self.eat('{') {
            return self.hex_digits(2);
        }
        let code = self.number(16, usize::MAX).filter(|&code| code <= char::MAX.into() && self.eat('}'));
        code.ok_or_else(|| self.error("\\x{..} needs a code point"))
    }

    fn hex_digits(&mut self, count: usize) -> Result<u32> {
        let code = (0..count).try_fold(0, |code, _| Some(code * 16 + self.number(16, 1)?));
        code.ok_or_else(|| self.error("too few hexadecimal digits"))
    }

    /// Two escapes in a row may be the halves of one character.
    fn utf16(&mut self) -> Result<u32> {
        let high = self.hex_digits(4)?;
        let after_high = self.at;
        if (0xD800..0xDC00).contains(&high)
            && self.eat('\\')
            && self.eat('u')
            && let low @ 0xDC00..0xE000 = self.hex_digits(4)?
        {
            return Ok(0x1_0000 + ((high - 0xD800) << 10) + (low - 0xDC00));
        }
        self.at = after_high;
        Ok(high)
    }

    /// Takes further digits only while they name a group that is already open.
    fn group_number(&mut self, mut group: usize) -> usize {
        let groups = self.groups;
        let extended = |group: usize, c: char| Some(group * 10 + c.to_digit(10)? as usize).filter(|&n| n <= groups);
        while let Some(longer) = self.eat_if(|c| extended(group, c).is_some()).and_then(|c| extended(group, c)) {
            group = longer;
        }
        group
    }

    fn back_reference(&self, group: usize) -> Escape {
        Escape::Other(Expr::BackReference { group, ignore_case: self.has(flag::CASE_INSENSITIVE) })
    }

    /// After `\p`: a letter, or a name in braces.
    fn property(&mut self) -> Result<ClassUnicode> {
        let name = if self.eat('{') {
            let name = std::iter::from_fn(|| self.eat_if(|c| c != '}')).take(100).collect::<String>();
            self.expect('}', "a property's name is not closed")?;
            name
        } else {
            self.verbatim_char()?.into()
        };
        classes::property(&name, self.flags).ok_or_else(|| self.unimplemented(&format!("the property {name:?}")))
    }
}
