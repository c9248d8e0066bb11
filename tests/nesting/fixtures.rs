//! A global federator over `eu`, which is a federator over paris and berlin, and the gateway `us`.

use serde_json::Value;

pub use crate::support::*;

/// The outer federator `global`, the inner federator `eu`, and their three gateways.
pub struct TwoLevels {
    pub paris: Backend,
    pub berlin: Backend,
    pub us: Backend,
    pub eu: Federator,
    pub global: Federator,
    /// Before `eu`, whose port changes when it restarts.
    pub balancer: Relay,
}

pub const EVERYWHERE: &str = "routes: [{backends: [eu, us]}]";
const INNER: &str = "default: [paris, berlin]";

/// The keys of a backend that is a federator.
pub fn federator_at(url: &str) -> String {
    format!("{{url: '{url}', auth: {{username: admin, password_file: admin-password}}}}")
}

impl TwoLevels {
    /// The two levels have different keys.
    pub async fn start(routing: &str) -> Self {
        let [paris, berlin, us] = ["paris", "berlin", "us"].map(Backend::gateway);
        let key = "the-inner-key-0123456789abcdefghijklmnop";
        let eu =
            Federator::with(&[&paris, &berlin], INNER).file("federation-key", key).start().await;
        let balancer = Relay::to(eu.address).await;
        let global = Federator::start(&[&us], &outer(&balancer, routing)).await;
        Self { paris, berlin, us, eu, global, balancer }
    }

    pub async fn edit(&self, routing: &str) {
        self.global.edit(&outer(&self.balancer, routing)).await;
    }

    pub fn clusters(&self) -> [&Backend; 3] {
        [&self.paris, &self.berlin, &self.us]
    }

    pub async fn stop_eu(&mut self) {
        self.balancer.point_at(None);
        self.eu.kill();
        self.global.await_down("eu").await;
    }

    pub async fn start_eu(&mut self) {
        self.eu.restart().await;
        self.balancer.point_at(Some(self.eu.address));
    }

    /// The global federator's entry for `eu`, once it has this health.
    pub async fn await_eu(&self, health: &str) -> Value {
        let mut seen = Value::Null;
        eventually_eq("the health of eu", health, async || {
            seen = self.global.report("status").await["backends"][0].take();
            seen["health"].clone()
        })
        .await;
        seen
    }

    /// Waits until neither level has drift, and expects that nothing is written after that.
    pub async fn assert_settles(&self) {
        for federator in [&self.global, &self.eu] {
            eventually_eq("the drift", "[]", async || {
                federator.report("status").await["drift"].to_string()
            })
            .await;
        }
        eventually("the writes to stop", async || {
            forget_requests(&self.clusters());
            self.us.await_listings(16).await;
            self.clusters().iter().all(|cluster| cluster.writes().is_empty())
        })
        .await;
    }
}

fn outer(balancer: &Relay, routing: &str) -> String {
    format!("backends: {{eu: {}, us: {{$us}}}}\n{routing}", federator_at(&balancer.url()))
}

/// The cluster that answers.
pub async fn cluster_of(call: Call) -> Value {
    call.await.expect(200).json()["backend"].take()
}
