//! The sets of characters that Java's names stand for, as the documentation of `Pattern` defines them.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::flag;

const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// POSIX names: in ASCII, and under `UNICODE_CHARACTER_CLASS`. Sets here are in the `regex` crate's syntax.
const POSIX: &[(&str, &str, &str)] = &[
    ("Lower", "a-z", r"\p{Lowercase}"),
    ("Upper", "A-Z", r"\p{Uppercase}"),
    ("ASCII", "[:ascii:]", "[:ascii:]"),
    ("Alpha", "[:alpha:]", r"\p{Alphabetic}"),
    ("Digit", "0-9", r"\p{Nd}"),
    ("Alnum", "[:alnum:]", r"\p{Alphabetic}\p{Nd}"),
    ("Punct", "[:punct:]", r"\p{P}"),
    ("Graph", "[:graph:]", r"^\p{White_Space}\p{Cc}\p{Cn}"),
    ("Print", "[:print:]", r"^\p{Zl}\p{Zp}\p{Cc}\p{Cn}"),
    ("Blank", "[:blank:]", r"\p{Zs}\t"),
    ("Cntrl", "[:cntrl:]", r"\p{Cc}"),
    ("XDigit", "[:xdigit:]", r"\p{Nd}\p{Hex_Digit}"),
    ("Space", "[:space:]", r"\p{White_Space}"),
];

/// The tests of `java.lang.Character`, and names that only Java has.
const JAVA: &[(&str, &str)] = &[
    ("javaLowerCase", r"\p{Lowercase}"),
    ("javaUpperCase", r"\p{Uppercase}"),
    ("javaTitleCase", r"\p{Lt}"),
    ("javaAlphabetic", r"\p{Alphabetic}"),
    ("javaIdeographic", r"\p{Ideographic}"),
    ("javaDigit", r"\p{Nd}"),
    ("javaDefined", r"^\p{Cn}"),
    ("javaLetter", r"\p{L}"),
    ("javaLetterOrDigit", r"\p{L}\p{Nd}"),
    ("javaSpaceChar", r"\p{Z}"),
    ("javaWhitespace", r"\t-\r\x1C-\x1F[\p{Z}--[\xA0\u2007\u202F]]"),
    ("javaISOControl", r"\p{Cc}"),
    ("javaMirrored", r"\p{Bidi_Mirrored}"),
    ("javaIdentifierIgnorable", r"\x00-\x08\x0E-\x1B\x7F-\x9F\p{Cf}"),
    ("javaJavaIdentifierStart", r"\p{L}\p{Nl}\p{Sc}\p{Pc}"),
    ("javaJavaIdentifierPart", r"\p{L}\p{Nl}\p{Sc}\p{Pc}\p{Nd}\p{Mc}\p{Mn}\x00-\x08\x0E-\x1B\x7F-\x9F\p{Cf}"),
    ("javaUnicodeIdentifierStart", r"\p{ID_Start}"),
    ("javaUnicodeIdentifierPart", r"\p{ID_Continue}\x00-\x08\x0E-\x1B\x7F-\x9F\p{Cf}"),
    ("LD", r"\p{L}\p{Nd}"),
    ("L1", r"\x00-\xFF"),
    ("Word", r"\w"),
    ("all", r"\s\S"),
    // Text never holds a lone surrogate.
    ("Cs", r"^\s\S"),
];

/// The Unicode blocks in common use. The `regex` crate has no table of blocks.
const BLOCKS: &[(&str, u32, u32)] = &[
    ("basiclatin", 0, 0x7F),
    ("latin1supplement", 0x80, 0xFF),
    ("latinextendeda", 0x100, 0x17F),
    ("latinextendedb", 0x180, 0x24F),
    ("combiningdiacriticalmarks", 0x300, 0x36F),
    ("greek", 0x370, 0x3FF),
    ("cyrillic", 0x400, 0x4FF),
    ("hebrew", 0x590, 0x5FF),
    ("arabic", 0x600, 0x6FF),
    ("devanagari", 0x900, 0x97F),
    ("thai", 0xE00, 0xE7F),
    ("generalpunctuation", 0x2000, 0x206F),
    ("cjksymbolsandpunctuation", 0x3000, 0x303F),
    ("hiragana", 0x3040, 0x309F),
    ("katakana", 0x30A0, 0x30FF),
    ("cjkunifiedideographs", 0x4E00, 0x9FFF),
    ("hangulsyllables", 0xAC00, 0xD7AF),
    ("halfwidthandfullwidthforms", 0xFF00, 0xFFEF),
    ("emoticons", 0x1_F600, 0x1_F64F),
];

/// See [`JavaRegex::weight`](super::JavaRegex::weight). Beyond ASCII a range becomes several runs of UTF-8 bytes.
pub(super) fn weight(class: &ClassUnicode) -> u64 {
    class.iter().map(|range| if range.end().is_ascii() { 1 } else { 8 }).sum::<u64>().max(1)
}

pub(super) fn negated(mut class: ClassUnicode) -> ClassUnicode {
    class.negate();
    class
}

pub(super) fn ends_line(c: char, flags: i32) -> bool {
    if flags & flag::UNIX_LINES != 0 { c == '\n' } else { LINE_ENDS.contains(&c) }
}

pub(super) fn dot(flags: i32) -> ClassUnicode {
    let excluded = LINE_ENDS.into_iter().filter(|&c| flags & flag::DOTALL == 0 && ends_line(c, flags));
    negated(ClassUnicode::new(excluded.map(|c| ClassUnicodeRange::new(c, c))))
}

/// The characters from `first` to `last` that are no surrogates, with their other cases if the flags ask for them.
pub(super) fn range(first: u32, last: u32, flags: i32) -> ClassUnicode {
    let (first, last) = (char::from_u32(first).unwrap_or('\u{E000}'), char::from_u32(last).unwrap_or('\u{D7FF}'));
    let mut class = ClassUnicode::new((first <= last).then(|| ClassUnicodeRange::new(first, last)));
    if flags & flag::CASE_INSENSITIVE == 0 {
        return class;
    }
    if flags & (flag::UNICODE_CASE | flag::UNICODE_CLASSES) != 0 {
        class.case_fold_simple();
        // Java folds by upper case and then lower, which also joins the two Turkish letters to i.
        let eyes = ClassUnicode::new(['I', 'i', 'İ', 'ı'].map(|c| ClassUnicodeRange::new(c, c)));
        let mut shared = eyes.clone();
        shared.intersect(&class);
        if !shared.ranges().is_empty() {
            class.union(&eyes);
        }
    } else {
        let letters = (first..=last.min('z')).filter(char::is_ascii_alphabetic);
        let others = letters.map(|c| char::from(c as u8 ^ 0x20));
        class.union(&ClassUnicode::new(others.map(|c| ClassUnicodeRange::new(c, c))));
    }
    class
}

/// `\d`, `\h`, `\s`, `\v` or `\w`.
pub(super) fn shorthand(letter: char, flags: i32) -> ClassUnicode {
    let members = match (letter, flags & flag::UNICODE_CLASSES != 0) {
        ('h', _) => r" \t\xA0\u1680\u180E\u2000-\u200A\u202F\u205F\u3000",
        ('v', _) => r"\n-\r\x85\u2028\u2029",
        ('d', false) => "0-9",
        ('d', true) => r"\d",
        ('s', false) => "[:space:]",
        ('s', true) => r"\s",
        (_, false) => "[:word:]",
        (_, true) => r"\w",
    };
    set(members).expect("the set is well-formed")
}

/// `\p{name}`.
pub(super) fn property(name: &str, flags: i32) -> Option<ClassUnicode> {
    let unicode = flags & flag::UNICODE_CLASSES != 0;
    let posix = |name: &str| POSIX.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name));
    let java = |name: &str| JAVA.iter().find(|(known, _)| *known == name).map(|(_, members)| members.to_string());
    let standard = |name: &str| {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '='));
        is_plain.then(|| format!(r"\p{{{name}}}"))
    };
    let members = if let Some(block) = ["In", "blk=", "block="].iter().find_map(|prefix| name.strip_prefix(prefix)) {
        let block = block.replace([' ', '_', '-'], "").to_ascii_lowercase();
        return BLOCKS.iter().find(|(known, ..)| *known == block).map(|&(_, first, last)| range(first, last, 0));
    } else if let Some(name) = name.strip_prefix("Is") {
        posix(name).map(|(.., members)| members.to_string()).or_else(|| java(name)).or_else(|| standard(name))?
    } else if let Some((_, in_ascii, in_unicode)) = posix(name) {
        if unicode { in_unicode } else { in_ascii }.to_string()
    } else {
        java(name).or_else(|| standard(name.strip_prefix("gc=").unwrap_or(name)))?
    };
    if flags & flag::CASE_INSENSITIVE != 0 && flags & flag::ASCII_PROPERTY_CASE != 0 {
        let mut class = set(&members)?;
        let ascii = class.iter().flat_map(|range| range.start()..=range.end().min('z'));
        let others = ascii.filter(char::is_ascii_alphabetic).map(|c| char::from(c as u8 ^ 0x20));
        class.union(&ClassUnicode::new(others.map(|c| ClassUnicodeRange::new(c, c))));
        return Some(class);
    }
    // Without regard to case, a class of one case stands for all three.
    set(match members.as_str() {
        members if flags & flag::CASE_INSENSITIVE == 0 => members,
        "a-z" | "A-Z" => "a-zA-Z",
        r"\p{Lu}" | r"\p{Ll}" | r"\p{Lt}" => r"\p{LC}",
        r"\p{Lowercase}" | r"\p{Uppercase}" | r"\p{Titlecase}" => r"\p{Cased}",
        members => members,
    })
}

fn set(members: &str) -> Option<ClassUnicode> {
    // The parser simplifies a class of one character, or of none.
    match regex_syntax::parse(&format!("[{members}]")).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Class(Class::Bytes(class)) => class.to_unicode_class(),
        HirKind::Literal(literal) => {
            Some(ClassUnicode::new(str::from_utf8(&literal.0).ok()?.chars().map(|c| ClassUnicodeRange::new(c, c))))
        }
        _ => None,
    }
}
