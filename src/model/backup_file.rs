//! A backup as it is kept: one JSON document, with a version and a checksum.
//!
//! The checksum is of the document's content and not of its bytes, so a backup still opens after
//! a tool has changed its spacing, its line ends or the order of its keys.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{Context, SHA256};
use data_encoding::HEXLOWER;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::Backup;

const FORMAT: &str = "faas-federated-backup";
const VERSION: u64 = 1;

/// Why a text is not a usable backup. No variant quotes the text, which holds environments.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BackupError {
    #[error("the backup is cut short, after line {0}")]
    CutShort(usize),
    #[error("this is no backup: the JSON is malformed at line {0}")]
    Syntax(usize),
    #[error("this is no backup that `faas-federated export` has written")]
    Foreign,
    #[error(
        "the backup is of version {0}, and this release reads version {VERSION}; restore it with a \
         later release"
    )]
    Later(u64),
    #[error("the backup was edited or damaged: its checksum does not match its content")]
    Edited,
    #[error("the backup is malformed at `{0}`")]
    Malformed(String),
}

#[derive(Serialize)]
struct Document<'a> {
    format: &'static str,
    version: u64,
    checksum: String,
    #[serde(flatten)]
    backup: &'a Backup,
}

/// SHA-256 over one line of compact JSON with sorted keys for the document's head, and one for each
/// function. Only one function at a time is held as a tree.
struct Checksum(Context);

impl Checksum {
    /// `head` is the document without its `functions`. Its `checksum` is left out here.
    fn begin(mut head: Map<String, Value>) -> Self {
        head.remove("checksum");
        let mut checksum = Self(Context::new(&SHA256));
        checksum.add(&Value::Object(head));
        checksum
    }

    fn add(&mut self, part: &Value) {
        self.0.update(format!("{part}\n").as_bytes());
    }

    fn finish(self) -> String {
        HEXLOWER.encode(self.0.finish().as_ref())
    }
}

impl Backup {
    /// The text of the file, indented for people to read.
    pub fn write(mut self) -> serde_json::Result<String> {
        let functions = std::mem::take(&mut self.functions);
        let mut head: Map<String, Value> =
            serde_json::from_value(serde_json::to_value(self.document(String::new()))?)?;
        head.remove("functions");
        let mut checksum = Checksum::begin(head);
        for function in &functions {
            checksum.add(&serde_json::to_value(function)?);
        }
        self.functions = functions;
        Ok(serde_json::to_string_pretty(&self.document(checksum.finish()))? + "\n")
    }

    pub fn read(text: &str) -> Result<Self, BackupError> {
        let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
        let functions = fields.remove("functions");
        let mut head = Map::new();
        for (key, value) in fields {
            head.insert(key, serde_json::from_str(value.get())?);
        }
        check_version(&head)?;
        let stated = head.get("checksum").cloned();
        let functions: Vec<&RawValue> = functions
            .and_then(|list| serde_json::from_str(list.get()).ok())
            .ok_or(BackupError::Edited)?;

        let mut checksum = Checksum::begin(head.clone());
        let mut saved = Vec::with_capacity(functions.len());
        for (index, function) in functions.into_iter().enumerate() {
            let function: Value = serde_json::from_str(function.get())?;
            checksum.add(&function);
            saved.push(typed(function, || format!("functions[{index}]")));
        }
        if stated != Some(checksum.finish().into()) {
            return Err(BackupError::Edited);
        }
        head.insert("functions".to_owned(), Value::Array(Vec::new()));
        let backup: Self = typed(head.into(), || "its head".to_owned())?;
        Ok(Self { functions: saved.into_iter().collect::<Result<_, _>>()?, ..backup })
    }

    fn document(&self, checksum: String) -> Document<'_> {
        Document { format: FORMAT, version: VERSION, checksum, backup: self }
    }
}

fn check_version(head: &Map<String, Value>) -> Result<(), BackupError> {
    let is_ours = head.get("format").is_some_and(|format| format == FORMAT);
    match head.get("version").and_then(Value::as_u64) {
        Some(VERSION) if is_ours => Ok(()),
        Some(version) if is_ours && version > VERSION => Err(BackupError::Later(version)),
        _ => Err(BackupError::Foreign),
    }
}

/// `place` names the part for an error. The parser's own message may quote a value.
fn typed<T: DeserializeOwned>(part: Value, place: impl Fn() -> String) -> Result<T, BackupError> {
    serde_json::from_value(part).map_err(|_| BackupError::Malformed(place()))
}

impl From<serde_json::Error> for BackupError {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() {
            Self::CutShort(error.line())
        } else if error.is_data() {
            Self::Foreign
        } else {
            Self::Syntax(error.line())
        }
    }
}
