//! Where HBase 2.6.4 loses cells, throws or spins, and the right answer is given instead.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use pb::filter_list::Operator::{MustPassAll, MustPassOne};

use super::*;
use crate::cell::Direction::{Forward, Reverse};

fn comparing(class: &str, given: &[u8]) -> Comparator {
    let comparable = pb::ByteArrayComparable { value: Some(given.to_vec().into()) };
    Comparator::decode(&comparator(class, pb::BinaryComparator { comparable })).unwrap()
}

#[test]
fn a_prefix_is_found_after_a_shorter_row() {
    assert_eq!(rows_of(&prefix(r"a\x00"), r"a a\x00 b", Forward), r"a\x00");
}

#[test]
fn a_reversed_scan_finds_a_prefix_that_ends_in_ff() {
    assert_eq!(rows_of(&prefix(r"a\xFF"), r"a a\xFF a\xFFz b c", Reverse), r"a\xFFz a\xFF");
}

#[test]
fn a_reversed_scan_finds_the_ranges_below_an_endless_one() {
    assert_eq!(rows_of(&ranges(["[b,c]", "[x,)"]), "a b c d x y", Reverse), "y x c b");
}

#[test]
fn a_reversed_one_of_keeps_the_columns_to_which_a_member_hinted() {
    let columns = filter("ColumnPrefixFilter", pb::ColumnPrefixFilter { prefix: bytes("q") });
    let scan = Scan::run(&list(MustPassOne, vec![columns]), &table(["1", "2"], &["p", "q", "r"]), Reverse);
    assert_eq!(scan.returned, ["2:b", "1:b"]);
}

#[test]
fn row_ranges_work_under_skip() {
    assert_eq!(rows_of(&skip(ranges(["[b,c]"])), "a b c d", Forward), "b c");
}

#[test]
fn an_exhausted_fuzzy_filter_ends_a_list() {
    let both = list(MustPassAll, vec![prefix("x"), fuzzy([("a", [0])], Some(true))]);
    assert_eq!(Scan::run(&both, &table(["b", "c", "x"], &["q"]), Forward).judged, 1);
}

#[test]
fn a_column_page_may_have_the_greatest_limit() {
    let page = pb::ColumnPaginationFilter { limit: i32::MAX, offset: Some(1), column_offset: None };
    let scan = Scan::run(&filter("ColumnPaginationFilter", page), &table(["r"], &["p", "q", "r"]), Forward);
    assert_eq!(scan.returned, ["r:bc"]);
}

#[test]
fn comparators_stay_within_the_stored_value() {
    let component = pb::BinaryComponentComparator { value: bytes("bc"), offset: 1 };
    let component = Comparator::decode(&comparator("BinaryComponentComparator", component)).unwrap();
    let orders = ["", "ab", "abcd", "ac"].map(|stored| component.compare(stored.as_bytes()).unwrap());
    assert_eq!(orders, [Ordering::Greater, Ordering::Greater, Ordering::Equal, Ordering::Less]);
    for class in ["LongComparator", "BigDecimalComparator"] {
        assert!(comparing(class, &[0; 8]).compare(&[0; 4]).unwrap_err().to_string().starts_with(class));
    }
}

#[test]
fn decimals_of_any_scale_compare_without_huge_powers() {
    let decimal = |scale: i32, unscaled: &[u8]| [&scale.to_be_bytes(), unscaled].concat();
    let one = comparing("BigDecimalComparator", &decimal(0, &[1]));
    assert_eq!(one.compare(&decimal(2, &[100])), Ok(Ordering::Equal));
    assert_eq!(one.compare(&decimal(i32::MAX, &[100])), Ok(Ordering::Greater));
    assert_eq!(one.compare(&decimal(i32::MIN, &[1])), Ok(Ordering::Less));
    let long_one = num_bigint::BigInt::from(10).pow(10_001).to_signed_bytes_be();
    assert!(one.compare(&decimal(10_001, &long_one)).unwrap_err().to_string().contains("the limit is 10000"));
}

/// Every key of three bytes, each the least, the greatest or next to one of them.
fn edge_keys() -> Vec<[u8; 3]> {
    let byte = |index: usize| [0, 1, 0xFE, 0xFF][index % 4];
    (0..64).map(|index| [byte(index / 16), byte(index / 4), byte(index)]).collect()
}

/// Scans a random share of the edge keys both ways, and expects those that are `wanted`.
fn assert_selects(random: &mut fastrand::Rng, proto: &pb::Filter, wanted: impl Fn(&[u8; 3]) -> bool) {
    let keys = edge_keys().into_iter().filter(|_| random.bool()).collect::<Vec<_>>();
    let text = |keys: &mut dyn Iterator<Item = &[u8; 3]>| {
        keys.map(|key| Escaped(key).to_string()).collect::<Vec<_>>().join(" ")
    };
    let (rows, mut expected) = (text(&mut keys.iter()), keys.iter().filter(|key| wanted(key)));
    assert_eq!(rows_of(proto, &rows, Forward), text(&mut expected.clone()), "{proto:?}");
    assert_eq!(rows_of(proto, &rows, Reverse), text(&mut expected.by_ref().rev()), "{proto:?}");
}

#[test]
fn fuzzy_seeks_pass_over_no_match() {
    let (mut random, all) = (fastrand::Rng::with_seed(1), edge_keys());
    for _ in 0..300 {
        let masks = [(); 2].map(|()| [(); 3].map(|()| random.u8(..2)));
        let keys = (0..random.usize(1..8)).map(|_| (all[random.usize(..64)], masks[random.usize(..2)]));
        let keys = keys.collect::<BTreeSet<_>>();
        let proto = fuzzy(keys.iter().map(|(key, mask)| (Escaped(key).to_string(), mask)), Some(true));
        assert_selects(&mut random, &proto, |row| {
            keys.iter().any(|(key, mask)| (0..3).all(|at| mask[at] == 1 || key[at] == row[at]))
        });
    }
}

#[test]
fn overlapping_ranges_select_their_union() {
    let (mut random, all) = (fastrand::Rng::with_seed(2), edge_keys());
    for _ in 0..300 {
        let spans = (0..random.usize(1..10)).map(|_| {
            let start = random.usize(20..40);
            (all[start], all[start + random.usize(1..5)], random.bool(), random.bool())
        });
        let spans = spans.collect::<Vec<_>>();
        let proto = ranges(spans.iter().map(|(start, stop, with_start, with_stop)| {
            let (open, close) = (if *with_start { '[' } else { '(' }, if *with_stop { ']' } else { ')' });
            format!("{open}{},{}{close}", Escaped(start), Escaped(stop))
        }));
        assert_selects(&mut random, &proto, |row| {
            spans.iter().any(|(start, stop, with_start, with_stop)| {
                start < row && row < stop || *with_start && row == start || *with_stop && row == stop
            })
        });
    }
}
