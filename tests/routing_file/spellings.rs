//! However a routing file is saved or spelled, a running federator does the same with it.

use serde_json::{Value, json};

use crate::routing_file::savings;
use crate::support::{Federator, Save, east_and_west, function};

const CLEAN: &str = r#"auth:
  users:
    admin: {password_file: admin-password, role: admin}
backends:
  east:
    url: $east.url
    auth: {password_file: east-password}
    labels: {country: "no", tier: "1.10", city: Tromsø}
  west:
    url: $west.url
    auth: {password_file: west-password}
    labels: {country: "no", tier: "1.1"}
routes:
  - name: nordic
    match:
      annotations: {country: "no", tier: "1.10"}
    backends: [west, east]
"#;

/// What the file decides: each backend's labels, and where two functions would go.
async fn meaning(federator: &Federator) -> Value {
    let mut placements = Vec::new();
    for tier in ["1.10", "1.1"] {
        let spec = function("f").annotation("country", "no").annotation("tier", tier);
        let explained = federator.post("/system/federation/explain").json(spec).await;
        placements.push(explained.expect(200).json()["calls"][0]["backends"].take());
    }
    let status = federator.report("status").await;
    let backends = status["backends"].as_array().unwrap().iter();
    let labels: Vec<_> = backends.map(|backend| &backend["labels"]).collect();
    json!({"labels": labels, "placements": placements})
}

/// `vary` gets the clean file, and returns the ones to try.
async fn all_mean_the_same(vary: impl FnOnce(&str) -> Vec<(&'static str, Vec<u8>)>) {
    let expected = json!({
        "labels": [
            {"country": "no", "tier": "1.10", "city": "Tromsø"},
            {"country": "no", "tier": "1.1"},
        ],
        "placements": [["west", "east"], ["east"]],
    });
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], CLEAN).await;
    assert_eq!(meaning(&federator).await, expected);

    let files = vary(&federator.routing().render(CLEAN));
    for (number, (name, content)) in files.into_iter().enumerate() {
        // Nothing of the previous file is left to pass for this one.
        federator.edit("default: west").await;
        federator.reload_after(|routing| routing.save(Save::Rename, content)).await;
        assert_eq!(meaning(&federator).await, expected, "{name}");
        federator.deploy(function(&format!("f{number}"))).await.expect(202);
        assert_eq!(federator.call(&format!("f{number}")).await.expect(200).backend(), "east");
    }
}

#[tokio::test]
async fn encodings_and_line_ends() {
    all_mean_the_same(savings).await;
}

#[tokio::test]
async fn ways_to_write_yaml() {
    all_mean_the_same(|clean| {
        let each_line = |change: fn(&str) -> String| clean.lines().map(change).collect::<String>();
        let slash =
            |line: &str| format!("{line}{}\n", if line.contains("url:") { "/" } else { "" });
        let anchored = clean.replace(r#"{country: "no","#, "{<<: *norway,");
        let empty = "version:\nkey_file:\ndefault:\nreleases:\ndomains: ~\n";
        let as_data: Value = serde_saphyr::from_str(clean).unwrap();
        let texts = [
            ("comments", each_line(|line| format!("# above: it\n{line}  # beside\n"))),
            ("document markers", format!("%YAML 1.2\n---\n{clean}...\n")),
            ("a marker at each end", format!("---\n{clean}---\n")),
            ("anchors", format!("x-norway: &norway {{country: no}}\n{anchored}")),
            ("empty keys", clean.replace("  west:\n", "  west:\n    tls:\n") + empty),
            ("unquoted `no` and `1.10`", clean.replace('"', "")),
            ("a trailing slash", each_line(slash)),
            ("all indented", each_line(|line| format!("    {line}\n"))),
            ("JSON", format!("{as_data:#}").replace("  ", "\t")),
        ];
        texts.into_iter().map(|(name, text)| (name, text.into_bytes())).collect()
    })
    .await;
}
