//! HBase's settings, from an `hbase-site.xml` and from `-D`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    str::FromStr,
};

use hbase_protos as pb;
use roxmltree::{Document, Node, ParsingOptions};

use crate::{
    error::{Error, Result},
    schema::Values,
};

/// Settings that ask for security unless they have the value beside them.
const SECURITY_SWITCHES: [(&str, &str); 4] = [
    ("hbase.crypto.keyprovider", "org.apache.hadoop.hbase.io.crypto.KeyStoreKeyProvider"),
    ("hbase.crypto.keyprovider.parameters", ""),
    ("hbase.regionserver.wal.encryption", "false"),
    ("hadoop.security.authorization", "false"),
];
pub const ACCESS_CONTROLLER: &str = "org.apache.hadoop.hbase.security.access.AccessController";
/// What these do is built in.
const BUILT_IN_COPROCESSORS: [&str; 3] = [
    ACCESS_CONTROLLER,
    "org.apache.hadoop.hbase.security.token.TokenProvider",
    "org.apache.hadoop.hbase.security.access.SecureBulkLoadEndpoint",
];
/// In the name of any other coprocessor that enforces some: HBase's own, Ranger's or Phoenix's.
const SECURITY_CLASS_PARTS: [&str; 4] = [".security.", "AccessController", "Authorization", "VisibilityController"];

/// Those not yet taken.
#[derive(Clone, Debug, Default)]
pub struct Site(BTreeMap<String, String>);

impl Site {
    pub fn load(file: Option<&Path>, defines: &[String]) -> Result<Self> {
        let mut site = Self::default();
        if let Some(path) = file {
            let unreadable = |cause: &dyn ToString| Error::storage("read", path.display(), cause.to_string());
            let text = std::fs::read_to_string(path).map_err(|cause| unreadable(&cause))?;
            site.add_xml(&text).map_err(|cause| unreadable(&cause))?;
        }
        for define in defines.iter().filter(|define| !define.trim().is_empty()) {
            // The rest may be a password.
            let start = define.trim().split(|it: char| !it.is_alphanumeric() && !".-_".contains(it)).next();
            let malformed =
                || Error::CannotStart(format!("-D takes KEY=VALUE, and {:?} has no =", start.unwrap_or("")));
            let (key, value) = define.split_once('=').ok_or_else(malformed)?;
            site.add(key, value);
        }
        site.refuse_security()?;
        Ok(site)
    }

    pub fn take<T: FromStr>(&mut self, key: &str) -> Result<Option<T>> {
        self.take_if(key, |_| true)
    }

    /// A value that is there must be `usable`.
    pub fn take_if<T: FromStr>(&mut self, key: &str, usable: impl Fn(&T) -> bool) -> Result<Option<T>> {
        let Some(text) = self.0.remove(key).filter(|text| !text.is_empty()) else { return Ok(None) };
        let value = text.parse().ok().filter(usable);
        value.map(Some).ok_or_else(|| Error::CannotStart(format!("{text:?} is not a usable value for {key}")))
    }

    /// As Hadoop reads a boolean, except that it must be one.
    pub fn take_switch(&mut self, key: &str) -> Result<Option<bool>> {
        let is_switch = |text: &String| ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word));
        Ok(self.take_if(key, is_switch)?.map(|text| text.eq_ignore_ascii_case("true")))
    }

    /// Its items are between commas.
    pub fn take_list(&mut self, key: &str) -> Result<Vec<String>> {
        let text: String = self.take(key)?.unwrap_or_default();
        Ok(text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect())
    }

    /// Those that have a value.
    pub fn keys_under(&self, prefix: &str) -> Vec<String> {
        let found = self.0.iter().filter(|(key, value)| key.starts_with(prefix) && !value.is_empty());
        found.map(|(key, _)| key.clone()).collect()
    }

    /// Takes `keys`, and has `read` parse them as it would a table's.
    pub fn take_values<T>(&mut self, keys: &[&str], read: impl FnOnce(Values<'_>) -> Result<T>) -> Result<T> {
        let taken = keys.iter().filter_map(|key| self.0.remove_entry(*key));
        let configuration = taken.map(|(name, value)| pb::NameStringPair { name, value }).collect();
        read(Values::of_table(&pb::TableSchema { configuration, ..Default::default() }))
    }

    /// Those that are named. A setting that also names others stays, to be reported as ignored.
    pub fn take_built_in_coprocessors(&mut self) -> Vec<&'static str> {
        let is_named = |class: &&str| self.0.iter().any(|(key, value)| coprocessors(key, value).any(|it| it == *class));
        let named = BUILT_IN_COPROCESSORS.into_iter().filter(is_named).collect();
        self.0.retain(|key, value| {
            let mut classes = coprocessors(key, value).peekable();
            classes.peek().is_none() || classes.any(|class| !BUILT_IN_COPROCESSORS.contains(&class))
        });
        named
    }

    /// The names of the settings that the two do not agree on.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a String> {
        self.0.keys().chain(other.0.keys()).filter(|key| self.0.get(*key) != other.0.get(*key)).collect()
    }

    pub fn into_ignored(self) -> Vec<String> {
        self.0.into_keys().collect()
    }

    fn add(&mut self, key: &str, value: &str) {
        self.0.insert(key.trim().to_owned(), value.trim().to_owned());
    }

    fn add_xml(&mut self, text: &str) -> Result<(), String> {
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        let document = Document::parse_with_options(text, options).map_err(|cause| cause.to_string())?;
        if !document.root_element().has_tag_name("configuration") {
            return Err("its root element is not <configuration>".into());
        }
        // What it includes might ask for security.
        if document.descendants().any(|node| node.has_tag_name("include")) {
            return Err("<xi:include> is not supported; copy the included settings in".into());
        }
        for property in document.descendants().filter(|node| node.has_tag_name("property")) {
            let name = field(property, "name").ok_or("a <property> has no <name>")?;
            self.add(&name, &field(property, "value").unwrap_or_default());
        }
        Ok(())
    }

    fn refuse_security(&self) -> Result<()> {
        for (key, value) in self.0.iter().filter(|(_, value)| !value.is_empty()) {
            let is_switched_on =
                SECURITY_SWITCHES.iter().any(|(switch, off)| switch == key && !value.eq_ignore_ascii_case(off));
            let mut foreign = coprocessors(key, value).filter(|class| !BUILT_IN_COPROCESSORS.contains(class));
            let loads_security = foreign.any(|class| SECURITY_CLASS_PARTS.iter().any(|part| class.contains(part)));
            if is_switched_on || loads_security {
                return Err(Error::CannotStart(format!(
                    "{key} asks for security that Grampus does not give; remove it to serve without"
                )));
            }
        }
        Ok(())
    }
}

/// The classes that a setting loads. Each may have `|` and a priority after it.
fn coprocessors<'a>(key: &str, value: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
    let classes = if key.starts_with("hbase.coprocessor.") { value } else { "" }.split(',');
    classes.filter_map(|class| class.split('|').next()).map(str::trim).filter(|class| !class.is_empty())
}

/// Hadoop takes a child element or an attribute.
fn field(property: Node<'_, '_>, name: &str) -> Option<String> {
    match property.children().find(|child| child.has_tag_name(name)) {
        Some(element) => Some(element.children().filter(Node::is_text).filter_map(|text| text.text()).collect()),
        None => property.attribute(name).map(str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(contents: impl AsRef<[u8]>, defines: &[&str]) -> Result<Site> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, contents).unwrap();
        Site::load(Some(file.path()), &defines.iter().map(ToString::to_string).collect::<Vec<_>>())
    }

    #[test]
    fn a_file_as_editors_save_it_reads_like_a_clean_one() {
        let text = "\u{feff}<?xml version=\"1.0\"?>\r\n<?xml-stylesheet href=\"configuration.xsl\"?>\r\n<configuration>\r\n\
            <property><name> a </name><value>\r\n 1<!-- was 5 -->0 \r\n</value></property>\r\n\
            <property name=\"b\" value=\"2\"/><property><name>c</name><value>3</value></property></configuration>";
        let mut site = load(text, &["c = 4", "d="]).unwrap();
        assert_eq!(["a", "b", "c"].map(|key| site.take::<u32>(key).unwrap()), [Some(10), Some(2), Some(4)]);
        assert_eq!(site.into_ignored(), ["d"]);
    }

    #[test]
    fn a_file_that_cannot_be_read_whole_names_the_cause() {
        let include =
            r#"<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="a"/></configuration>"#;
        for (contents, cause) in [
            (&b"\xff\xfe<\0"[..], "UTF-8"),
            (b"<beans/>", "<configuration>"),
            (b"<a><b></a>", "1:7"),
            (include.as_bytes(), "xi:include"),
        ] {
            let message = load(contents, &[]).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn only_settings_that_ask_for_security_stop_the_start() {
        let refuses = |define: &str| load("<configuration/>", &[define]).is_err();
        assert!(refuses("hadoop.security.authorization=True"));
        assert!(refuses("hbase.regionserver.wal.encryption=${secure}"));
        for class in [
            "org.apache.hadoop.hbase.security.visibility.VisibilityController",
            "org.apache.ranger.authorization.hbase.RangerAuthorizationCoprocessor",
            "org.apache.phoenix.coprocessor.PhoenixAccessController",
        ] {
            assert!(refuses(&format!("hbase.coprocessor.region.classes={ACCESS_CONTROLLER},{class}")), "{class}");
        }
        assert!(!refuses(&format!("hbase.coprocessor.region.classes=a.B,\n {ACCESS_CONTROLLER}|100")));
        assert!(!refuses("hadoop.security.authorization=FALSE"));
        assert!(!refuses("hbase.coprocessor.region.classes=a.B"));
    }
}
