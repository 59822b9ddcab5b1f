//! What is accepted from the wire, and what is refused.

use pb::filter_list::Operator::{MustPassAll, MustPassOne};

use super::*;
use crate::cell::Direction::Forward;
use crate::error::Error;

fn refusal(proto: &pb::Filter) -> String {
    match Filter::decode(proto, || 1) {
        Err(Error::Invalid(message)) => message,
        other => panic!("{other:?}"),
    }
}

fn raw(class: &str, body: impl Into<Bytes>) -> pb::Filter {
    pb::Filter { serialized_filter: Some(body.into()), ..filter(class, ()) }
}

fn value_filter(compare_op: i32, comparator: Option<pb::Comparator>) -> pb::Filter {
    filter("ValueFilter", pb::ValueFilter { compare_filter: pb::CompareFilter { compare_op, comparator } })
}

#[test]
fn an_unknown_class_is_named() {
    let custom = pb::Filter { name: "com.example.PrefixFilter".into(), ..prefix("a") };
    assert!(refusal(&list(MustPassOne, vec![custom])).starts_with("Unknown filter class 'com.example.PrefixFilter'"));
    let custom = pb::Comparator { name: "com.example.Near".into(), serialized_comparator: None };
    assert!(refusal(&value_filter(2, Some(custom))).starts_with("Unknown comparator class 'com.example.Near'"));
}

#[test]
fn malformed_filters_are_refused_with_the_reason() {
    let cases = [
        (raw("PageFilter", ""), "Malformed PageFilter: required field 1 is missing"),
        (raw("RowFilter", "\x0A\x00"), "Malformed RowFilter: required field 1 is missing"),
        (raw("SkipFilter", ""), "Malformed SkipFilter: required field 1 is missing"),
        (raw("PrefixFilter", "\x0A\x05a"), "Malformed PrefixFilter"),
        (raw("FilterList", "\x08\x03"), "Malformed FilterList"),
        (filter("PageFilter", pb::PageFilter { page_size: -1 }), "-1 is negative"),
        (value_filter(7, None), "Unknown compare operator 7"),
        (value_filter(2, None), "it has no comparator"),
        (ranges(["[b,a)"]), "stops before it starts"),
        (fuzzy([("ab", [0])], None), "a key of 2 bytes has a mask of 1"),
        (fuzzy([("a", b"1")], None), "a mask holds 49"),
    ];
    for (proto, reason) in cases {
        assert!(refusal(&proto).contains(reason), "{}", refusal(&proto));
    }
}

#[test]
fn every_encoding_of_a_fuzzy_mask_means_the_same() {
    for (mask, is_mask_v2) in
        [([1, 0], None), ([1, 0], Some(true)), ([2, 255], None), ([2, 255], Some(true)), ([0, 255], None)]
    {
        assert_eq!(rows_of(&fuzzy([("?b", mask)], is_mask_v2), "aa ab ac bb cbc", Forward), "ab bb cbc");
    }
}

#[test]
fn nesting_is_limited() {
    let wrap = |inner, level| if level % 2 == 0 { skip(inner) } else { list(MustPassOne, vec![inner]) };
    let deepest = (1..100).fold(ranges(["[b,b]"]), wrap);
    assert_eq!(rows_of(&deepest, "a b c", Forward), "b");
    assert!(refusal(&skip(deepest)).contains("deeper than the limit of 100"));
}

#[test]
fn size_is_limited() {
    assert!(refusal(&raw("PrefixFilter", vec![0; (64 << 20) + 1])).contains("the limit is 67108864"));
    let timestamps = [&b"\x0A\xC1\x84\x3D"[..], &vec![1; wire::MAX_ITEMS + 1]].concat();
    assert!(refusal(&raw("TimestampsFilter", timestamps)).contains("more parts than the limit"));
}

#[test]
fn the_regexes_of_one_filter_are_limited_together() {
    // What is repeated zero times weighs in full, yet compiles at once.
    let body = pb::RegexStringComparator {
        pattern: "(?:a{900000}){0}".into(),
        pattern_flags: 0,
        charset: "UTF-8".into(),
        engine: None,
    };
    let heavy = value_filter(2, Some(comparator("RegexStringComparator", body)));
    assert!(Filter::decode(&list(MustPassOne, vec![heavy.clone(); 4]), || 1).unwrap().may_be_slow());
    assert!(refusal(&list(MustPassOne, vec![heavy; 5])).contains("more than the limit of 4000000 states"));
}

#[test]
fn huge_filters_work_and_say_that_they_are_slow() {
    let keys = || (0..10_000).map(|index| format!("{:06}", index * 2));
    let protos = [
        list(MustPassOne, keys().map(|key| prefix(&key)).collect()),
        ranges(keys().map(|key| format!("[{key},{key}]"))),
        fuzzy(keys().map(|key| (key, [1, 0, 0, 0, 0, 0])), None),
    ];
    for proto in protos {
        assert_eq!(rows_of(&proto, "000001 000002 019998 019999", Forward), "000002 019998");
        assert!(Filter::decode(&proto, || 1).unwrap().may_be_slow());
    }
    assert!(!Filter::decode(&prefix("a"), || 1).unwrap().may_be_slow());
}

#[test]
fn random_rows_follow_the_chance_and_the_seed() {
    let rows = (0..1_000).map(|index| format!("{index:03}")).collect::<Vec<_>>().join(" ");
    let sample = || rows_of(&filter("RandomRowFilter", pb::RandomRowFilter { chance: 0.25 }), &rows, Forward);
    assert!((200..300).contains(&sample().split(' ').count()));
    assert_eq!(sample(), sample());
}

#[test]
fn damaged_filters_are_refused_or_safe_to_run() {
    let members =
        vec![skip(ranges(["(a,c]", "[e,)"])), fuzzy([("?b", [1, 0])], None), list(MustPassAll, vec![prefix("b")])];
    let intact = list(MustPassOne, members).serialized_filter.unwrap();
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(3), 0);
    for _ in 0..3_000 {
        let mut damaged = intact.to_vec();
        damaged[random.usize(..intact.len())] = random.u8(..);
        let proto = raw("FilterList", damaged);
        if Filter::decode(&proto, || 1).is_ok() {
            rows_of(&proto, "a ab b c f", if random.bool() { Forward } else { Direction::Reverse });
            accepted += 1;
        }
    }
    assert!((1..1_000).contains(&accepted), "{accepted}");
}
