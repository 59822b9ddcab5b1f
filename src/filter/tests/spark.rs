//! hbase-spark's filter: each operator and type, the grammar, and its limits.

use pb::filter_list::Operator::MustPassAll;

use super::*;
use crate::cell::Direction::Forward;

/// `k` is the row key, `a` and `b` are columns of `f`, and `g` has the qualifier of `a` in another family.
fn query(expression: &str, operands: &[&[u8]]) -> pb::Filter {
    let mapping = |(family, qualifier, name): (&str, &str, &str)| pb::SqlPredicatePushDownCellToColumnMapping {
        column_family: bytes(family),
        qualifier: bytes(qualifier),
        column_name: name.into(),
    };
    let columns = [("g", "qa", "g"), ("f", "qb", "b"), ("", "key", "k"), ("f", "qa", "a")];
    let body = pb::SqlPredicatePushDownFilter {
        dynamic_logic_expression: expression.into(),
        value_from_query_array: operands.iter().map(|operand| operand.to_vec().into()).collect(),
        cell_to_column_mapping: columns.map(mapping).into(),
    };
    pb::Filter { name: crate::filter::spark::CLASS.into(), ..filter("", body) }
}

/// The rows that are kept, where row i has the i-th value in `a`, and a last row, `z`, lacks that column.
fn kept(expression: &str, operand: &[u8], values: &[impl AsRef<[u8]>]) -> String {
    let mut table = CellBlock::default();
    for (row, value) in (b'0'..).zip(values) {
        table.push_parts(CellParts::put(&[row], b"f", b"qa", 1, value.as_ref()));
    }
    table.push_parts(CellParts::put(b"z", b"f", b"other", 1, b"v"));
    Scan::run(&query(expression, &[operand]), &table, Forward).returned.iter().map(|row| &row[..1]).collect()
}

/// What `<`, `<=`, `>` and `>=` keep.
fn orderings(tag: u8, operand: impl AsRef<[u8]>, values: &[impl AsRef<[u8]>]) -> [String; 4] {
    ["<", "<=", ">", ">="].map(|op| kept(&format!("a {op} 0"), &[&[tag], operand.as_ref()].concat(), values))
}

fn refusal(expression: &str, operands: &[&[u8]]) -> String {
    Filter::decode(&query(expression, operands), || 1).unwrap_err().to_string()
}

#[test]
fn raw_operators_take_no_tag() {
    let values = ["", "a", "ab", "abc", "b"];
    assert_eq!(kept("a == 0", b"ab", &values), "2");
    assert_eq!(kept("a != 0", b"ab", &values), "0134");
    assert_eq!(kept("a startsWith 0", b"ab", &values), "23");
    assert_eq!(kept("a startsWith 0", b"", &values), "01234");
    assert_eq!(kept("a isNotNull", b"", &values), "01234");
    assert_eq!(kept("a isNull", b"", &values), "0z");
    assert_eq!(kept("dummy Pass -1", b"", &values), "01234z");
}

#[test]
fn each_type_has_its_order() {
    // Each list ascends, and its third value is the operand.
    fn check<const N: usize>(tag: u8, values: [[u8; N]; 5]) {
        assert_eq!(orderings(tag, values[2], &values), ["01", "012", "34", "234"], "tag {tag}");
    }
    check(1, [i16::MIN, -256, -1, 0, i16::MAX].map(i16::to_be_bytes));
    check(2, [i32::MIN, -1, 1, 256, i32::MAX].map(i32::to_be_bytes));
    for tag in [3, 8] {
        check(tag, [i64::MIN, -1, i64::MAX - 2, i64::MAX - 1, i64::MAX].map(i64::to_be_bytes));
    }
    check(4, [f32::NEG_INFINITY, -2.5, -1.5, f32::INFINITY, f32::NAN].map(f32::to_be_bytes));
    check(5, [-2.5, -f64::MIN_POSITIVE, 1.5, f64::INFINITY, -f64::NAN].map(f64::to_be_bytes));
    for tag in [6, 7, 200] {
        assert_eq!(orderings(tag, "ab", &["", "a", "ab", "abc", "é"]), ["01", "012", "34", "234"]);
    }
    assert_eq!(orderings(0, [0], &[[0], [0xFF]]), ["", "0", "1", "01"]);
}

#[test]
fn zeros_are_equal_and_so_are_nans() {
    let values = [-0.0, 0.0, f64::NAN, -f64::NAN].map(f64::to_be_bytes);
    assert_eq!(orderings(5, values[1], &values), ["", "01", "23", "0123"]);
    assert_eq!(orderings(5, values[2], &values), ["01", "0123", "", "23"]);
}

#[test]
fn what_cannot_be_decided_is_left_to_spark() {
    assert_eq!(orderings(9, "5", &[[4], [6]]), ["01"; 4]);
    assert_eq!(orderings(1, [0, 5], &[&[][..], &[9], &[0, 4, 9]]), ["012", "012", "01", "01"]);
    assert_eq!(kept("( unmapped == 0 AND a == 0 )", b"x", &["x", "y"]), "0");
}

#[test]
fn columns_differ_by_family_and_the_newest_version_counts() {
    let mut table = CellBlock::default();
    for (row, family, timestamp, value) in
        [("1", "f", 2, "x"), ("1", "f", 1, "y"), ("1", "g", 1, "y"), ("2", "f", 2, "y"), ("2", "f", 1, "x")]
    {
        table.push_parts(CellParts::put(row.as_bytes(), family.as_bytes(), b"qa", timestamp, value.as_bytes()));
    }
    let rows = |expression| Scan::run(&query(expression, &[b"x", b"y", b"2"]), &table, Forward).returned;
    assert_eq!(rows("a == 0"), ["1:abc"]);
    assert_eq!(rows("g == 1"), ["1:abc"]);
    assert_eq!(rows("( k == 2 AND b isNull )"), ["2:ab"]);
}

#[test]
fn gates_agree_with_plain_recursion() {
    fn tree(random: &mut fastrand::Rng, depth: u32) -> (String, bool) {
        if depth == 0 || random.u8(..4) == 0 {
            let truth = random.bool();
            return (if truth { "k isNotNull" } else { "k isNull" }.into(), truth);
        }
        let ((left, a), (right, b)) = (tree(random, depth - 1), tree(random, depth - 1));
        let (gate, truth) = if random.bool() { ("AND", a && b) } else { ("OR", a || b) };
        (format!("( {left} {gate} {right} )"), truth)
    }
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..500 {
        let (expression, truth) = tree(&mut random, 5);
        assert_eq!(rows_of(&query(&expression, &[]), "r", Forward) == "r", truth, "{expression}");
    }
}

#[test]
fn a_malformed_expression_is_refused_with_the_reason() {
    for (expression, reason) in [
        ("", "ends too soon"),
        ("( a isNull AND b isNull", "ends too soon"),
        ("( a isNull )", "found ')' in place of AND or OR"),
        ("( a isNull OR b isNull OR k isNull )", "found 'OR' in place of )"),
        ("a isNull )", "found ')' in place of the end"),
        ("first name == 0", "found 'name' in place of an operator"),
        ("a == 2", "found '2' in place of the index"),
        ("a == -1", "found '-1' in place of the index"),
        ("a < 0", "too short for its type"),
        ("a < 1", "too short for its type"),
    ] {
        let message = refusal(expression, &[b"", b"\x02abc"]);
        assert!(message.contains("Malformed SparkSQLPushDownFilter") && message.contains(reason), "{message}");
    }
}

#[test]
fn nesting_and_size_are_limited() {
    let chain = |depth| format!("{}k == 0{}", "( ".repeat(depth), " OR b isNotNull )".repeat(depth));
    assert_eq!(rows_of(&query(&chain(100_000), &[b"b"]), "a b c", Forward), "b");
    assert!(refusal(&chain(100_001), &[b"b"]).contains("deeper than the limit of 100000"));
    let wide = (0..20).fold("a isNull".to_owned(), |half, _| format!("( {half} OR {half} )"));
    assert!(refusal(&wide, &[]).contains("more parts than the limit"));
}

#[test]
fn it_sees_rows_whole_yet_allows_a_batch() {
    let spark = Filter::decode(&list(MustPassAll, vec![query("a isNull", &[])]), || 1).unwrap();
    assert!(spark.judges_rows() && !spark.forbids_batch());
    assert!(Filter::decode(&filter("PageFilter", pb::PageFilter { page_size: 1 }), || 1).unwrap().forbids_batch());
}
