//! A file that cannot be used gets one line with its cause, the same from `check` and `serve`.

use crate::routing_file::check;
use crate::support::{Backend, Federator};

const CONFIG_MAP: &str = "apiVersion: v1
kind: ConfigMap
metadata: {name: routing}
data:
  routing.yaml: |
    auth: none
";

const MISTAKES: [(&str, &[u8], &str); 8] = [
    ("tab", b"auth: none\nbackends:\n\teast: {}\n", "routes.yaml:3: a tab is used to indent"),
    ("ConfigMap", CONFIG_MAP.as_bytes(), "routes.yaml:1: this is a Kubernetes ConfigMap manifest"),
    (
        "host and port only",
        b"auth: none\nbackends:\n  east: {url: 'east.example:8080'}\n",
        "`east` has no scheme",
    ),
    ("host only", b"auth: none\nbackends:\n  east: {url: east.example}\n", "`east` has no scheme"),
    ("Latin-1", b"auth: none\n# Troms\xF8\n", "routes.yaml:2: the text is not UTF-8"),
    (
        "UTF-16 without a mark",
        b"a\0u\0t\0h\0:\0\n\0",
        "nor UTF-16 with a byte order mark; save it as UTF-8",
    ),
    ("stack file", b"provider: {name: openfaas}\nfunctions: {}\n", "this is a faas-cli stack file"),
    ("only a byte order mark", b"\xEF\xBB\xBF\r\n", "the file is empty"),
];

#[tokio::test]
async fn a_running_federator_and_check_name_the_cause() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], "").await;
    for (case, content, cause) in MISTAKES {
        println!("case: {case}");
        federator.edit(&format!("# before: {cause}")).await;
        federator.spoil(content).await;
        let error = check(federator.routing().directory(), "routes.yaml").unwrap_err();
        assert!(error.contains(cause) && error.lines().count() == 1, "{cause}: {error}");
        federator.await_log(&["rejected", error.trim().trim_start_matches("error: ")]).await;
        federator.get("/system/functions").await.expect(200);
    }
}

#[tokio::test]
async fn serve_does_not_start() {
    let east = Backend::gateway("east");
    let launch = || Federator::with(&[&east], "key_file: federation-key");
    let named = [
        ("blank password", "admin-password", &b" \r\n"[..], "it is empty"),
        ("Latin-1 password", "east-password", b"caf\xE9\n", "not UTF-8"),
        (
            "short key",
            "federation-key",
            b"# ours\nshort\n",
            "its line 2 has fewer than 32 characters",
        ),
        ("only a comment", "federation-key", b"# to do\n", "it holds no key"),
    ];
    let routing = MISTAKES.map(|(case, content, cause)| (case, "routes.yaml", content, cause));
    for (case, file, content, cause) in named.into_iter().chain(routing) {
        println!("case: {case}");
        let launch = launch().file(file, content);
        let mut process = launch.spawn();
        assert_eq!(process.exit_code().await, Some(1), "{cause}");
        let error = process.stderr();
        let is_named = error.contains(file) && error.contains(cause);
        assert!(is_named && error.lines().count() == 1, "{cause}: {error}");
    }
}
