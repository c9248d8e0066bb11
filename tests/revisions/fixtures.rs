//! A function `derek`, with revisions, on two backends.

use std::ops::Deref;

use crate::support::*;

/// Revisions are on for everything.
pub const ON: &str = "default: [east, west]\nroutes: [{revisions: true}]\n";

/// Revisions of `derek`, deployed to east and west. It dereferences to its federator.
pub struct DerekOnBoth {
    pub east: Backend,
    pub west: Backend,
    pub federator: Federator,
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
    let tag = reply.header("x-federation-revision").unwrap_or_else(|| panic!("{reply:?}"));
    assert_eq!(reply.json()["image"], format!("example/derek:{tag}"), "{reply:?}");
    tag.into()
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
