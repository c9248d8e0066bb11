//! Reads the value of a function's secret, as a file or standard input gives it.

use super::encoding;
use crate::config::SecretValue;

/// One line of text loses the blanks, line end and byte order mark that an editor adds. Anything
/// else is kept byte for byte. The error says what is wrong with the value.
pub fn read_secret_value(bytes: &[u8]) -> Result<SecretValue, &'static str> {
    if bytes.len() > SecretValue::MAX_BYTES {
        return Err("it is larger than 1 MiB");
    }
    let is_utf16 = matches!(bytes, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
    let text = encoding::decode(bytes).ok().filter(|_| is_utf16 || !bytes.contains(&0));
    let line = text.as_deref().map(str::trim).filter(|text| !text.contains('\n'));
    match line.map_or(bytes, str::as_bytes) {
        [] => Err("it is empty"),
        bytes => Ok(SecretValue::new(bytes)),
    }
}
