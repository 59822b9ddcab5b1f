//! The four-letter words, which a connection may send in place of its first length.

use super::View;

/// Tools parse the leading numbers to learn which operations they may use.
const VERSION: &str = concat!("3.6.0-grampus-", env!("CARGO_PKG_VERSION"));

/// `None` if these bytes are no word. A word read as a length would be far past the limit.
pub fn answer(word: [u8; 4], view: &View) -> Option<String> {
    let word = str::from_utf8(&word).ok().filter(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()))?;
    let (zxid, nodes) = (view.zxid, view.paths().count());
    Some(match word {
        "ruok" => "imok".into(),
        // Clients take "ro" for a server cut off from its quorum, and go looking for another.
        "isro" => "rw".into(),
        "stat" | "srvr" => {
            format!("Zookeeper version: {VERSION}\nZxid: {zxid:#x}\nMode: standalone\nNode count: {nodes}\n")
        }
        "mntr" => format!("zk_version\t{VERSION}\nzk_server_state\tstandalone\nzk_znode_count\t{nodes}\n"),
        "envi" => format!("Environment:\nzookeeper.version={VERSION}\n"),
        _ => format!("Grampus does not implement the four-letter word {word}\n"),
    })
}
