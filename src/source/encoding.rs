//! Text as editors and shells save it: UTF-8 or UTF-16, with or without a byte order mark.

use super::error::Diagnostic;

/// The text of a file, with `\n` for every kind of line end.
pub fn decode(bytes: &[u8]) -> Result<String, Diagnostic> {
    let text = match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
            let before = bytes.iter().take(error.valid_up_to());
            let line = before.filter(|byte| **byte == b'\n').count() + 1;
            Diagnostic::at(line as u64, NOT_TEXT)
        })?,
    };
    if text.contains('\0') {
        return Err(Diagnostic::new(NOT_TEXT));
    }
    Ok(text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n"))
}

const NOT_TEXT: &str = "the text is not UTF-8 or UTF-16; save it as UTF-8";

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Diagnostic> {
    let (pairs, []) = bytes.as_chunks::<2>() else {
        return Err(Diagnostic::new(NOT_TEXT));
    };
    let letters = char::decode_utf16(pairs.iter().copied().map(unit));
    letters.collect::<Result<_, _>>().map_err(|_| Diagnostic::new(NOT_TEXT))
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn every_encoding_gives_the_same_text() {
        for text in ["é: a\nb\n", "\u{FEFF}é: a\r\nb\r"].map(|text| text.replace('é', "aé")) {
            let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [text.as_bytes(), &little, &big] {
                assert_eq!(decode(bytes).unwrap(), "aé: a\nb\n");
            }
        }
    }

    #[test]
    fn refuses_other_encodings() {
        assert_eq!(decode(b"a\ncaf\xE9\n").unwrap_err().line, Some(2));
        assert!(decode(b"\xFF\xFE\0\0a\0\0\0").is_err());
        assert!(decode(b"\xFF\xFEa").is_err());
    }
}
