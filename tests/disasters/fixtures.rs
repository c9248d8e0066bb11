//! A function with a history, and a backup of it.

use serde_json::{Value, json};

pub use crate::commands::{as_user, ask, on_terminal, run};
pub use crate::convergence::fixtures::*;

/// Removals are remembered for as long as they are by default.
pub const TIMES: &str = "sync: {interval: 100ms, settle: 500ms}";
pub const VALUE: &str = "hunter2-value";

pub fn with_revisions_on(backends: &str) -> String {
    format!("routes: [{{backends: [{backends}], revisions: true}}]\n{TIMES}")
}

pub fn shop(tag: &str) -> Spec {
    function("shop").tag(tag).env("TOKEN", VALUE)
}

/// Deploys `shop` 1, 2 and 3, and rolls 3 back.
pub async fn deploy_history(federator: &Federator) {
    for tag in ["1", "2", "3"] {
        federator.deploy(shop(tag)).await.expect(202);
    }
    federator.post("/system/federation/rollback/shop").await.expect(200);
}

/// Two regions with [`deploy_history`], and `backup.json` beside the routing file.
pub async fn with_backup() -> (Backend, Backend, Federator) {
    let (east, west, federator) = two_regions(&with_revisions_on("east, west")).await;
    deploy_history(&federator).await;
    ask(&federator, "export --output backup.json").await.exits(0);
    (east, west, federator)
}

/// Empties the backends, and has the federator forget them.
pub async fn lose_everything(backends: &[&Backend], federator: &mut Federator) {
    federator.kill();
    backends.iter().for_each(|backend| backend.wipe());
    federator.restart().await;
}

pub fn read(federator: &Federator, file: &str) -> String {
    std::fs::read_to_string(federator.routing().directory().join(file)).unwrap()
}

/// Each revision of `shop` with its role, the last deployed first.
pub async fn roles(federator: &Federator) -> String {
    let report = federator.report("revisions/shop").await;
    let line = |revision: &Value| format!("{} {}", revision["revision"], revision["role"]);
    let lines: Vec<String> = report["revisions"].as_array().unwrap().iter().map(line).collect();
    lines.join(", ").replace('"', "")
}

pub const HISTORY: &str = "3 withdrawn, 2 current, 1 previous";

pub async fn await_shop(federator: &Federator, tag: &str) {
    eventually_eq("the image that serves", json!(format!("example/shop:{tag}")), async || {
        let reply = federator.call("shop").await;
        if reply.status == 200 { reply.json()["image"].take() } else { reply.text().into() }
    })
    .await;
}

/// What `plan` says of a routing file.
pub async fn plan(federator: &Federator, routing: &str) -> crate::commands::Ran {
    federator.routing().write("next.yaml", federator.routing().render(routing));
    ask(federator, "plan next.yaml").await
}
