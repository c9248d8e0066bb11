//! Text as editors and shells save it: UTF-8, or UTF-16 with a byte order mark.

use super::error::Diagnostic;

const NOT_TEXT: &str = "the text is not UTF-8, nor UTF-16 with a byte order mark; save it as UTF-8";

/// The text of a file, with no byte order mark, and with `\n` for every kind of line end.
pub fn decode(bytes: &[u8]) -> Result<String, Diagnostic> {
    // A byte order mark overrides the encoding that is named here.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let readable = text.chars().take_while(|letter| *letter != char::REPLACEMENT_CHARACTER);
        let line = readable.filter(|letter| *letter == '\n').count() + 1;
        return Err(Diagnostic::at(line as u64, NOT_TEXT));
    }
    // Binary data, UTF-32 and UTF-16 without a mark can all pass for text that has NULs in it.
    if text.contains('\0') {
        return Err(Diagnostic::new(NOT_TEXT));
    }
    // A tool that converts a file may have put a second mark before the first.
    let text = text.trim_start_matches('\u{FEFF}');
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

#[cfg(test)]
mod tests {
    use super::{NOT_TEXT, decode};

    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        const CLEAN: &str = "aé: a\nb\n";
        const MARKED: &str = "\u{FEFF}aé: a\r\nb\r";
        for (name, bytes) in [
            ("UTF-8", CLEAN.as_bytes().to_vec()),
            ("UTF-8 with a mark", MARKED.as_bytes().to_vec()),
            ("UTF-8 with two marks", format!("\u{FEFF}{MARKED}").into_bytes()),
            ("UTF-16 LE", utf16(MARKED, u16::to_le_bytes)),
            ("UTF-16 BE", utf16(MARKED, u16::to_be_bytes)),
        ] {
            assert_eq!(decode(&bytes).unwrap(), CLEAN, "{name}");
        }
    }

    #[test]
    fn refuses_other_encodings() {
        for (name, bytes, line) in [
            ("Latin-1", b"a\ncaf\xE9\n".to_vec(), Some(2)),
            ("UTF-32", b"\xFF\xFE\0\0a\0\0\0".to_vec(), None),
            ("UTF-16 that is cut short", b"\xFF\xFEa".to_vec(), Some(1)),
            ("UTF-16 LE without a mark", utf16("a: b\n", u16::to_le_bytes), None),
            ("UTF-16 BE without a mark", utf16("a: b\n", u16::to_be_bytes), None),
        ] {
            let error = decode(&bytes).expect_err(name);
            assert_eq!((error.line, error.cause.as_str()), (line, NOT_TEXT), "{name}");
        }
    }
}
