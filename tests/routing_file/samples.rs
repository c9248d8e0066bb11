//! Every routing file that the project ships or shows loads.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::routing_file::check;
use crate::support::{Authority, KEY, binary};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// What a fragment in the docs may take for granted.
const GIVEN: [(&str, &str); 3] = [
    ("auth", "{users: {admin: {role: admin, password_file: admin-password}}}"),
    ("key_file", "federation-key"),
    ("backends", "{east: {url: 'http://east'}, west: {url: 'http://west'}}"),
];

/// One of these at the top level marks a routing file, or a part of one.
const TOP_KEYS: [&str; 8] =
    ["teams", "auth", "backends", "key_file", "routes", "releases", "domains", "sync"];

static HASH: LazyLock<String> = LazyLock::new(|| {
    let (input, mut typed) = std::io::pipe().unwrap();
    typed.write_all(KEY.as_bytes()).unwrap();
    drop(typed);
    let output = binary().arg("hash-password").stdin(input).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
});

fn files_under(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_under(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.exists().then_some(path)),
    }
}

/// The path and text of each file with this extension.
fn texts(places: &[&str], extension: &str) -> Vec<(PathBuf, String)> {
    let paths = places.iter().flat_map(|place| files_under(Path::new(ROOT).join(place)));
    let paths = paths.filter(|path| path.extension().is_some_and(|found| found == extension));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// A sample inside a numbered step is indented.
fn dedented(block: &str) -> String {
    let indent = &block[..block.len() - block.trim_start_matches(' ').len()];
    block.lines().map(|line| line.strip_prefix(indent).unwrap_or(line).to_owned() + "\n").collect()
}

fn has_key(text: &str, key: &str) -> bool {
    text.lines().any(|line| line.starts_with(&format!("{key}:")))
}

/// Checks it beside the files that it names.
fn load(text: &str) -> Result<(), String> {
    let directory = TempDir::new().unwrap();
    let identity = Authority::generate().issue();
    let words: Vec<_> = text.split([' ', ',', '{', '}', '\n']).collect();
    for pair in words.windows(2).filter(|pair| !pair[1].is_empty() && !pair[1].contains('/')) {
        let content = match pair[0] {
            "ca_file:" | "cert_file:" => identity.certificate.as_str(),
            "key_file:" if pair[1].contains('.') => identity.key.as_str(),
            "key_file:" | "password_file:" | "token_file:" | "id_token_file:" => KEY,
            "file:" if pair[1].ends_with(".yaml") => "routes: []",
            _ => continue,
        };
        fs::write(directory.path().join(pair[1]), content).unwrap();
    }
    fs::write(directory.path().join("sample.yaml"), text).unwrap();
    check(directory.path(), "sample.yaml")
}

#[test]
fn the_sample_files_load() {
    let mut files = texts(&["config", "examples", "src"], "yaml");
    files.retain(|(_, text)| has_key(text, "backends"));
    assert!(files.len() >= 4, "{files:?}");
    for (path, text) in files {
        assert_eq!(load(&text), Ok(()), "{}", path.display());
    }
}

#[test]
fn the_files_and_fragments_in_the_docs_load() {
    let mut count = 0;
    for (path, page) in texts(&["README.md", "docs", "examples"], "md") {
        let blocks = page.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
        for block in blocks.map(dedented) {
            let block = block.as_str();
            if !TOP_KEYS.iter().any(|key| has_key(block, key)) {
                continue;
            }
            // The docs cut a hash short.
            let parts = block.split('"');
            let parts = parts.map(|part| if part.starts_with("$argon2") { &HASH } else { part });
            let mut text = parts.collect::<Vec<_>>().join("\"");
            for (key, value) in GIVEN.iter().filter(|(key, _)| !has_key(block, key)) {
                text += &format!("{key}: {value}\n");
            }
            assert_eq!(load(&text), Ok(()), "{}:\n{text}", path.display());
            count += 1;
        }
    }
    assert!(count >= 30, "only {count} samples were found");
}

#[test]
fn every_link_in_the_docs_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| -> String {
        let kept = heading
            .trim()
            .chars()
            .filter(|letter| letter.is_alphanumeric() || " -_".contains(*letter));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for (path, page) in texts(&["README.md", "CHANGELOG.md", "docs", "examples"], "md") {
        let links = page.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists(), "{} links to {link}", path.display());
            if !heading.is_empty() {
                let text = fs::read_to_string(target).unwrap();
                let headings = text.lines().filter(|line| line.starts_with('#'));
                let mut anchors = headings.map(|line| anchor(line.trim_start_matches('#')));
                assert!(
                    anchors.any(|found| found == heading),
                    "{} links to {link}",
                    path.display()
                );
            }
        }
    }
}
