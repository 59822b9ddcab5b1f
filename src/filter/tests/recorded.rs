//! Answers recorded from HBase 2.6.4's own classes. Each file in `testdata/` describes its format.

use std::cmp::Ordering;

use super::*;

fn records(file: &str) -> impl Iterator<Item = Vec<&str>> {
    file.lines().filter(|line| !line.starts_with('#')).map(|line| line.splitn(6, '\t').collect())
}

fn assert_none_differ(differences: &[String]) {
    assert!(differences.is_empty(), "{} answers differ:\n{}", differences.len(), differences.join("\n"));
}

#[test]
fn random_filter_trees_answer_as_in_hbase() {
    let (mut table, mut differences, mut scans) = (CellBlock::default(), Vec::new(), 0);
    for record in records(include_str!("../testdata/trees.txt")) {
        match record[..] {
            ["cell", row, family, qualifier, timestamp, value] => {
                let [row, family, qualifier, value] = [row, family, qualifier, value].map(bytes);
                table.push_parts(CellParts::put(&row, &family, &qualifier, timestamp.parse().unwrap(), &value));
            }
            [name, tree, expected] => {
                let proto = pb::Filter::decode(bytes(&tree.replace('~', PACKAGE))).unwrap();
                let direction = if name == "reverse" { Direction::Reverse } else { Direction::Forward };
                let Scan { filter, judged, mut returned, .. } = Scan::run(&proto, &table, direction);
                let essential = ["f", "g"].into_iter().filter(|family| filter.is_family_essential(family.as_bytes()));
                let (whole, essential) = (filter.judges_rows(), essential.collect::<String>());
                returned.push(format!("judged={judged} whole={whole} essential={essential}"));
                if returned.join(" ") != expected {
                    differences.push(format!("{name} {tree}\n  HBase: {expected}\n  ours:  {}", returned.join(" ")));
                }
                scans += 1;
            }
            _ => panic!("{record:?}"),
        }
    }
    assert!(scans >= 250);
    assert_none_differ(&differences);
}

#[test]
fn regexes_answer_as_in_hbase() {
    let (mut texts, mut differences, mut patterns) = (Vec::new(), Vec::new(), 0);
    for record in records(include_str!("../testdata/regexes.txt")) {
        match record[..] {
            ["texts"] => texts.clear(),
            ["text", text] => texts.push(bytes(text)),
            [expected, engine, charset, flags, pattern] => {
                let body = pb::RegexStringComparator {
                    pattern: pattern.replace('␀', "\0").replace('␁', "\x01").replace('␂', "\x02").replace('␃', "\x03"),
                    pattern_flags: flags.parse().unwrap(),
                    charset: charset.into(),
                    engine: Some(engine.into()),
                };
                let regex = Comparator::decode(&comparator("RegexStringComparator", body));
                let marks = regex.as_ref().map_or("error".into(), |regex| {
                    let mark = |text: &Bytes| if regex.compare(text).unwrap() == Ordering::Equal { 'x' } else { '.' };
                    texts.iter().map(mark).collect::<String>()
                });
                if marks != expected {
                    differences.push(format!(
                        "{:?} {:?}\n  HBase: {expected}\n  ours:  {marks}",
                        &record[1..],
                        regex.err()
                    ));
                }
                patterns += 1;
            }
            _ => panic!("{record:?}"),
        }
    }
    assert!(patterns >= 250);
    assert_none_differ(&differences);
}

#[test]
fn comparators_answer_as_in_hbase() {
    let (mut texts, mut comparators) = (Vec::new(), 0);
    for record in records(include_str!("../testdata/comparators.txt")) {
        match record[..] {
            ["texts"] => texts.clear(),
            ["text", text] => texts.push(bytes(text)),
            [expected, class, body] => {
                let proto = pb::Comparator { serialized_comparator: Some(bytes(body)), ..comparator(class, ()) };
                let decoded = Comparator::decode(&proto).unwrap();
                let sign = |text: &Bytes| match decoded.compare(text).unwrap() {
                    Ordering::Less => '<',
                    Ordering::Equal => '=',
                    Ordering::Greater => '>',
                };
                assert_eq!(texts.iter().map(sign).collect::<String>(), expected, "{class} {body}");
                comparators += 1;
            }
            _ => panic!("{record:?}"),
        }
    }
    assert!(comparators >= 60);
}
