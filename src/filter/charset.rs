//! Stored bytes as the text that Java's `new String(bytes, charset)` makes of them.

use std::cell::RefCell;
use std::char::REPLACEMENT_CHARACTER;

use crate::error::{Error, Result};

/// The most that a thread keeps of its buffer between values.
const KEPT_BUFFER_BYTES: usize = 64 << 10;

/// Java's `StandardCharsets`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Charset {
    Utf8,
    Latin1,
    Ascii,
    /// Big-endian, unless a byte order mark says otherwise.
    Utf16,
    Utf16Be,
    Utf16Le,
}

impl Charset {
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_uppercase().replace(['-', '_'], "").as_str() {
            "" | "UTF8" => Self::Utf8,
            "ISO88591" | "LATIN1" => Self::Latin1,
            "USASCII" | "ASCII" => Self::Ascii,
            "UTF16" => Self::Utf16,
            "UTF16BE" => Self::Utf16Be,
            "UTF16LE" => Self::Utf16Le,
            _ => return Err(Error::Unimplemented(format!("the charset {name:.100?} in RegexStringComparator"))),
        })
    }

    /// Lends the text to `read`. Bytes that are already that text in UTF-8 are not copied.
    pub fn with_text<T>(self, bytes: &[u8], read: impl FnOnce(&str) -> T) -> T {
        let may_be_utf8 = self == Self::Utf8 || matches!(self, Self::Latin1 | Self::Ascii) && bytes.is_ascii();
        if may_be_utf8 && let Ok(text) = str::from_utf8(bytes) {
            return read(text);
        }
        with_buffer(|text| {
            self.decode(bytes, text);
            read(text)
        })
    }

    fn decode(self, bytes: &[u8], text: &mut String) {
        match (self, bytes) {
            (Self::Utf8, _) => decode_utf8(bytes, text),
            (Self::Latin1, _) => text.extend(bytes.iter().copied().map(char::from)),
            (Self::Ascii, _) => {
                text.extend(bytes.iter().map(|&byte| if byte.is_ascii() { byte.into() } else { REPLACEMENT_CHARACTER }))
            }
            (Self::Utf16, [0xFF, 0xFE, rest @ ..]) | (Self::Utf16Le, rest) => {
                decode_utf16(rest, u16::from_le_bytes, text)
            }
            (Self::Utf16, [0xFE, 0xFF, rest @ ..]) | (Self::Utf16 | Self::Utf16Be, rest) => {
                decode_utf16(rest, u16::from_be_bytes, text);
            }
        }
    }
}

/// Lends the UTF-8 text in lower case to `read`.
pub(super) fn with_lowercase<T>(bytes: &[u8], read: impl FnOnce(&str) -> T) -> T {
    with_buffer(|text| {
        decode_utf8(bytes, text);
        if !text.is_ascii() {
            return read(&text.to_lowercase());
        }
        text.make_ascii_lowercase();
        read(text)
    })
}

/// Comparators are shared and immutable, so the room to decode in belongs to the thread.
fn with_buffer<T>(work: impl FnOnce(&mut String) -> T) -> T {
    thread_local!(static BUFFER: RefCell<String> = const { RefCell::new(String::new()) });
    BUFFER.with_borrow_mut(|buffer| {
        let answer = work(buffer);
        buffer.clear();
        buffer.shrink_to(KEPT_BUFFER_BYTES);
        answer
    })
}

/// Differs from `String::from_utf8_lossy` in one way: Java replaces an encoded surrogate once, not once a byte.
fn decode_utf8(mut bytes: &[u8], text: &mut String) {
    while let Some(chunk) = bytes.utf8_chunks().next() {
        text.push_str(chunk.valid());
        bytes = match &bytes[chunk.valid().len()..] {
            [] => return,
            [0xED, 0xA0..=0xBF, 0x80..=0xBF, rest @ ..] | [0xED, 0xA0..=0xBF, rest @ ..] => rest,
            rest => &rest[chunk.invalid().len()..],
        };
        text.push(REPLACEMENT_CHARACTER);
    }
}

/// Java lets a high surrogate take the next unit with it, even one that does not complete it.
fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16, text: &mut String) {
    let mut units = bytes.chunks(2).map(|pair| pair.try_into().ok().map(unit));
    while let Some(first) = units.next() {
        let second = first.filter(|first| (0xD800..0xDC00).contains(first)).and_then(|_| units.next()?);
        let decoded = char::decode_utf16(first.into_iter().chain(second)).next();
        text.push(decoded.and_then(Result::ok).unwrap_or(REPLACEMENT_CHARACTER));
    }
}
