//! What reaches a terminal or a pipe.

use serde_json::json;

use super::{answering, command, on_terminal, run, status_with};

#[tokio::test]
async fn colour_is_for_a_terminal_that_wants_it() {
    let server = answering(200, &status_with("down", "refused").to_string());
    let mut status = command(&server.url(), "status");
    assert!(!run(&mut status).await.exits(3).stdout.contains('\x1b'));
    assert!(on_terminal(&status, "").await.exits(3).stdout.contains('\x1b'));
    assert!(!on_terminal(status.env("NO_COLOR", "1"), "").await.exits(3).stdout.contains('\x1b'));
}

#[tokio::test]
async fn a_servers_text_cannot_steer_the_terminal() {
    let text = "one\x1b[2J\r\ntwo\u{9b}\x07";
    let is_tame = |output: &str| !output.replace('\n', "").contains(char::is_control);
    let server = answering(200, &status_with("degraded", text).to_string());
    let table = run(&mut command(&server.url(), "status")).await.exits(3);
    assert!(is_tame(&table.shows(&["east is degraded", "one", "two"]).stdout));

    let report = run(&mut command(&server.url(), "status --json")).await.exits(3);
    assert!(is_tame(&report.stdout));
    assert_eq!(report.json()["backends"][0]["reason"], text);

    // An inner backend's name is free text.
    let mut nested = status_with("healthy", "");
    nested["backends"][0]["inner"] = json!({"backends": [{"name": text, "health": text}]});
    let server = answering(200, &nested.to_string());
    let table = run(&mut command(&server.url(), "status")).await.exits(0);
    assert!(is_tame(&table.shows(&["east/one", "two", "unknown"]).stdout));

    // The error about an unknown state quotes that state.
    let mut unknown = status_with("healthy", "");
    unknown["releases"] =
        json!([{"namespace": "a", "function": "f", "share": 0, "state": text, "detail": ""}]);
    let server = answering(200, &unknown.to_string());
    let refused = run(&mut command(&server.url(), "status")).await.fails(&["no report", "two"]);
    assert!(is_tame(&refused.stderr));

    let server = answering(500, text);
    assert!(is_tame(&run(&mut command(&server.url(), "status")).await.fails(&["two"]).stderr));
}

#[tokio::test]
async fn long_drift_is_cut_short_and_narrowed_by_namespace() {
    let mut status = status_with("healthy", "");
    let finding =
        |n| json!({"namespace": "a", "function": format!("f{n}"), "kind": "old", "detail": ""});
    status["drift"] = (0..25).map(finding).collect();
    status["drift_total"] = 25.into();
    let server = answering(200, &status.to_string());
    let all = run(&mut command(&server.url(), "status")).await.exits(3);
    assert!(!all.shows(&["old", "f19.a"]).shows(&["5 more"]).has_line(&["f20.a"]));
    run(&mut command(&server.url(), "status -n b")).await.exits(0);
}

#[tokio::test]
async fn a_closed_pipe_is_no_error() {
    let server = answering(200, &status_with("healthy", "").to_string());
    for words in ["status", "status --json"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = command(&server.url(), words).stdout(writer).output().unwrap();
        assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()));
    }
}
