//! One test of one value. The operand of `<`, `<=`, `>` and `>=` starts with a tag of its type (`NaiveEncoder`):
//!
//! ```text
//! 0 boolean   1 i16   2 i32   3 i64   4 f32   5 f64   6 string   7 binary   8 timestamp, an i64   9 any other, as text
//! ```

use std::cmp::Ordering;

use bytes::{Buf, Bytes};

use crate::cell::compare_bytes;
use crate::filter::CompareOp;

#[derive(Debug)]
pub(super) enum Predicate {
    Always,
    IsNull,
    IsPresent,
    StartsWith(Bytes),
    Bytes(CompareOp, Bytes),
    Number(CompareOp, Kind, Number),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Short,
    Int,
    Long,
    Float,
    Double,
}

/// An integer, or a float as an integer that sorts as Spark sorts the float.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Number(i64);

impl Predicate {
    /// `None` if the operand is cut short.
    pub fn ordered(op: CompareOp, mut operand: Bytes) -> Option<Self> {
        let kind = match operand.try_get_u8().ok()? {
            1 => Kind::Short,
            2 => Kind::Int,
            3 | 8 => Kind::Long,
            4 => Kind::Float,
            5 => Kind::Double,
            // The text of a byte, date or decimal says nothing of how its stored form sorts.
            9 => return Some(Self::IsPresent),
            _ => return Some(Self::Bytes(op, operand)),
        };
        kind.read(&operand).map(|number| Self::Number(op, kind, number))
    }

    pub fn passes(&self, value: &[u8]) -> bool {
        match self {
            Self::Always | Self::IsPresent => true,
            // Spark reads an empty value as null.
            Self::IsNull => value.is_empty(),
            Self::StartsWith(prefix) => value.starts_with(prefix),
            Self::Bytes(op, operand) => op.holds(compare_bytes(value, operand)),
            Self::Number(op, kind, operand) => kind.read(value).is_none_or(|number| op.holds(number.cmp(operand))),
        }
    }

    pub fn passes_if_missing(&self) -> bool {
        matches!(self, Self::Always | Self::IsNull)
    }
}

impl Kind {
    /// Like Spark, it ignores what follows the number.
    fn read(self, mut bytes: &[u8]) -> Option<Number> {
        match self {
            Self::Short => bytes.try_get_i16().map(|number| Number(number.into())),
            Self::Int => bytes.try_get_i32().map(|number| Number(number.into())),
            Self::Long => bytes.try_get_i64().map(Number),
            Self::Float => bytes.try_get_f32().map(|number| Number::of_float(number.into())),
            Self::Double => bytes.try_get_f64().map(Number::of_float),
        }
        .ok()
    }
}

impl Number {
    /// Spark's two zeros are equal, and so are all NaNs, which are on top.
    fn of_float(float: f64) -> Self {
        let magnitude = float.abs().to_bits().cast_signed();
        Self(match float.partial_cmp(&0.0) {
            None => i64::MAX,
            Some(Ordering::Less) => -magnitude,
            Some(_) => magnitude,
        })
    }
}
