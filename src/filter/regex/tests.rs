use super::*;

fn refusal(pattern: &str) -> String {
    JavaRegex::searching(pattern, 0).unwrap_err().to_string()
}

#[test]
fn a_whole_match_covers_the_text_by_any_choice() {
    let matches = |pattern, text| JavaRegex::new(pattern, 0).unwrap().matches_whole(text).unwrap();
    assert!(matches("a|ab", "ab") && matches("^ns:.*?$", "ns:t") && matches("(?!hbase:).*", "t"));
    assert!(!matches("a", "ab") && !matches("b", "ab") && !matches("a$", "a\n") && !matches("(?!hbase:).*", "hbase:a"));
}

#[test]
fn ordinary_patterns_run_in_linear_time() {
    for pattern in [r"^(a+)+$", r"(?s)^.{7}(?:.{6})*\Q..\E(?:.{6})*$", r"(?i)\bx\b|(y$)", r"(?m)a$"] {
        let regex = JavaRegex::searching(pattern, 0).unwrap();
        assert!(!regex.may_be_slow(), "{pattern}");
        assert_eq!(regex.is_match(&format!("{}!", "a".repeat(5_000))), Ok(false));
    }
}

#[test]
fn a_runaway_pattern_ends_with_an_error() {
    let regex = JavaRegex::compile(r"^(a|aa)+\1b", 0, Extent::Anywhere, 10_000).unwrap();
    assert!(regex.may_be_slow());
    assert_eq!(regex.is_match("aaab"), Ok(true));
    let error = regex.is_match(&format!("{}-b", "a".repeat(80))).unwrap_err();
    assert!(error.to_string().contains("backtracks beyond the limit"), "{error}");
}

#[test]
fn patterns_past_a_limit_are_refused_by_name() {
    assert!(refusal(&"a".repeat(MAX_PATTERN_BYTES + 1)).contains("longer than the limit"));
    assert!(refusal("((a{1000}){1000}){1000}").contains("expands to more"));
    assert!(refusal("a{99999999999}").contains("expands to more"));
    assert!(refusal(&r"\p{L}".repeat(10_000)).contains("expands to more"));
    assert!(refusal(&"(".repeat(10_000)).contains("nests deeper"));
    assert!(refusal(&"[".repeat(10_000)).contains("nests deeper"));
}

#[test]
fn the_deepest_pattern_compiles() {
    for (opening, closing) in [("(b|", ")+"), ("(b|", ")++"), ("(?:b|", ")*+"), ("(?=b|", ")")] {
        let pattern = format!("{}a${}", opening.repeat(MAX_NESTING), closing.repeat(MAX_NESTING));
        assert_eq!(JavaRegex::searching(&pattern, 0).and_then(|regex| regex.is_match("a")), Ok(true));
    }
}

#[test]
fn what_is_not_implemented_is_named() {
    assert!(refusal(r"\X").starts_with(r"Grampus does not implement \X"));
    assert!(refusal(r"\p{InOgham}").starts_with("Grampus does not implement the property \"InOgham\""));
    assert!(JavaRegex::new("a", flag::CANON_EQ).unwrap_err().to_string().contains("CANON_EQ"));
}
