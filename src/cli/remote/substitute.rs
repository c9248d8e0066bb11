//! The `${VARIABLE}` substitution that faas-cli applies to a stack file before it parses it.

use crate::openfaas::name::quoted;

const MAX_NESTING: usize = 16;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: cannot substitute {found}: write ${{NAME}} or ${{NAME:-default}}")]
pub struct SubstitutionError {
    line: usize,
    found: String,
}

type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// `$$` stands for `$`, and `$NAME` without braces is left alone.
pub fn substitute(text: &str, lookup: Lookup<'_>) -> Result<String, SubstitutionError> {
    let mut rest = text;
    expand(&mut rest, lookup, 0).ok_or_else(|| SubstitutionError {
        line: text[..text.len() - rest.len()].matches('\n').count() + 1,
        found: quoted(rest.split_inclusive(['}', '\n']).next().unwrap_or_default().trim_end()),
    })
}

/// Reads to the end, or within a default to its `}`. After a failure, `rest` starts at the fault.
fn expand(rest: &mut &str, lookup: Lookup<'_>, depth: usize) -> Option<String> {
    let mut expanded = String::new();
    while let Some(letter) = rest.chars().next() {
        if letter == '}' && depth > 0 {
            break;
        } else if let Some(mut inner) = rest.strip_prefix("${") {
            expanded += &variable(&mut inner, lookup, depth)?;
            *rest = inner;
        } else {
            expanded.push(letter);
            *rest = rest.strip_prefix("$$").unwrap_or(&rest[letter.len_utf8()..]);
        }
    }
    Some(expanded)
}

fn variable(rest: &mut &str, lookup: Lookup<'_>, depth: usize) -> Option<String> {
    let end = rest.find(|letter: char| !letter.is_alphanumeric() && letter != '_')?;
    let (name, mut after) = rest.split_at(end);
    if name.is_empty() || depth == MAX_NESTING {
        return None;
    }
    let mut default = String::new();
    if let Some(inner) = [":-", ":=", "="].iter().find_map(|sign| after.strip_prefix(sign)) {
        after = inner;
        default = expand(&mut after, lookup, depth + 1)?;
    }
    *rest = after.strip_prefix('}')?;
    Some(lookup(name).filter(|value| !value.is_empty()).unwrap_or(default))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(text: &str) -> Result<String, SubstitutionError> {
        substitute(text, &|name| match name {
            "TAG" => Some("1.10".into()),
            "EMPTY" => Some(String::new()),
            _ => None,
        })
    }

    #[test]
    fn substitutes_variables_and_defaults() {
        for (text, expected) in [
            ("a:${TAG}é", "a:1.10é"),
            ("${UNSET}", ""),
            ("${TAG:-x} ${EMPTY:-x} ${UNSET:=x} ${UNSET=x} ${UNSET:-}", "1.10 x x x "),
            ("${UNSET:-v${TAG}}", "v1.10"),
            ("{a: $TAG} $${TAG} $", "{a: $TAG} ${TAG} $"),
        ] {
            assert_eq!(run(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn names_the_line_of_what_it_cannot_substitute() {
        for text in ["${TAG^^}", "${}", "${TAG", "${TAG:-x", &"${A:-".repeat(10_000)] {
            assert_eq!(run(&format!("a\nb: {text}")).unwrap_err().line, 2, "{text}");
        }
    }
}
