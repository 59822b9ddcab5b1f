//! Kerberos's names, and Hadoop's `hadoop.security.auth_to_local`, which turns them into users' short names:
//!
//! ```text
//! RULE:[parts:template](regex)s/from/to/g/L    all but the bracket is optional. $0 is the realm, and $1 the first part
//! DEFAULT                                      the first part, if the realm is the server's
//! ```

use std::{fmt, sync::LazyLock};

use fancy_regex::Regex;

use super::denied;
use crate::{
    cell::Escaped,
    error::{Error, Result},
};

static RULE: LazyLock<regex::Regex> = LazyLock::new(|| {
    let pattern = r"^\s*(?:DEFAULT|RULE:\[(\d+):([^\]]*)\](?:\(([^)]*)\))?(?:s/([^/]*)/([^/]*)/(g)?)?/?(L)?)";
    regex::Regex::new(pattern).expect("the pattern is sound")
});
/// One of Java's references to a group, or an escaped character.
static REFERENCE: LazyLock<regex::Regex> =
    LazyLock::new(|| regex::Regex::new(r"\$(\d)|\\(.)").expect("the pattern is sound"));

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Principal {
    pub parts: Vec<String>,
    pub realm: String,
}

impl Principal {
    /// `None` if it has no realm.
    pub fn parse(name: &str) -> Option<Self> {
        let (parts, realm) = name.rsplit_once('@')?;
        Some(Self { parts: parts.split('/').map(str::to_owned).collect(), realm: realm.to_owned() })
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}@{}", self.parts.join("/"), self.realm)
    }
}

pub struct Rules {
    rules: Vec<Rule>,
    own_realm: String,
}

enum Rule {
    Default,
    Rewrite(Box<Rewrite>),
}

struct Rewrite {
    parts: usize,
    template: String,
    guard: Option<Regex>,
    /// What to find, what to put there, and how often at most, with 0 for no limit.
    substitution: Option<(Regex, String, usize)>,
    lowers_case: bool,
}

impl Rules {
    pub fn parse(mut text: &str, own_realm: &str) -> Result<Self> {
        let mut rules = Vec::new();
        while !text.trim().is_empty() {
            let unreadable = |cause: &dyn fmt::Display| {
                let rule = text.split_whitespace().next().unwrap_or_default();
                Error::CannotStart(format!("hadoop.security.auth_to_local cannot be read at {rule:?}: {cause}"))
            };
            let found = RULE.captures(text).ok_or_else(|| unreadable(&"it is no rule"))?;
            let part = |index| found.get(index).map(|part| part.as_str());
            let compile = |pattern: &str| Regex::new(pattern).map_err(|cause| unreadable(&cause));
            let substitution = |from| Ok((compile(from)?, found[5].to_owned(), usize::from(part(6).is_none())));
            rules.push(match part(1) {
                None => Rule::Default,
                Some(parts) => Rule::Rewrite(Box::new(Rewrite {
                    parts: parts.parse().map_err(|cause| unreadable(&cause))?,
                    template: found[2].to_owned(),
                    guard: part(3).map(|guard| compile(&format!("^(?:{guard})$"))).transpose()?,
                    substitution: part(4).map(substitution).transpose()?,
                    lowers_case: part(7).is_some(),
                })),
            });
            text = &text[found[0].len()..];
        }
        Ok(Self { rules, own_realm: own_realm.to_owned() })
    }

    /// The first rule that applies decides.
    pub fn user(&self, principal: &Principal) -> Result<String> {
        let apply = |rule: &Rule| match rule {
            Rule::Default => principal.parts.first().filter(|_| principal.realm == self.own_realm).cloned(),
            Rule::Rewrite(rewrite) => rewrite.apply(principal),
        };
        // Such a part could pass for another principal, or for a group.
        let is_simple = |name: &String| !name.is_empty() && !name.contains(['/', '@']);
        let user = self.rules.iter().find_map(apply).filter(is_simple);
        user.filter(|_| principal.parts.iter().all(is_simple)).ok_or_else(|| {
            let name = principal.to_string();
            denied(format!("No rule of hadoop.security.auth_to_local makes a user of {}", Escaped(name.as_bytes())))
        })
    }
}

impl Rewrite {
    fn apply(&self, Principal { parts, realm }: &Principal) -> Option<String> {
        let part = |index: usize| index.checked_sub(1).map_or(Some(realm), |index| parts.get(index));
        let mut name = expand(&self.template, |index| part(index).map(String::as_str));
        let passes = |guard: &Regex| guard.is_match(&name).unwrap_or(false);
        if parts.len() != self.parts || !self.guard.as_ref().is_none_or(passes) {
            return None;
        }
        if let Some((from, to, limit)) = &self.substitution {
            let put = |found: &fancy_regex::Captures<'_, str>| expand(to, |index| Some(found.get(index)?.as_str()));
            name = from.try_replacen(&name, *limit, put).ok()?.into_owned();
        }
        Some(if self.lowers_case { name.to_lowercase() } else { name })
    }
}

fn expand<'a>(template: &str, value: impl Fn(usize) -> Option<&'a str>) -> String {
    let put = |found: &regex::Captures<'_>| match found.get(1) {
        Some(index) => index.as_str().parse().ok().and_then(&value).unwrap_or_default().to_owned(),
        None => found[2].to_owned(),
    };
    REFERENCE.replace_all(template, put).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_rule_that_applies_names_the_user() {
        let text = "\n RULE:[2:$1/$2@$0](rs/.*@HOME)s/.*/hbase/\r\n RULE:[1:$1@$0](.*@AD\\.CORP)s/@.*///L\n\
            RULE:[2:$2;$1](admin;.*)s/^admin;(.*)/$1_root/ RULE:[1:$1](a-.*)s/-/_/g RULE:[1:$1@$0](.*@KEPT) DEFAULT\n";
        let rules = Rules::parse(text, "HOME").unwrap();
        for (principal, user) in [
            ("rs/host@HOME", Some("hbase")),
            ("Ann@AD.CORP", Some("ann")),
            ("bob/admin@ELSEWHERE", Some("bob_root")),
            ("a-b-c@HOME", Some("a_b_c")),
            ("spark/host@HOME", Some("spark")),
            ("ann@ELSEWHERE", None),
            ("ann@AD.CORP.EVIL", None),
            ("ann@KEPT", None),
            ("hbase@x@AD.CORP", None),
        ] {
            assert_eq!(rules.user(&Principal::parse(principal).unwrap()).ok().as_deref(), user, "{principal}");
        }
    }

    #[test]
    fn a_rule_that_cannot_be_read_is_named() {
        for text in ["DEFAULT RULE:[x]", "RULE:[1:$1]([)"] {
            let message = Rules::parse(text, "HOME").err().unwrap().to_string();
            assert!(message.contains("at \"RULE:["), "{message}");
        }
    }
}
