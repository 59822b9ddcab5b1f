//! The text of the connector's `DynamicLogicExpression`, as tokens between single spaces:
//!
//! ```text
//! E = ( E AND E ) | ( E OR E ) | name OP index | name isNull | name isNotNull | dummy Pass -1
//! ```
//!
//! An index names an operand. `Pass` is true, and stands for whatever the connector cannot push down. A clause of n
//! terms nests n deep, so neither parsing nor evaluation recurses.

use bytes::Bytes;

use super::predicate::Predicate;
use crate::error::{Error, Result};
use crate::filter::CompareOp;
use crate::filter::wire::{Body, MAX_ITEMS};

const MAX_DEPTH: usize = 100_000;

#[derive(Debug, Default)]
pub(super) struct Expression {
    pub tests: Vec<Predicate>,
    steps: Vec<Step>,
}

/// The steps carry one truth value from first to last.
#[derive(Debug)]
enum Step {
    Test(usize),
    /// A gate, between its two sides. If the left has settled it, go on at `end`.
    Gate {
        settled_by: bool,
        end: usize,
    },
}

impl Expression {
    /// `bind` is given the column name and the number of each test, and says whether it knows that name.
    pub fn parse(
        body: &Body,
        text: &str,
        operands: &[Bytes],
        mut bind: impl FnMut(&str, usize) -> bool,
    ) -> Result<Self> {
        let mut tokens = Tokens { body, rest: text.split(' ') };
        let mut parsed = Self::default();
        // For each open bracket, its gate's step once that has been read.
        let mut open: Vec<Option<usize>> = Vec::new();
        loop {
            let name = tokens.next()?;
            if name == "(" {
                if open.len() == MAX_DEPTH {
                    return Err(Error::Invalid(format!("The query is nested deeper than the limit of {MAX_DEPTH}")));
                }
                open.push(None);
                continue;
            } else if parsed.tests.len() == MAX_ITEMS {
                return Err(body.too_many_items());
            }
            let (test, number) = (tokens.predicate(operands)?, parsed.tests.len());
            // Of several names for one cell, the connector sends only one.
            parsed.tests.push(if bind(name, number) { test } else { Predicate::Always });
            parsed.steps.push(Step::Test(number));

            while let Some(Some(gate)) = open.pop_if(|gate| gate.is_some()) {
                tokens.one_of(&[")"])?;
                let here = parsed.steps.len();
                if let Step::Gate { end, .. } = &mut parsed.steps[gate] {
                    *end = here;
                }
            }
            let Some(gate) = open.last_mut() else {
                return tokens.rest.next().map_or(Ok(parsed), |token| Err(tokens.unexpected(token, "the end")));
            };
            *gate = Some(parsed.steps.len());
            parsed.steps.push(Step::Gate { settled_by: tokens.one_of(&["AND", "OR"])? == "OR", end: 0 });
        }
    }

    /// `outcomes` has one for each test: `None` where the row lacks the column.
    pub fn holds(&self, outcomes: &[Option<bool>]) -> bool {
        let (mut next, mut truth) = (0, true);
        while let Some(step) = self.steps.get(next) {
            next += 1;
            match *step {
                Step::Test(test) => truth = outcomes[test].unwrap_or_else(|| self.tests[test].passes_if_missing()),
                Step::Gate { settled_by, end } if truth == settled_by => next = end,
                Step::Gate { .. } => {}
            }
        }
        truth
    }
}

struct Tokens<'a> {
    body: &'a Body<'a>,
    rest: std::str::Split<'a, char>,
}

impl<'a> Tokens<'a> {
    fn next(&mut self) -> Result<&'a str> {
        self.rest.next().ok_or_else(|| self.body.malformed("the expression ends too soon"))
    }

    fn one_of(&mut self, allowed: &[&str]) -> Result<&'a str> {
        let token = self.next()?;
        if allowed.contains(&token) { Ok(token) } else { Err(self.unexpected(token, &allowed.join(" or "))) }
    }

    /// What follows a column's name.
    fn predicate(&mut self, operands: &[Bytes]) -> Result<Predicate> {
        let op = match self.next()? {
            "Pass" => return self.next().map(|_| Predicate::Always),
            "isNull" => return Ok(Predicate::IsNull),
            "isNotNull" => return Ok(Predicate::IsPresent),
            "startsWith" => return self.operand(operands).map(Predicate::StartsWith),
            "==" => return Ok(Predicate::Bytes(CompareOp::Equal, self.operand(operands)?)),
            "!=" => return Ok(Predicate::Bytes(CompareOp::NotEqual, self.operand(operands)?)),
            "<" => CompareOp::Less,
            "<=" => CompareOp::LessOrEqual,
            ">" => CompareOp::Greater,
            ">=" => CompareOp::GreaterOrEqual,
            token => return Err(self.unexpected(token, "an operator (a column's name may hold no space)")),
        };
        Predicate::ordered(op, self.operand(operands)?)
            .ok_or_else(|| self.body.malformed("an operand is too short for its type"))
    }

    fn operand(&mut self, operands: &[Bytes]) -> Result<Bytes> {
        let token = self.next()?;
        let operand = token.parse().ok().and_then(|index: usize| operands.get(index));
        operand.cloned().ok_or_else(|| self.unexpected(token, "the index of an operand"))
    }

    fn unexpected(&self, token: &str, wanted: &str) -> Error {
        let token = token.chars().take(100).flat_map(char::escape_debug).collect::<String>();
        self.body.malformed(format_args!("found '{token}' in place of {wanted}"))
    }
}
