//! A `BigDecimal` as `Bytes.toBytes` writes it. Its value is `unscaled / 10^scale`.
//!
//! ```text
//! | scale: i32 | unscaled: two's complement, at least one byte |      big-endian
//! ```

use std::cmp::Ordering;
use std::f64::consts::LOG2_10;

use num_bigint::{BigInt, BigUint, Sign};

use crate::error::{Error, Result};

/// The most digits by which a number is shifted to line it up with another of about the same magnitude.
const MAX_SCALE_GAP: u64 = 10_000;

#[derive(Debug)]
pub(super) struct Decimal {
    unscaled: BigInt,
    scale: i32,
}

impl Decimal {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        match bytes.split_first_chunk() {
            Some((scale, unscaled @ [_, ..])) => {
                Ok(Self { unscaled: BigInt::from_signed_bytes_be(unscaled), scale: i32::from_be_bytes(*scale) })
            }
            _ => Err(Error::Invalid(format!("BigDecimalComparator needs 5 bytes or more, but met {}", bytes.len()))),
        }
    }

    pub fn compare(&self, other: &Self) -> Result<Ordering> {
        match (self.unscaled.sign(), other.unscaled.sign()) {
            (Sign::Plus, Sign::Plus) => self.compare_magnitude(other),
            (Sign::Minus, Sign::Minus) => other.compare_magnitude(self),
            (ours, theirs) => Ok(ours.cmp(&theirs)),
        }
    }

    fn compare_magnitude(&self, other: &Self) -> Result<Ordering> {
        if self.scale > other.scale {
            return other.compare_magnitude(self).map(Ordering::reverse);
        }
        let (ours, theirs) = (self.unscaled.magnitude(), other.unscaled.magnitude());
        let gap = other.scale.abs_diff(self.scale);
        // Lengths settle most comparisons, and all those in which 10^gap would dwarf both numbers.
        let excess_bits = ours.bits() as f64 + f64::from(gap) * LOG2_10 - theirs.bits() as f64;
        if excess_bits.abs() > 2.0 {
            Ok(excess_bits.total_cmp(&0.0))
        } else if u64::from(gap) > MAX_SCALE_GAP {
            Err(Error::Invalid(format!("BigDecimal scales differ by {gap} digits; the limit is {MAX_SCALE_GAP}")))
        } else {
            Ok((ours * BigUint::from(10_u8).pow(gap)).cmp(theirs))
        }
    }
}
