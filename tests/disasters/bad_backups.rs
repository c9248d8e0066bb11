//! The backup as a stored format: the frozen sample, files as people save them, and bad ones.

use serde_json::{Value, json};

use crate::disasters::fixtures::*;

/// Frozen: never change it.
const SAMPLE: &str = include_str!("../fixtures/formats-v7/backup.json");

#[tokio::test]
async fn the_sample_backup_restores_and_is_exported_as_it_was() {
    let (east, west, federator) = two_regions(&with_revisions_on("east, west")).await;
    federator.routing().write("backup.json", SAMPLE);
    ask(&federator, "restore backup.json --yes").await.exits(0);
    assert_eq!(roles(&federator).await, HISTORY);
    let region = |backend: &Backend| backend.function("shop-2").unwrap().spec["envVars"].clone();
    assert_eq!([region(&east), region(&west)], [json!({"DB": "é"}), json!({"DB": "west"})]);

    let mut expected = serde_json::from_str::<Value>(SAMPLE).unwrap()["functions"].take();
    for revision in expected[0]["revisions"].as_array_mut().unwrap() {
        revision["restamps"] = 1.into();
    }
    assert_eq!(ask(&federator, "export").await.json()["functions"], expected);
}

#[tokio::test]
async fn a_backup_opens_however_it_was_saved() {
    let (_east, _west, federator) = two_regions(&with_revisions_on("east, west")).await;
    let for_windows = format!("\u{FEFF}{}", SAMPLE.replace('\n', "\r\n"));
    for (case, content) in [
        ("sorted and compact", serde_json::from_str::<Value>(SAMPLE).unwrap().to_string().into()),
        ("UTF-16", for_windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("a mark and CRLF", for_windows.clone().into_bytes()),
    ] {
        federator.routing().write("backup.json", content);
        ask(&federator, "restore backup.json --dry-run")
            .await
            .case(case)
            .shows(&["1 is to restore"]);
    }
}

#[tokio::test]
async fn a_bad_backup_is_refused_with_its_cause_before_anything_is_written() {
    let (east, west, federator) = two_regions(&with_revisions_on("east, west")).await;
    forget_requests(&[&east, &west]);
    let without = |key: &str| {
        let mut backup: Value = serde_json::from_str(SAMPLE).unwrap();
        backup.as_object_mut().unwrap().remove(key);
        backup.to_string()
    };
    for (case, content, cause) in [
        ("empty", String::new(), "cut short"),
        ("truncated", SAMPLE[..SAMPLE.find("releases").unwrap()].to_owned(), "cut short"),
        ("edited", SAMPLE.replace("example/shop:2", "example/shop:9"), "edited"),
        ("edited head", SAMPLE.replace("2026-01-02", "2026-01-03"), "edited"),
        ("no checksum", without("checksum"), "edited"),
        ("no functions", without("functions"), "edited"),
        ("later version", SAMPLE.replace("\"version\": 1", "\"version\": 2"), "version 2"),
        ("another JSON file", format!("[\"{VALUE}\"]"), "no backup"),
        ("a routing file", "backends: {}".to_owned(), "line 1"),
        ("binary", "\0\0".to_owned(), "not text"),
    ] {
        federator.routing().write("backup.json", content);
        let ran = ask(&federator, "restore backup.json --yes").await.case(case);
        assert!(!ran.fails(&["backup.json", cause]).stderr.contains(VALUE));
    }
    federator.routing().write("backup.json", SAMPLE);
    ask(&federator, "restore backup.json shop shpo --yes").await.fails(&["no function shpo"]);
    ask(&federator, "restore backup.json -n other --yes").await.fails(&["namespace other"]);
    assert_unwritten(&[&east, &west]);
}

#[tokio::test]
async fn the_route_checks_a_made_up_function_as_it_does_a_deploy() {
    let (east, west, federator) = two_regions(&with_revisions_on("east, west")).await;
    forget_requests(&[&east, &west]);
    for (pointer, value, cause) in [
        ("/name", json!("a/b"), "no name"),
        ("/revisions/0/revision", json!("a\r\nb"), "invalid"),
        ("/revisions/0/generation", json!("9007199254740991-00000000"), "future"),
        ("/revisions/0/request/image", json!(""), "image"),
        ("/revisions/0/request/envVars", json!(VALUE), "as a backup has them"),
        ("/releases/0/slot", json!("a.b"), "releases"),
    ] {
        let mut saved = serde_json::from_str::<Value>(SAMPLE).unwrap()["functions"][0].take();
        *saved.pointer_mut(pointer).unwrap() = value;
        let call = federator.post("/system/federation/restore").json(json!({"functions": [saved]}));
        assert!(!call.await.expect(400).naming(&[cause]).text().contains(VALUE));
    }
    assert_unwritten(&[&east, &west]);
}
