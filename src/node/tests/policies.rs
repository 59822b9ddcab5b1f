//! Rights and quotas, as the catalog keeps them.

use hbase_protos::SpaceViolationPolicy::NoWrites;

use super::{cluster::Nodes, formats::fixture, *};
use crate::catalog::{
    Actions, Grant, QuotaRecord, Right, SnapshotInfo, Subject, ThrottleSwitches, Usage, Violation, Who,
};

/// As `hbase:acl` has it: `row column value`.
fn right(cell: &str) -> Right {
    let [row, column, value] = cell.split(' ').collect::<Vec<_>>().try_into().unwrap();
    Right::from_cell(row.as_bytes(), column.as_bytes(), value.as_bytes()).unwrap()
}

fn grants(cells: &[&str]) -> Vec<Change> {
    cells.iter().map(|cell| Change::Grant(right(cell).to_grant())).collect()
}

fn rights(node: &Node) -> Vec<String> {
    let text = |it: Right| format!("{} {} {}", it.place.scope.row(), Escaped(&it.column()), it.actions.codes());
    let all: Vec<_> = node.catalog.rights().all().map(text).collect();
    assert_eq!(all.len(), node.catalog.rights().count());
    all
}

fn space(limit_bytes: u64) -> pb::Quotas {
    let quota = pb::SpaceQuota { soft_limit: Some(limit_bytes), violation_policy: Some(NoWrites.into()), remove: None };
    pb::Quotas { space: Some(quota), ..Default::default() }
}

fn put_quota(subject: &Subject, settings: pb::Quotas) -> Change {
    Change::PutQuota(QuotaRecord::new(subject, Some(settings)))
}

#[test]
fn rights_add_up_over_scopes_and_groups() {
    with_region(&[], async |node, _| {
        let cells = ["hbase:acl ann X", "@default @ops C", "t ann,f W", "t @ops,f,q R", "t bob A", "t ops,g A"];
        node.commit_everywhere(grants(&cells)).await.unwrap();
        let (rights, groups) = (node.catalog.rights(), ["ops".to_owned()]);
        let ann = Who { user: "ann", groups: &groups };
        let on = |family: &str, qualifier: &str| rights.on_column(ann, &name(), family.as_ref(), qualifier.as_ref());
        assert_eq!(
            [on("", ""), on("f", ""), on("f", "q"), on("g", "q")].map(Actions::codes),
            ["XC", "WXC", "RWXC", "XC"]
        );
        assert_eq!(rights.on_any_part(Who { user: "@ops", groups: &[] }, &name()), Actions::NONE);
    });
}

#[test]
fn they_go_with_their_family_table_or_namespace_and_outlast_a_truncation() {
    with_region(&[], async |node, _| {
        node.create_namespace(pb::NamespaceDescriptor { name: "shop".into(), configuration: vec![] }).await.unwrap();
        let subjects = [Subject::Table(name()), Subject::Namespace("shop".into())];
        let mut changes = grants(&["@shop ann C", "t ann,f R", "t ann,g,q R", "t ann,later R"]);
        changes.extend(subjects.iter().map(|subject| put_quota(subject, space(1))));
        changes.push(Change::Violation(Violation::new(&name(), Some(NoWrites))));
        node.commit_everywhere(changes).await.unwrap();

        let mut without_g = table(&[]).schema().clone();
        without_g.column_families.pop();
        node.modify_table(&name(), |_| TableDescriptor::parse(without_g), |_| vec![]).await.unwrap();
        node.disable_table(&name()).await.unwrap();
        node.truncate_table(&name(), false).await.unwrap();
        assert_eq!(rights(node), ["@shop ann C", "t ann,f R", "t ann,later R"]);
        assert_eq!(node.catalog.quotas().settings.len(), 2);

        node.disable_table(&name()).await.unwrap();
        node.delete_table(&name()).await.unwrap();
        node.delete_namespace("shop").await.unwrap();
        let quotas = node.catalog.quotas();
        assert_eq!((rights(node).len(), quotas.settings.len(), quotas.violations.len()), (0, 0, 0));
    });
}

#[test]
fn every_node_has_a_change_when_it_returns() {
    for seed in 0..4 {
        run(seed, async |env| {
            let (_nodes, all) = Nodes::start::<3>(&env, &Simulated::new(Medium::Bucket, seed), options()).await;
            let granted = right("t ann RW");
            for (edit, expected) in [(granted.to_grant(), &["t ann RW"][..]), (granted.to_revocation(), &[])] {
                all[0].commit_everywhere(vec![Change::Grant(edit)]).await.unwrap();
                all.iter().for_each(|node| assert_eq!(rights(node), expected, "seed {seed}"));
            }
        });
    }
}

#[test]
fn a_file_counts_once_toward_a_space_quota() {
    with_region(&[], async |node, region| {
        write_each(region, [put("a", "f:q", 1, "v")]).await;
        for label in ["one", "two"] {
            let info = SnapshotInfo { name: label.into(), table: "t".into(), kind: 1, ..Default::default() };
            node.take_snapshot(info).await.unwrap();
        }
        let size_bytes = region.references()[0].size_bytes;
        let quotas = [(Subject::Table(name()), size_bytes + 7), (Subject::Namespace("default".into()), size_bytes + 5)];
        node.commit_everywhere(quotas.map(|(subject, limit)| put_quota(&subject, space(limit))).into()).await.unwrap();
        let measure = || {
            let usage = Usage::of(&node.catalog.state());
            (usage.room_bytes[&name()], usage.snapshots.iter().map(|(.., bytes)| *bytes).collect::<Vec<_>>())
        };
        assert_eq!(measure(), (5, vec![0, 0]));
        node.disable_table(&name()).await.unwrap();
        node.truncate_table(&name(), false).await.unwrap();
        assert_eq!(measure(), (5, vec![size_bytes, 0]));
    });
}

/// Each of their edits in a checkpoint, and again in the log after it. These files must never be written again.
#[test]
fn format_1_with_rights_and_quotas_opens_whole() {
    let storage = fixture("format-1-policies", Medium::Disk);
    for _ in 0..2 {
        run(1, async |env| {
            let node = start(&env, &storage).await;
            assert_eq!(rights(&node), ["hbase:acl root A", "@default @ops C", "t ann,f,q R", "t bob WX"]);
            let (state, quotas) = (node.catalog.state().snapshots["s"].info.clone(), node.catalog.quotas().clone());
            let kept: Vec<_> = state.rights.iter().flat_map(Grant::to_right).collect();
            assert_eq!(kept, [right("t ann,f,q RW")]);
            let bypass = pb::Quotas { bypass_globals: Some(true), ..Default::default() };
            let expected =
                [(Subject::UserInNamespace("ann".into(), "shop".into()), bypass), (Subject::Table(name()), space(9))];
            assert_eq!(quotas.settings, expected.into());
            assert_eq!(quotas.switches, ThrottleSwitches { is_off: true, may_exceed: true });
            assert_eq!(quotas.violations, [(name(), NoWrites)].into());
            // The second start reads this release's checkpoint.
            node.checkpoint_now().await.unwrap();
        });
    }
}
