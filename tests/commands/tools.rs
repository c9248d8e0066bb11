//! `check`, `keygen`, `hash-password`, `schema`, `completions` and `--help`.

use std::fs::{self, File};
use std::process::Command;

use tempfile::TempDir;

use super::{Ran, run};
use crate::support::{Backend, Federator, basic, binary, function};

const BACKENDS: &str = "backends: {east: {url: 'http://east.example'}}\n";

async fn tool(words: &str) -> Ran {
    run(binary().args(words.split(' '))).await
}

/// In a directory where the file `given` holds `content`, which is also its standard input.
async fn given(content: &str, words: &str) -> Ran {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("given");
    fs::write(&path, content).unwrap();
    let input = File::open(path).unwrap();
    run(binary().args(words.split(' ')).current_dir(&directory).stdin(input)).await
}

fn in_repository(path: &str) -> String {
    fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[tokio::test]
async fn check_passes_a_file_with_warnings_and_fails_one_with_errors() {
    let open = given(&format!("auth: none\n{BACKENDS}"), "check given").await.exits(0);
    assert!(open.stderr.starts_with("warning: given:1: `auth: none`"), "{open:?}");
    open.shows(&["given is valid", "backends 1", "routes 0"]);

    let misspelt = given(&format!("auth: none\n{BACKENDS}default: eats\n"), "check given").await;
    assert_eq!(misspelt.fails(&["given:3:", "`eats`", "did you mean `east`"]).stdout, "");
    let without_its_key = format!("auth: none\nkey_file: absent\n{BACKENDS}");
    given(&without_its_key, "check given").await.fails(&["given:2:", "absent", "no such file"]);
    given("", "check absent").await.fails(&["absent", "no such file"]);
    given("", "check .").await.fails(&["not a regular file"]);
}

#[tokio::test]
async fn check_contacts_no_backend_and_prints_the_hash_that_status_shows() {
    let east = Backend::gateway("east");
    let launch = Federator::with(&[&east], "");
    let checked = run(launch.command().args(["check", "routes.yaml"])).await.exits(0);
    assert_eq!((checked.stderr.as_str(), east.reads("/")), ("", 0));
    let status = launch.start().await.report("status").await;
    checked.shows(&[status["config"]["hash"].as_str().unwrap()]);
}

#[tokio::test]
async fn keygen_prints_a_new_key_that_seals() {
    let (key, other) = (tool("keygen").await.exits(0).stdout, tool("keygen").await.stdout);
    assert!(key != other && key.trim().len() == 64, "{key}{other}");
    let east = Backend::gateway("east");
    let federator = Federator::with(&[&east], "key_file: key").file("key", key).start().await;
    federator.deploy(function("echo")).await.expect(202);
    assert!(east.function("echo").unwrap().stamp()[crate::support::STAMP].starts_with("1.s."));
}

#[tokio::test]
async fn a_hashed_password_logs_in() {
    let hash = given("correct horse\r\n", "hash-password").await.exits(0).stdout;
    assert_ne!(hash, given("correct horse\r\n", "hash-password").await.stdout, "it is not salted");
    let east = Backend::gateway("east");
    let users =
        format!("auth: {{users: {{ann: {{role: viewer, password_hash: '{}'}}}}}}", hash.trim());
    let federator = Federator::start(&[&east], &users).await;
    for (password, status) in [("correct horse", 200), ("correct", 401)] {
        federator.authorized(&basic("ann", password)).get("/system/functions").await.expect(status);
    }
    given("\n", "hash-password").await.fails(&["empty"]);
    given("one\ntwo\n", "hash-password").await.fails(&["more than one line"]);
}

#[tokio::test]
async fn schema_prints_the_published_file() {
    let printed = tool("schema").await.exits(0).stdout;
    let is_current = printed == in_repository("config/federation.schema.json");
    assert!(is_current, "run `faas-federated schema > config/federation.schema.json`");
}

#[tokio::test]
async fn the_charts_definition_is_that_of_a_route() {
    let path = "config/helm/faas-federated/files/federationroute.json";
    let is_current = tool("schema --crd").await.exits(0).stdout == in_repository(path);
    assert!(is_current, "run `faas-federated schema --crd > {path}`");
}

#[tokio::test]
async fn completions_complete() {
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        tool(&format!("completions {shell}")).await.exits(0).shows(&["admin-listen"]);
    }
    tool("completions cmd").await.exits(2);

    let script = tool("completions bash").await.exits(0).stdout;
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("script"), script).unwrap();
    let press_tab = r#"
        . ./script; COMP_WORDS=(faas-federated prune --dr); COMP_CWORD=2
        [[ $(complete -p faas-federated) =~ -F\ ([^ ]+) ]]
        "${BASH_REMATCH[1]}" faas-federated --dr prune; echo "${COMPREPLY[@]}""#;
    let offered = run(Command::new("bash").args(["-c", press_tab]).current_dir(&directory)).await;
    assert_eq!(offered.exits(0).stdout, "--dry-run\n");
}

#[tokio::test]
async fn the_manual_has_every_command_and_flag() {
    let manual = in_repository("docs/reference/commands.md");
    let help = tool("--help").await.exits(0).stdout;
    let listing = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = listing.map_while(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"serve"), "{help}");
    for command in commands.into_iter().filter(|command| *command != "help") {
        assert!(manual.contains(&format!("`{command}")), "{command} is not in the manual");
        let help = tool(&format!("{command} --help")).await.exits(0).stdout;
        let words = help.split(|letter: char| !letter.is_ascii_lowercase() && letter != '-');
        for flag in words.filter(|word| word.starts_with("--")) {
            assert!(manual.contains(&format!("`{flag}")), "{command} {flag} is not in the manual");
        }
    }
}

#[tokio::test]
async fn bad_usage_exits_2() {
    for words in ["serv", "check", "serve --listen 8080", "serve --tls-cert a", "prune --keep 0"] {
        assert!(tool(words).await.exits(2).stderr.starts_with("error: "), "{words}");
    }
    tool("serve").await.fails(&["--config", "demo"]);
}
