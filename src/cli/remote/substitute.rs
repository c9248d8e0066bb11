//! The `${VARIABLE}` substitution that faas-cli applies to a stack file before it parses it.

use wildmatch::WildMatch;

use crate::openfaas::name::quoted;

const MAX_NESTING: usize = 16;
/// What may follow a variable's name. The first that fits is taken, so `:-` must come before `:`.
const SIGNS: [&str; 19] = [
    ":-", ":=", ":?", ":+", ":", "=", ",,", ",", "^^", "^", "##", "#", "%%", "%", "//", "/#", "/%",
    "/", "",
];

/// A `${…}` in a stack file that [`substitute`] cannot read.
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
    let is_length = rest.starts_with('#');
    let text = &rest[usize::from(is_length)..];
    let end = text.find(|letter: char| !letter.is_alphanumeric() && letter != '_')?;
    let (name, after) = text.split_at(end);
    if name.is_empty() || depth == MAX_NESTING {
        return None;
    }
    let sign = SIGNS.into_iter().find(|sign| after.starts_with(sign))?;
    let mut after = &after[sign.len()..];
    let argument = expand(&mut after, lookup, depth + 1)?;
    *rest = after.strip_prefix('}')?;
    let value = lookup(name).unwrap_or_default();
    if is_length {
        (sign.is_empty() && argument.is_empty()).then(|| value.len().to_string())
    } else {
        apply(sign, &value, &argument)
    }
}

/// Applies a sign, such as `:-`, to a variable's value. Where the result differs from a shell's,
/// it follows faas-cli.
fn apply(sign: &str, value: &str, argument: &str) -> Option<String> {
    let (first, others) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
    let (old, new) = replacement(argument);
    let cuts = || (0..=value.len()).filter(|at| value.is_char_boundary(*at));
    let pattern = WildMatch::new(argument);
    let mut after_start =
        cuts().skip(1).filter(|at| pattern.matches(&value[..*at])).map(|at| &value[at..]);
    let mut before_end = cuts()
        .filter(|at| *at < value.len() && pattern.matches(&value[*at..]))
        .map(|at| &value[..at]);
    Some(match sign {
        "" | "," | ",," | "^" | "^^" if !argument.is_empty() => return None,
        "" => value.to_owned(),
        "," => first.to_lowercase() + others,
        ",," => value.to_lowercase(),
        "^" => first.to_uppercase() + others,
        "^^" => value.to_uppercase(),
        "#" => after_start.next().unwrap_or(value).to_owned(),
        "##" => after_start.last().unwrap_or(value).to_owned(),
        "%" => before_end.next_back().unwrap_or(value).to_owned(),
        "%%" => before_end.next().unwrap_or(value).to_owned(),
        "/" => value.replacen(&old, &new, 1),
        "//" => value.replace(&old, &new),
        "/#" => value.strip_prefix(&old).map_or(value.to_owned(), |end| new + end),
        "/%" => value.strip_suffix(&old).map_or(value.to_owned(), |start| format!("{start}{new}")),
        ":" => substring(value, argument).unwrap_or(value.to_owned()),
        _ => if value.is_empty() { argument } else { value }.to_owned(),
    })
}

/// `OLD/NEW`, where `\/` is a slash.
fn replacement(argument: &str) -> (String, String) {
    let is_separator = |at: &usize| !argument[..*at].ends_with('\\');
    let at = argument.match_indices('/').map(|(at, _)| at).find(is_separator);
    let (old, new) = at.map_or((argument, ""), |at| (&argument[..at], &argument[at + 1..]));
    (old.replace("\\/", "/"), new.replace("\\/", "/"))
}

/// `OFFSET` or `OFFSET:LENGTH`, in bytes.
fn substring(value: &str, argument: &str) -> Option<String> {
    let (offset, length) = match argument.split_once(':') {
        Some((offset, length)) => (offset.parse().ok()?, length.parse().ok()?),
        None => (argument.parse().ok()?, usize::MAX),
    };
    Some(String::from_utf8_lossy(&Vec::from_iter(value.bytes().skip(offset).take(length))).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(text: &str) -> Result<String, SubstitutionError> {
        substitute(text, &|name| match name {
            "TAG" => Some("1.10".into()),
            "EMPTY" => Some(String::new()),
            "REF" => Some("refs/Heads/a.b".into()),
            _ => None,
        })
    }

    #[test]
    fn substitutes_variables_and_defaults() {
        for (case, text, expected) in [
            ("a variable", "a:${TAG}é", "a:1.10é"),
            ("an unset variable", "${UNSET}", ""),
            (
                "substrings and length",
                "${REF:0:4} ${REF:11} ${REF:99} ${REF:x} ${#REF}",
                "refs a.b  refs/Heads/a.b 14",
            ),
            (
                "changes of case",
                "${REF,,} ${REF^^} ${REF^}",
                "refs/heads/a.b REFS/HEADS/A.B Refs/Heads/a.b",
            ),
            (
                "cutting off a start or an end",
                "${REF#*/} ${REF##*/} ${REF%/*} ${REF%%/*}",
                "Heads/a.b a.b refs/Heads refs",
            ),
            (
                "replacements",
                r"${REF//\//-} ${REF/s/S} ${TAG/#1/2} ${TAG/%0/1}",
                "refs-Heads-a.b refS/Heads/a.b 2.10 1.11",
            ),
            ("signs that faas-cli takes as defaults", "${UNSET:?x} ${TAG:+x}", "x 1.10"),
            ("defaults", "${TAG:-x} ${EMPTY:-x} ${UNSET:=x} ${UNSET=x} ${UNSET:-}", "1.10 x x x "),
            ("a variable in a default", "${UNSET:-v${TAG}}", "v1.10"),
            ("dollars that start no variable", "{a: $TAG} $${TAG} $", "{a: $TAG} ${TAG} $"),
        ] {
            assert_eq!(run(text).unwrap(), expected, "{case}");
        }
    }

    #[test]
    fn names_the_line_of_what_it_cannot_substitute() {
        for (case, text) in [
            ("an unknown sign", "${TAG!}"),
            ("no name", "${}"),
            ("an unclosed name", "${TAG"),
            ("an unclosed default", "${TAG:-x"),
            ("endless nesting", &"${A:-".repeat(10_000)),
        ] {
            assert_eq!(run(&format!("a\nb: {text}")).unwrap_err().line, 2, "{case}");
        }
    }
}
