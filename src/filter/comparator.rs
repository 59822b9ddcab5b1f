//! HBase's `ByteArrayComparable`s and `CompareOperator`.

use std::cmp::Ordering;
use std::sync::Arc;

use bytes::Bytes;
use hbase_protos as pb;
use memchr::memmem::Finder;
use pb::bit_comparator::BitwiseOp;

use super::charset::{Charset, with_lowercase};
use super::decimal::Decimal;
use super::regex::JavaRegex;
use super::wire::Body;
use crate::cell::compare_bytes;
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompareOp {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    GreaterOrEqual,
    Greater,
    NoOp,
}

impl CompareOp {
    /// From a `CompareType`.
    pub fn decode(code: i32) -> Result<Self> {
        Ok(match pb::CompareType::try_from(code) {
            Ok(pb::CompareType::Less) => Self::Less,
            Ok(pb::CompareType::LessOrEqual) => Self::LessOrEqual,
            Ok(pb::CompareType::Equal) => Self::Equal,
            Ok(pb::CompareType::NotEqual) => Self::NotEqual,
            Ok(pb::CompareType::GreaterOrEqual) => Self::GreaterOrEqual,
            Ok(pb::CompareType::Greater) => Self::Greater,
            Ok(pb::CompareType::NoOp) => Self::NoOp,
            Err(_) => return Err(Error::Invalid(format!("Unknown compare operator {code}"))),
        })
    }

    #[inline]
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::GreaterOrEqual => order.is_ge(),
            Self::Greater => order.is_gt(),
            Self::NoOp => false,
        }
    }
}

/// A value that a client gave, and a way to compare it with stored bytes.
#[derive(Clone, Debug)]
pub struct Comparator {
    value: Bytes,
    method: Method,
}

#[derive(Clone, Debug)]
enum Method {
    Binary,
    /// Against as many stored bytes as were given, from this offset. Where they run out, the stored side is less.
    Component(usize),
    Long(i64),
    Decimal(Arc<Decimal>),
    Bits(BitwiseOp),
    /// A stored value is never null.
    Null,
    Substring(Arc<Finder<'static>>),
    Regex(JavaRegex, Charset),
}

impl Comparator {
    pub fn decode(proto: &pb::Comparator) -> Result<Self> {
        let body = Body::new(&proto.name, &proto.serialized_comparator);
        let given =
            || Ok::<_, Error>(body.embedded()?.parse::<pb::ByteArrayComparable>(&[])?.value.unwrap_or_default());
        let (value, method) = match body.class {
            "BinaryComparator" => (given()?, Method::Binary),
            "BinaryPrefixComparator" => (given()?, Method::Component(0)),
            "BinaryComponentComparator" => {
                let pb::BinaryComponentComparator { value, offset } = body.parse(&[1, 2])?;
                (value, Method::Component(offset as usize))
            }
            "LongComparator" => (given()?, Method::Long(read_long(&given()?)?)),
            "BigDecimalComparator" => (given()?, Method::Decimal(Arc::new(Decimal::parse(&given()?)?))),
            "BitComparator" => {
                let op = body.parse::<pb::BitComparator>(&[1, 2])?.bitwise_op;
                (given()?, Method::Bits(op.try_into().map_err(|error| body.malformed(error))?))
            }
            "NullComparator" => body.parse(&[]).map(|pb::NullComparator {}| (Bytes::new(), Method::Null))?,
            "SubstringComparator" => {
                let text = body.parse::<pb::SubstringComparator>(&[1])?.substr.to_lowercase();
                let finder = Arc::new(Finder::new(&text).into_owned());
                (text.into(), Method::Substring(finder))
            }
            "RegexStringComparator" => {
                let pb::RegexStringComparator { pattern, pattern_flags, charset, engine } = body.parse(&[1, 2, 3])?;
                let method = match engine.as_deref() {
                    None | Some("JAVA") => {
                        Method::Regex(JavaRegex::searching(&pattern, pattern_flags)?, Charset::named(&charset)?)
                    }
                    // HBase compiles a Joni pattern before it learns the charset, which so has no effect.
                    Some("JONI") => {
                        Method::Regex(JavaRegex::searching_as_joni(&pattern, pattern_flags)?, Charset::Utf8)
                    }
                    Some(_) => return Err(body.malformed("the engine is neither JAVA nor JONI")),
                };
                (pattern.into(), method)
            }
            _ => return Err(body.unknown("comparator")),
        };
        Ok(Self { value, method })
    }

    /// The given value against the stored one. Comparators that only match or not answer `Equal` or `Greater`.
    #[inline]
    pub fn compare(&self, stored: &[u8]) -> Result<Ordering> {
        let matches = match &self.method {
            Method::Binary => return Ok(compare_bytes(&self.value, stored)),
            Method::Component(offset) => {
                let rest = stored.get(*offset..).unwrap_or_default();
                return Ok(compare_bytes(&self.value, &rest[..rest.len().min(self.value.len())]));
            }
            Method::Long(given) => return Ok(given.cmp(&read_long(stored)?)),
            Method::Decimal(given) => return given.compare(&Decimal::parse(stored)?),
            Method::Bits(op) => self.value.len() == stored.len() && leaves_a_bit(*op, &self.value, stored),
            Method::Null => false,
            Method::Substring(finder) => with_lowercase(stored, |text| finder.find(text.as_bytes()).is_some()),
            Method::Regex(regex, charset) => charset.with_text(stored, |text| regex.is_match(text))?,
        };
        Ok(if matches { Ordering::Equal } else { Ordering::Greater })
    }

    /// HBase's `getValue`.
    pub fn value(&self) -> &[u8] {
        &self.value
    }

    pub fn may_be_slow(&self) -> bool {
        self.regex().is_some_and(JavaRegex::may_be_slow)
    }

    pub(super) fn regex(&self) -> Option<&JavaRegex> {
        if let Method::Regex(regex, _) = &self.method { Some(regex) } else { None }
    }
}

/// Of a longer value HBase reads the first eight bytes, or fails, depending on where the cell is held.
fn read_long(bytes: &[u8]) -> Result<i64> {
    let too_short = || Error::Invalid(format!("LongComparator needs 8 bytes, but met {}", bytes.len()));
    bytes.first_chunk().copied().map(i64::from_be_bytes).ok_or_else(too_short)
}

fn leaves_a_bit(op: BitwiseOp, given: &[u8], stored: &[u8]) -> bool {
    given.iter().zip(stored).any(|(a, b)| match op {
        BitwiseOp::And => a & b != 0,
        BitwiseOp::Or => a | b != 0,
        BitwiseOp::Xor => a != b,
    })
}

/// A filter's test, `stored OP given`. The condition of a check-and-mutate has its sides the other way round.
#[derive(Clone, Debug)]
pub(super) struct Test {
    pub op: CompareOp,
    pub comparator: Comparator,
}

impl Test {
    pub const NEVER: Self =
        Self { op: CompareOp::NoOp, comparator: Comparator { value: Bytes::new(), method: Method::Null } };

    #[inline]
    pub fn passes(&self, stored: &[u8]) -> Result<bool> {
        Ok(self.op != CompareOp::NoOp && self.op.holds(self.comparator.compare(stored)?.reverse()))
    }
}
