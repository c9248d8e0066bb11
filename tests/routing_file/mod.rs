//! Routing, password and key files as people save them, and the project's own samples.
//!
//! | File | Tests |
//! |---|---|
//! | `spellings` | Routing files that are saved or spelled differently, and mean the same |
//! | `named_files` | The same for the files of passwords and keys |
//! | `mistakes` | Files that are refused, and the cause that is given |
//! | `key_file` | The default key file |
//! | `samples` | The routing files in the docs and the examples |

mod key_file;
mod mistakes;
mod named_files;
mod samples;
mod spellings;

use std::path::Path;

/// The same text as editors and shells save it, each with a name for a failure's message.
fn savings(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let windows = text.replace('\n', "\r\n");
    let marked = format!("\u{FEFF}{windows}");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    };
    vec![
        ("a byte order mark", format!("\u{FEFF}{text}").into()),
        ("CRLF", windows.into()),
        ("UTF-16 LE", utf16(&marked, u16::to_le_bytes)),
        ("UTF-16 BE", utf16(&marked, u16::to_be_bytes)),
        ("no last newline", text.trim_end().into()),
        ("blank lines around", format!("\n{text}\n\n").into()),
        ("trailing blanks", text.replace('\n', " \t \n").into()),
    ]
}

/// Runs `check` in `directory`. An error is its standard error.
fn check(directory: &Path, file: &str) -> Result<(), String> {
    let output =
        crate::support::binary().current_dir(directory).args(["check", file]).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{}: {stderr}", output.status);
    if output.status.success() { Ok(()) } else { Err(stderr) }
}
