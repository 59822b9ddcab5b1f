use bytes::Bytes;
use hbase_protos as pb;

use super::*;
use crate::schema::TableDescriptor;

const MB: u64 = 1 << 20;
const NOW: Timestamp = 1_800_000_000_000;

fn table(ttl: &'static str) -> TableDescriptor {
    let attributes = vec![pb::BytesBytesPair { first: "TTL".into(), second: ttl.into() }];
    let column_families = vec![pb::ColumnFamilySchema { name: "f".into(), attributes, configuration: vec![] }];
    let table_name = Some(pb::TableName { namespace: "default".into(), qualifier: "t".into() });
    TableDescriptor::parse(pb::TableSchema { table_name, column_families, ..Default::default() }).unwrap()
}

fn file(megabytes: u64, first: u32, last: u32) -> Reference {
    let (first_row, last_row) = (Bytes::from(first.to_be_bytes().to_vec()), last.to_be_bytes().to_vec().into());
    let (size_bytes, created_at) = (megabytes * MB, NOW);
    Reference {
        size_bytes,
        first_row,
        last_row,
        created_at,
        earliest_put: NOW,
        max_timestamp: NOW,
        ..Default::default()
    }
}

/// `dead` has the shares of the first files that other cells have killed.
fn ask<T>(files: &[Reference], dead: &[f64], ttl: &'static str, question: impl Fn(Policy<'_>) -> T) -> T {
    let candidate = |(index, reference)| {
        let dead = Dead { all: dead.get(index).copied().unwrap_or(0.0), ..Dead::default() };
        Candidate { reference, is_busy: false, dead, is_remnant: false }
    };
    let files = &files.iter().enumerate().map(candidate).collect::<Vec<_>>();
    let (family, settings) = (&table(ttl).families[0], &CompactionSettings::HBASE);
    question(Policy {
        files,
        family,
        settings,
        flush_size_bytes: 128 * MB,
        most_input_bytes: u64::MAX,
        most_output_bytes: u64::MAX,
        now: NOW,
        jitter: 0.0,
    })
}

fn unasked(files: &[Reference], dead: &[f64]) -> Option<Vec<usize>> {
    ask(files, dead, "-1", |policy| policy.unasked().map(|plan| plan.inputs))
}

/// Returns how many bytes compactions wrote for each that was flushed, and the most files over one row.
fn load(flushes: u32, flush: impl Fn(u32) -> Reference) -> (f64, usize) {
    let (mut files, mut flushed, mut rewritten, mut deepest) = (Vec::new(), 0, 0, 0);
    for number in 0..flushes {
        flushed += files.push_mut(flush(number)).size_bytes;
        deepest = stacks(&files.iter().collect::<Vec<_>>()).iter().map(Vec::len).fold(deepest, usize::max);
        while let Some(inputs) = unasked(&files, &[]) {
            let inputs: Vec<_> = inputs.into_iter().rev().map(|index| files.remove(index)).collect();
            let (first_row, last_row) =
                (inputs.iter().map(|file| &file.first_row), inputs.iter().map(|file| &file.last_row));
            let (first_row, last_row) = (first_row.min().unwrap().clone(), last_row.max().unwrap().clone());
            let size_bytes = inputs.iter().map(|file| file.size_bytes).sum();
            rewritten += files.push_mut(Reference { first_row, last_row, size_bytes, ..inputs[0].clone() }).size_bytes;
        }
    }
    (rewritten as f64 / flushed as f64, deepest)
}

#[test]
fn random_rows_are_rewritten_a_few_times_and_stay_in_few_files() {
    let (rewrites, deepest) = load(100, |_| file(100, 0, 9));
    assert!((2.0..3.5).contains(&rewrites) && deepest <= 12, "{rewrites} {deepest}");
}

#[test]
fn rising_rows_are_not_rewritten_even_if_neighbours_overlap() {
    assert_eq!(load(100, |number| file(100, number * 10, number * 10 + 12)), (0.0, 2));
    let (rewrites, _) = load(500, |number| file(2, number * 10, number * 10 + 12));
    assert!(rewrites <= 2.0, "{rewrites}");
}

#[test]
fn a_request_follows_hbase() {
    let requested = |sizes: &[u64]| {
        let files: Vec<_> = sizes.iter().map(|size| file(*size, 0, 9)).collect();
        ask(&files, &[], "-1", |policy| policy.requested(false).map(|plan| plan.inputs))
    };
    assert_eq!(requested(&[1, 1]), None);
    assert_eq!(requested(&[100, 1, 1]), Some(vec![0, 1, 2]));
    assert_eq!(requested(&[1000, 100, 100, 90]), Some(vec![1, 2, 3]));
    assert_eq!(requested(&[1000, 400, 100]), None);
    assert_eq!(requested(&[1; 12]).unwrap().len(), 10);
}

#[test]
fn dead_files_are_rewritten_together_with_what_killed_them_if_that_pays() {
    let files = [file(100, 0, 9), file(100, 10, 19), file(100, 20, 29), file(5, 0, 19)];
    assert_eq!(unasked(&files, &[0.9, 0.9]), Some(vec![0, 1, 3]));
    assert_eq!(unasked(&files, &[0.4, 0.4]), None);
    assert_eq!(unasked(&[file(10, 0, 9), file(1000, 0, 9)], &[1.0]), None);
}

#[test]
fn files_far_apart_in_time_are_left_to_expire_whole() {
    let aged = |hours: i64| {
        let time = NOW - hours * 3_600_000;
        Reference { earliest_put: time, max_timestamp: time, ..file(100, 0, 9) }
    };
    let unasked = |hours: &[i64]| {
        ask(&hours.iter().copied().map(aged).collect::<Vec<_>>(), &[], "86400", |policy| policy.unasked())
    };
    assert_eq!(unasked(&[20, 15, 10, 5]), None);
    assert_eq!(unasked(&[20, 3, 2, 1, 0]), plan(Kind::Minor, vec![1, 2, 3, 4]));
    assert_eq!(unasked(&[26, 25, 1]), plan(Kind::Expiry, vec![0, 1]));
}

#[test]
fn a_plan_that_does_not_fit_gives_way_to_one_that_does() {
    let old = Reference { created_at: 0, ..file(5000, 0, 9) };
    let files = [old, file(9, 0, 9), file(9, 0, 9), file(9, 0, 9), file(9, 0, 9)];
    let within = |most_input_bytes, most_output_bytes, dead| {
        ask(&files, &[dead], "-1", |policy| Policy { most_input_bytes, most_output_bytes, ..policy }.unasked())
    };
    assert_eq!(within(u64::MAX, u64::MAX, 0.0), plan(Kind::Major, vec![0, 1, 2, 3, 4]));
    assert_eq!(within(1000 * MB, u64::MAX, 0.0), plan(Kind::Minor, vec![1, 2, 3, 4]));
    assert_eq!(within(u64::MAX, 1000 * MB, 0.0), plan(Kind::Minor, vec![1, 2, 3, 4]));
    assert_eq!(within(u64::MAX, 1000 * MB, 0.9), plan(Kind::Major, vec![0, 1, 2, 3, 4]));
}
