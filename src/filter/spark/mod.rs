//! hbase-spark's `SparkSQLPushDownFilter`: the WHERE clause of a query, over columns that it maps to cells.
//!
//! Spark tests every row again, so the filter only saves traffic, and must never drop a row that Spark would keep.
//! The connector's own class does at times. Here a test that cannot be decided passes, which is safe because AND and
//! OR are the only gates.

mod expression;
mod predicate;

use std::collections::HashMap;
use std::sync::Arc;

use hbase_protos as pb;

use self::expression::Expression;
use super::rule::Rule;
use super::values::Column;
use super::verdict::Verdict;
use super::wire::Body;
use crate::cell::{Cell, compare_bytes};
use crate::error::Result;

pub(super) const CLASS: &str = "org.apache.hadoop.hbase.spark.SparkSQLPushDownFilter";

#[derive(Clone, Debug)]
pub(super) struct SparkSql {
    plan: Arc<Plan>,
    /// For each test of the expression, its outcome in this row: `None` until its column is met.
    outcomes: Vec<Option<bool>>,
    has_met_row: bool,
}

#[derive(Debug)]
struct Plan {
    expression: Expression,
    /// The tests of the row key.
    on_key: Vec<usize>,
    /// The tests of each column, by qualifier and then family.
    on_columns: Vec<(Column, Vec<usize>)>,
}

impl SparkSql {
    pub fn decode(body: &Body) -> Result<Self> {
        let proto: pb::SqlPredicatePushDownFilter = body.parse(&[1])?;
        let mut mappings = proto.cell_to_column_mapping;
        mappings.sort_by(|a, b| (&a.qualifier, &a.column_family).cmp(&(&b.qualifier, &b.column_family)));
        let mut on_columns: Vec<(Column, Vec<usize>)> = Vec::new();
        let mut places = HashMap::new();
        for same in mappings.chunk_by(|a, b| a.qualifier == b.qualifier && a.column_family == b.column_family) {
            places.extend(same.iter().map(|mapping| (mapping.column_name.as_str(), on_columns.len())));
            let column = Column { family: same[0].column_family.clone(), qualifier: same[0].qualifier.clone() };
            on_columns.push((column, Vec::new()));
        }

        let expression =
            Expression::parse(body, &proto.dynamic_logic_expression, &proto.value_from_query_array, |name, test| {
                places.get(name).map(|&place| on_columns[place].1.push(test)).is_some()
            })?;
        on_columns.retain(|(_, tests)| !tests.is_empty());
        // No real family has an empty name.
        let on_key = on_columns.extract_if(.., |(column, _)| column.family.is_empty()).flat_map(|(_, tests)| tests);
        let (on_key, outcomes) = (on_key.collect(), vec![None; expression.tests.len()]);
        on_columns.shrink_to_fit();
        Ok(Self { plan: Arc::new(Plan { expression, on_key, on_columns }), outcomes, has_met_row: false })
    }

    /// How many tests it holds.
    pub fn parts(&self) -> usize {
        self.outcomes.len()
    }
}

impl Plan {
    fn tests_of(&self, cell: Cell<'_>) -> &[usize] {
        let found = self.on_columns.binary_search_by(|(column, _)| {
            compare_bytes(&column.qualifier, cell.qualifier())
                .then_with(|| compare_bytes(&column.family, cell.family()))
        });
        found.map_or(&[], |place| &self.on_columns[place].1)
    }
}

impl Rule for SparkSql {
    fn reset(&mut self) {
        self.outcomes.fill(None);
        self.has_met_row = false;
    }

    /// The first version counts, as it is the one that Spark reads.
    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        let mut apply = |tests: &[usize], value: &[u8]| {
            for &test in tests {
                self.outcomes[test].get_or_insert_with(|| self.plan.expression.tests[test].passes(value));
            }
        };
        if !self.has_met_row {
            apply(&self.plan.on_key, cell.row());
        }
        apply(self.plan.tests_of(cell), cell.value());
        self.has_met_row = true;
        Ok(Verdict::Include)
    }

    /// The connector's class says no, and so lets the first pieces of a wide row leave unjudged.
    fn judges_rows(&self) -> bool {
        true
    }

    fn rejects_row(&mut self) -> bool {
        !self.plan.expression.holds(&self.outcomes)
    }
}
