//! Imports and exports of `testdata/root`, which real HBase wrote and stopped. Beside it is what HBase's scans gave.
//! `MigrationTest` in `compat-tests` makes both, and describes the tables.

mod exports;
mod imports;
mod refusals;

use std::{
    collections::BTreeMap,
    fs,
    ops::Bound,
    path::{Path, PathBuf},
    sync::Arc,
};

use tempfile::TempDir;

use super::{Ask, Export, Import, Migrations, Work};
use crate::{
    cell::{Cell, Escaped, TimeRange},
    env::Env,
    node::{Node, NodeOptions},
    region::{Cuts, FamilyQuery, Memory, Output, Pace, Query, Scanner},
    schema::{TableDefaults, TableName},
    storage::{Directory, ExternalRoots, Location},
};

const TESTDATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/migrate/tests/testdata");
const ORDERS: &str = "shop:orders";

/// A copy of the root, and storage beside it.
struct Site {
    folder: TempDir,
    root: PathBuf,
}

impl Site {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("root");
        for (path, contents) in tree(&Path::new(TESTDATA).join("root")) {
            write(&root.join(path), contents);
        }
        Self { folder, root }
    }

    /// Runs `test` on a server that may use the site's folder alone, and then ends it as a kill would.
    fn serve<T>(&self, test: impl AsyncFnOnce(&Arc<Node>) -> T) -> T {
        let options = NodeOptions {
            info_port: 0,
            cluster: None,
            may_end_cluster: false,
            host_name: "host".into(),
            port: 1,
            memory: Memory { total_bytes: 64 << 20 },
            defaults: TableDefaults::default(),
            syncs_wal: false,
            wal: None,
            wal_puts_per_second: 80.try_into().unwrap(),
            disk_cache: None,
            external_roots: ExternalRoots { roots: Some(vec![Location::Local(self.folder.path().into())]) },
        };
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let storage = Arc::new(Directory::lock(&self.folder.path().join("own")).unwrap());
            let node = Node::start(Env::system(), storage, options).await.unwrap();
            node.switch_compactions(false);
            test(&node).await
        })
    }

    fn everything(&self) -> Import {
        Import { source: self.root.display().to_string(), drops_coprocessors: true, ..Import::default() }
    }

    fn only(&self, table: &str) -> Import {
        Import { tables: vec![table.into()], ..self.everything() }
    }

    fn snapshot(&self) -> Import {
        Import { snapshot: Some("orders_1".into()), ..self.everything() }
    }

    /// The root's files whose paths match, in order.
    fn find(&self, pattern: &str) -> Vec<PathBuf> {
        let pattern = regex::Regex::new(&format!("^{pattern}$")).unwrap();
        let found: Vec<_> = tree(&self.root).into_keys().filter(|path| pattern.is_match(path)).collect();
        assert!(!found.is_empty(), "nothing matches {pattern}");
        found.into_iter().map(|path| self.root.join(path)).collect()
    }

    fn own_files(&self, folder: &str) -> Vec<String> {
        tree(&self.folder.path().join("own").join(folder)).into_keys().collect()
    }
}

/// By relative path.
fn tree(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).into_iter().flatten().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        match entry.path().is_dir() {
            true => {
                files.extend(tree(&entry.path()).into_iter().map(|(path, bytes)| (format!("{name}/{path}"), bytes)))
            }
            false => drop(files.insert(name, fs::read(entry.path()).unwrap())),
        }
    }
    files
}

fn write(path: &Path, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

/// Returns what the file held.
fn change(path: &Path, change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let before = fs::read(path).unwrap();
    let mut bytes = before.clone();
    change(&mut bytes);
    write(path, bytes);
    before
}

/// The report, or the failure.
async fn run(node: &Arc<Node>, work: Work) -> Result<String, String> {
    let (migrations, mut ask) = (Migrations::new(node.clone()), Ask { work: Some(work), ..Ask::default() });
    loop {
        let status = migrations.ask(ask).await.unwrap();
        if status.has_ended {
            assert!(status.failure.is_some() || status.done_bytes == status.total_bytes);
            return status.failure.map_or(Ok(status.report.join("\n")), Err);
        }
        ask = Ask { job: status.job, ..Ask::default() };
    }
}

async fn import(node: &Arc<Node>, request: Import) -> Result<String, String> {
    run(node, Work::Import(request)).await
}

fn name(table: &str) -> TableName {
    TableName::parse(table).unwrap()
}

fn tables(node: &Node) -> Vec<String> {
    node.catalog.state().tables.keys().map(TableName::to_string).collect()
}

fn from_hbase(table: &str) -> Vec<String> {
    let text = fs::read_to_string(format!("{TESTDATA}/{}.txt", name(table).qualifier())).unwrap();
    text.lines().map(str::to_owned).collect()
}

fn versions(node: &Node, table: &str) -> Vec<String> {
    let (mut regions, mut out) = (node.regions_of(&name(table)), Output::default());
    regions.sort_by_key(|region| region.info.start_key.clone());
    for region in regions {
        let families = (0..region.table.families.len()).map(|index| FamilyQuery::whole(index, TimeRange::ALL));
        let query = Query { max_versions: u32::MAX, ..Query::range(Bound::Unbounded, Bound::Unbounded, families) };
        let (mut scanner, pace) = (Scanner::open(region, query).unwrap(), &mut Pace::patient());
        let mut active = scanner.resume(pace).unwrap();
        while active.next(&mut out, Cuts::NONE, pace).unwrap().cells > 0 {}
    }
    let text = |cell: Cell<'_>| {
        let [row, family, qualifier, value] = [cell.row(), cell.family(), cell.qualifier(), cell.value()].map(Escaped);
        format!("{row} {family}:{qualifier}@{}={value}", cell.timestamp())
    };
    out.into_block().cells().map(text).collect()
}

/// Of every region, to its end.
async fn compact(node: &Node) {
    node.switch_compactions(true);
    node.regions().iter().for_each(|region| node.request_compaction(region, None, true).unwrap());
    while node.regions().iter().any(|region| region.compaction_state() != Default::default()) {
        node.env().sleep(std::time::Duration::from_millis(5)).await;
    }
}
