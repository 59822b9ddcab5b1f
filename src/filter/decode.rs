//! From a client's bytes to a tree of filters, within limits.
//!
//! A nested filter is a slice of its parent's bytes, so no byte is copied once for each level above it.

use std::fmt::Display;

use bytes::Bytes;
use hbase_protos as pb;
use pb::filter_list::Operator;

use super::Filter;
use super::columns::{ColumnCount, ColumnPage, ColumnPrefixes, ColumnRange, FirstKey, KeyOnly, Timestamps};
use super::comparator::{Comparator, CompareOp, Test};
use super::fuzzy::{FIXED, FREE, FuzzyRow};
use super::list::{AllOf, OneOf};
use super::ranges::{End, Range, RowRanges};
use super::regex::JavaRegex;
use super::rows::{InclusiveStop, Nothing, Page, Prefix, RandomRow, RowKey};
use super::rule::Node;
use super::spark::{self, SparkSql};
use super::values::{CellPart, Column, ColumnValue, DependentColumn, SingleColumnValue};
use super::wire::{Body, MAX_ITEMS};
use super::wrappers::{Skip, WhileMatch};
use crate::cell::Escaped;
use crate::error::{Error, Result};

/// Levels of lists and wrappers, the innermost filter included. Every call on a filter recurses this deep.
const MAX_DEPTH: usize = 100;
const MAX_BYTES: usize = 64 << 20;
/// The most that the regexes of one filter may weigh together. See [`JavaRegex::weight`].
const MAX_REGEX_WEIGHT: u64 = 4_000_000;
/// Above this size a filter takes too long over a row to share a task with other calls.
const QUICK_BYTES: usize = 16 << 10;

pub(super) fn filter(proto: &pb::Filter, random_seed: &mut dyn FnMut() -> u64) -> Result<Filter> {
    let size = proto.serialized_filter.as_ref().map_or(0, Bytes::len);
    if size > MAX_BYTES {
        return Err(Error::Invalid(format!("The filter takes {size} bytes; the limit is {MAX_BYTES}")));
    }
    let mut decoder =
        Decoder { random_seed, items: 0, regex_weight: 0, may_be_slow: size > QUICK_BYTES, is_from_spark: false };
    Ok(Filter { root: decoder.node(proto, 1)?, may_be_slow: decoder.may_be_slow, is_from_spark: decoder.is_from_spark })
}

/// What is counted across the whole tree.
struct Decoder<'a> {
    random_seed: &'a mut dyn FnMut() -> u64,
    items: usize,
    regex_weight: u64,
    may_be_slow: bool,
    is_from_spark: bool,
}

impl Decoder<'_> {
    /// Leaves are decoded apart, which keeps their many temporaries out of the frames that recurse.
    fn node(&mut self, proto: &pb::Filter, depth: usize) -> Result<Node> {
        if depth > MAX_DEPTH {
            return Err(Error::Invalid(format!("Filters are nested deeper than the limit of {MAX_DEPTH}")));
        }
        let body = Body::new(&proto.name, &proto.serialized_filter);
        let mut inner = || self.node(&body.embedded()?.parse(&[1])?, depth + 1);
        match body.class {
            "SkipFilter" => inner().map(|inner| Skip::new(inner).into()),
            "WhileMatchFilter" => inner().map(|inner| WhileMatch::new(inner).into()),
            "FilterList" => self.list(&body, depth),
            _ if proto.name == spark::CLASS => self.spark(&body.named("SparkSQLPushDownFilter")),
            _ => self.leaf(&body),
        }
    }

    fn list(&mut self, body: &Body, depth: usize) -> Result<Node> {
        let pb::FilterList { operator, filters } = body.parse(&[1])?;
        let operator = Operator::try_from(operator).map_err(|error| body.malformed(error))?;
        let mut members = Vec::new();
        for member in self.counted(body, filters)? {
            members.push(self.node(&member, depth + 1)?);
        }
        let is_one_of = operator == Operator::MustPassOne && !members.is_empty();
        Ok(if is_one_of { OneOf::new(members).into() } else { AllOf::new(members).into() })
    }

    #[inline(never)]
    fn leaf(&mut self, body: &Body) -> Result<Node> {
        Ok(match body.class {
            "RowFilter" => RowKey::new(self.required_test(body)?).into(),
            "PrefixFilter" => Prefix::new(body.parse::<pb::PrefixFilter>(&[])?.prefix).into(),
            "InclusiveStopFilter" => {
                InclusiveStop::new(body.parse::<pb::InclusiveStopFilter>(&[1])?.stop_row_key.unwrap_or_default()).into()
            }
            "PageFilter" => Page { rows_left: natural(body, body.parse::<pb::PageFilter>(&[1])?.page_size)? }.into(),
            "RandomRowFilter" => {
                RandomRow::new(body.parse::<pb::RandomRowFilter>(&[1])?.chance, (self.random_seed)()).into()
            }
            "FilterAllFilter" => body.parse(&[]).map(|pb::FilterAllFilter {}| Nothing)?.into(),
            "MultiRowRangeFilter" => {
                let ranges = self.counted(body, body.parse::<pb::MultiRowRangeFilter>(&[1])?.row_range_list)?;
                RowRanges::new(ranges.into_iter().map(|range| row_range(body, range)).collect::<Result<_>>()?).into()
            }
            "FuzzyRowFilter" => {
                let pb::FuzzyRowFilter { fuzzy_keys_data, is_mask_v2 } = body.parse(&[1])?;
                let keys = self.counted(body, fuzzy_keys_data)?.into_iter();
                let keys = keys.map(|pair| fuzzy_key(body, pair, is_mask_v2.unwrap_or_default()));
                FuzzyRow::new(keys.collect::<Result<_>>()?).into()
            }

            "ColumnCountGetFilter" => {
                ColumnCount::new(natural(body, body.parse::<pb::ColumnCountGetFilter>(&[1])?.limit)?).into()
            }
            "ColumnPaginationFilter" => {
                let pb::ColumnPaginationFilter { limit, offset, column_offset } = body.parse(&[1])?;
                let offset = natural(body, offset.filter(|_| column_offset.is_none()).unwrap_or(0))?;
                ColumnPage::new(column_offset.unwrap_or_default(), offset, natural(body, limit)?).into()
            }
            "ColumnPrefixFilter" => {
                ColumnPrefixes::new(vec![body.parse::<pb::ColumnPrefixFilter>(&[1])?.prefix]).into()
            }
            "MultipleColumnPrefixFilter" => {
                let pb::MultipleColumnPrefixFilter { sorted_prefixes } = body.parse(&[])?;
                ColumnPrefixes::new(self.counted(body, sorted_prefixes)?).into()
            }
            "ColumnRangeFilter" => {
                let range = body.parse::<pb::ColumnRangeFilter>(&[])?;
                let min = range.min_column.map(|key| end(key, range.min_column_inclusive));
                ColumnRange { min, max: range.max_column.map(|key| end(key, range.max_column_inclusive)) }.into()
            }
            "FirstKeyOnlyFilter" => body.parse(&[]).map(|pb::FirstKeyOnlyFilter {}| FirstKey::new(None))?.into(),
            "FirstKeyValueMatchingQualifiersFilter" => {
                let pb::FirstKeyValueMatchingQualifiersFilter { qualifiers } = body.parse(&[])?;
                FirstKey::new(Some(self.counted(body, qualifiers)?)).into()
            }
            "KeyOnlyFilter" => KeyOnly { length_as_value: body.parse::<pb::KeyOnlyFilter>(&[1])?.len_as_val }.into(),
            "TimestampsFilter" => {
                let pb::TimestampsFilter { timestamps, can_hint } = body.parse(&[])?;
                natural(body, timestamps.iter().copied().min().unwrap_or(0))?;
                Timestamps::new(self.counted(body, timestamps)?, can_hint.unwrap_or_default()).into()
            }

            "FamilyFilter" => CellPart::Family(self.required_test(body)?).into(),
            "QualifierFilter" => CellPart::Qualifier(self.required_test(body)?).into(),
            "ValueFilter" => CellPart::Value(self.required_test(body)?).into(),
            "ColumnValueFilter" => {
                let pb::ColumnValueFilter { family, qualifier, compare_op, comparator } = body.parse(&[1, 2, 3, 4])?;
                ColumnValue::new(Column { family, qualifier }, self.test(compare_op, &comparator)?).into()
            }
            "SingleColumnValueFilter" => self.single_column_value(body)?.into(),
            "SingleColumnValueExcludeFilter" => {
                SingleColumnValue { drops_column: true, ..self.single_column_value(&body.embedded()?)? }.into()
            }
            "DependentColumnFilter" => {
                let filter = body.parse::<pb::DependentColumnFilter>(&[1])?;
                let drops_column = filter.drop_dependent_column();
                let column = column(filter.column_family, filter.column_qualifier);
                DependentColumn::new(column, self.compare_filter(body)?.1, drops_column).into()
            }
            _ => return Err(body.unknown("filter")),
        })
    }

    #[inline(never)]
    fn spark(&mut self, body: &Body) -> Result<Node> {
        let filter = SparkSql::decode(body)?;
        self.is_from_spark = true;
        self.count(body, filter.parts()).map(|()| filter.into())
    }

    fn single_column_value(&mut self, body: &Body) -> Result<SingleColumnValue> {
        let filter = body.parse::<pb::SingleColumnValueFilter>(&[3, 4])?;
        Ok(SingleColumnValue {
            test: self.test(filter.compare_op, &filter.comparator)?,
            rejects_if_missing: filter.filter_if_missing(),
            latest_version_only: filter.latest_version_only(),
            column: column(filter.column_family, filter.column_qualifier),
            drops_column: false,
            passed: None,
        })
    }

    /// The embedded `CompareFilter`: its operator, and its test if it has a comparator.
    fn compare_filter(&mut self, body: &Body) -> Result<(CompareOp, Option<Test>)> {
        let pb::CompareFilter { compare_op, comparator } = body.embedded()?.parse(&[1])?;
        let test = comparator.map(|comparator| self.test(compare_op, &comparator)).transpose()?;
        Ok((CompareOp::decode(compare_op)?, test))
    }

    fn required_test(&mut self, body: &Body) -> Result<Test> {
        match self.compare_filter(body)? {
            (_, Some(test)) => Ok(test),
            (CompareOp::NoOp, None) => Ok(Test::NEVER),
            (_, None) => Err(body.malformed("it has no comparator")),
        }
    }

    fn test(&mut self, op: i32, comparator: &pb::Comparator) -> Result<Test> {
        let comparator = Comparator::decode(comparator)?;
        self.may_be_slow |= comparator.may_be_slow();
        self.regex_weight += comparator.regex().map_or(0, JavaRegex::weight);
        if self.regex_weight > MAX_REGEX_WEIGHT {
            let message = format!("The filter's regexes expand to more than the limit of {MAX_REGEX_WEIGHT} states");
            return Err(Error::Invalid(message));
        }
        Ok(Test { op: CompareOp::decode(op)?, comparator })
    }

    fn counted<T>(&mut self, body: &Body, items: Vec<T>) -> Result<Vec<T>> {
        self.count(body, items.len()).map(|()| items)
    }

    fn count(&mut self, body: &Body, items: usize) -> Result<()> {
        self.items += items;
        if self.items > MAX_ITEMS { Err(body.too_many_items()) } else { Ok(()) }
    }
}

fn natural<N: TryInto<u64> + Display + Copy>(body: &Body, number: N) -> Result<u64> {
    number.try_into().map_err(|_| body.malformed(format_args!("{number} is negative")))
}

fn column(family: Option<Bytes>, qualifier: Option<Bytes>) -> Column {
    Column { family: family.unwrap_or_default(), qualifier: qualifier.unwrap_or_default() }
}

fn end(key: Bytes, inclusive: Option<bool>) -> End {
    End { key, inclusive: inclusive.unwrap_or_default() }
}

fn row_range(body: &Body, range: pb::RowRange) -> Result<Range> {
    let start = end(range.start_row.unwrap_or_default(), range.start_row_inclusive);
    match range.stop_row.filter(|key| !key.is_empty()).map(|key| end(key, range.stop_row_inclusive)) {
        Some(stop) if stop.is_below(&start.key) => {
            let (start, stop) = (Escaped(&start.key), Escaped(&stop.key));
            Err(body.malformed(format_args!("the range from '{start}' to '{stop}' stops before it starts")))
        }
        stop => Ok(Range { start, stop }),
    }
}

/// A key and its mask, which comes in one of three encodings:
///
/// ```text
///                                           fixed  free
/// as users write it                          00     01
/// prepared by a Java client                  FF     02     with or without is_mask_v2
/// prepared by an old Java client             FF     00     only without is_mask_v2
/// ```
///
/// Without the flag a mask of nothing but `00` could be the first or the last. HBase takes it for the last.
fn fuzzy_key(body: &Body, pair: pb::BytesBytesPair, is_mask_v2: bool) -> Result<(Bytes, Vec<u8>)> {
    let pb::BytesBytesPair { first: key, second: mask } = pair;
    if key.len() != mask.len() {
        return Err(body.malformed(format_args!("a key of {} bytes has a mask of {}", key.len(), mask.len())));
    }
    let zero_is_free = !is_mask_v2 && mask.iter().all(|byte| matches!(byte, 0x00 | 0xFF));
    let mask = mask.iter().map(|byte| match byte {
        0x00 if zero_is_free => Ok(FREE),
        0x00 | 0xFF => Ok(FIXED),
        0x01 | 0x02 => Ok(FREE),
        _ => Err(body.malformed(format_args!("a mask holds {byte}, where 0 means a fixed byte and 1 a free one"))),
    });
    Ok((key, mask.collect::<Result<_>>()?))
}
