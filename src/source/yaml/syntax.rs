//! Words syntax errors. The parser's own messages can quote the source, and so a secret.

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{Error, ExternalMessageSource};

use super::limits::{MAX_ALIASED_VALUES, MAX_DEPTH, MAX_DOCUMENTS, MAX_VALUES};
use crate::source::error::Diagnostic;

const TAB: &str = "a tab is used to indent; YAML takes only spaces";
const NO_ANCHOR: &str = "`*` starts an alias here, but no anchor has that name; \
                         a pattern that starts with `*` needs quotes";

/// What copying from a web page or a chat leaves behind. To YAML an odd space is a letter, so it
/// could even change the meaning without an error.
pub fn refuse_paste_damage(source: &str) -> Result<(), Diagnostic> {
    let is_odd =
        |letter: char| letter == '\u{200B}' || letter.is_whitespace() && !letter.is_ascii();
    for (line, text) in (1..).zip(source.lines()) {
        if text.starts_with("```") {
            return Err(Diagnostic::at(line, "this is a Markdown code fence; remove it"));
        }
        let unquoted = text.split(['#', '"', '\'']).next().unwrap_or_default();
        if let Some(space) = unquoted.chars().find(|letter| is_odd(*letter)) {
            let code = u32::from(space);
            let cause = format!("a no-break or invisible space (U+{code:04X}); type a plain one");
            return Err(Diagnostic::at(line, cause));
        }
    }
    Ok(())
}

pub fn explain(error: &Error, source: &str) -> Diagnostic {
    let line = error.location().map(|location| location.line()).filter(|line| *line > 0);
    let tabbed = || line.and_then(|line| tab_indented(source, line));
    let too_deep = || format!("values are nested more than {MAX_DEPTH} deep");
    let cause = match error.original_error() {
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep(),
        Error::Budget { breach: BudgetBreach::Documents { .. }, .. } => {
            format!("the file has more than {MAX_DOCUMENTS} documents")
        }
        Error::Budget { .. } => format!(
            "the file is too large once its aliases are expanded \
             (at most {MAX_VALUES} values and 16 MiB)"
        ),
        Error::AliasReplayLimitExceeded { .. } | Error::AliasReplayStackDepthExceeded { .. } => {
            format!("aliases expand to more than {MAX_ALIASED_VALUES} values")
        }
        Error::UnknownAnchor { .. } => NO_ANCHOR.into(),
        Error::RecursiveReferencesRequireWeakTypes { .. } => "an alias contains itself".into(),
        Error::MergeValueNotMapOrSeqOfMaps { .. } => "`<<` takes a map or a list of maps".into(),
        Error::UnsupportedTag { .. } => {
            "`!` tags are not supported; a value that starts with `!` needs quotes".into()
        }
        Error::ExternalMessage { source: origin, .. } => match &**origin {
            ExternalMessageSource::Parser(error) => match error.kind() {
                ErrorKind::RecursionLimitExceeded => too_deep(),
                ErrorKind::UnknownAnchor | ErrorKind::MissingAnchorOrAliasName => NO_ANCHOR.into(),
                ErrorKind::TabInPlainScalar => {
                    return Diagnostic { line: tabbed().or(line), cause: TAB.into() };
                }
                _ if line.is_some() && tabbed() == line => TAB.into(),
                _ => format!("not valid YAML: {}", error.info()),
            },
            _ => "not valid YAML".into(),
        },
        _ => "not valid YAML".into(),
    };
    Diagnostic { line, cause }
}

/// The first line from `start` on that is indented by a tab, which JSON alone allows.
fn tab_indented(source: &str, start: u64) -> Option<u64> {
    let is_json = source.trim_start().starts_with('{');
    let mut lines = (1..).zip(source.lines()).filter(|(line, _)| !is_json && *line >= start);
    lines.find(|(_, text)| text.trim_start_matches(' ').starts_with('\t')).map(|(line, _)| line)
}
