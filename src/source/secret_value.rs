//! Reads the value of a function's secret, as a file or standard input gives it.

use super::encoding;
use crate::config::SecretValue;

/// One line of text loses the blanks, line end and byte order mark that an editor adds. Anything
/// else is kept byte for byte. The error says what is wrong with the value.
pub fn read_secret_value(bytes: &[u8]) -> Result<SecretValue, &'static str> {
    if bytes.len() > SecretValue::MAX_BYTES {
        return Err("it is larger than 1 MiB");
    }
    let text = encoding::decode(bytes);
    let value = match text.as_deref().map(str::trim) {
        Ok(line) if !line.contains('\n') => line.as_bytes(),
        Ok(_) | Err(_) => bytes,
    };
    if value.is_empty() {
        return Err("it is empty");
    }
    Ok(SecretValue::new(value))
}
