//! A function `derek`, with revisions, on two backends.

use std::ops::Deref;

use serde_json::{Value, json};

use crate::support::*;

/// Revisions are on for everything.
pub const ON: &str = "default: [east, west]\nroutes: [{revisions: true}]\n";

/// Revisions of `derek`, deployed to east and west. It dereferences to its federator.
pub struct DerekOnBoth {
    pub east: Backend,
    pub west: Backend,
    pub federator: Federator,
}

/// Rollouts are on for everything, with these settings.
pub fn rolling(settings: &str) -> String {
    format!("routes: [{{backends: [east, west], rollout: {{{settings}}}}}]")
}

/// Waits until the last deploy of `derek` is in this state, and returns its progress.
pub async fn await_state(federator: &Federator, state: &str) -> Value {
    let mut seen = Value::Null;
    eventually_eq("the last deploy", state, async || {
        seen = federator.report("wait/derek").await;
        seen["state"].clone()
    })
    .await;
    seen
}

pub fn fail(backends: &[&Backend], slot: &str) {
    backends.iter().for_each(|backend| backend.answer(slot, |_| respond(500, &[], "broken")));
}

pub fn derek(tag: &str) -> Spec {
    function("derek").tag(tag)
}

pub fn canary(tag: &str, share: &str) -> Spec {
    derek(tag).federation("canary", share)
}

/// The revision that answered, which must be the one whose image ran.
#[track_caller]
pub fn revision(reply: &Reply) -> String {
    let name = reply.header("x-federation-revision").unwrap_or_else(|| panic!("{reply:?}"));
    let tag = name.split('+').next().unwrap();
    assert_eq!(reply.json()["image"], format!("example/derek:{tag}"), "{reply:?}");
    name.into()
}

/// The revision that a URL reaches, or the status of the federator's refusal.
pub async fn reach(endpoint: &Endpoint, url: &str) -> String {
    match endpoint.post(url).await {
        refusal if refusal.is_own() => refusal.status.to_string(),
        reply => revision(&reply.expect(200)),
    }
}

impl DerekOnBoth {
    /// Deploys these tags, in order.
    pub async fn start(routing: &str, tags: &[&str]) -> Self {
        let (east, west) = east_and_west();
        Self::over(east, west, routing, tags).await
    }

    pub async fn over(east: Backend, west: Backend, routing: &str, tags: &[&str]) -> Self {
        let federator = Federator::start(&[&east, &west], routing).await;
        for tag in tags {
            federator.deploy(derek(tag)).await.expect(202);
        }
        Self { east, west, federator }
    }

    pub fn backends(&self) -> [&Backend; 2] {
        [&self.east, &self.west]
    }

    pub async fn current(&self) -> String {
        reach(self, "/function/derek").await
    }

    pub async fn await_current(&self, tag: &str) {
        eventually_eq("the current revision", tag, async || self.current().await).await;
    }

    pub async fn release(&self, revision: &str) -> Reply {
        self.post("/system/federation/release/derek").json(json!({"revision": revision})).await
    }

    pub async fn rollback(&self) -> Reply {
        self.post("/system/federation/rollback/derek").await
    }

    /// The name of the last deployed revision, and its name on the backends.
    pub async fn last_deploy(&self) -> (String, String) {
        let last = self.report("revisions/derek").await["revisions"][0].take();
        ["revision", "backend_name"].map(|field| last[field].as_str().unwrap().to_owned()).into()
    }

    /// The last deployed comes first.
    pub async fn roles(&self) -> Vec<String> {
        let revisions = self.report("revisions/derek").await["revisions"].take();
        let all = revisions.as_array().unwrap().iter();
        all.map(|revision| revision["role"].as_str().unwrap().to_owned()).collect()
    }

    /// Waits until both backends hold exactly these.
    pub async fn await_held(&self, names: &[&str]) {
        for backend in self.backends() {
            backend.await_functions(names).await;
        }
    }
}

impl Deref for DerekOnBoth {
    type Target = Federator;

    fn deref(&self) -> &Federator {
        &self.federator
    }
}
