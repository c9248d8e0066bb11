//! One sequence of steps, each followed by the checks.

use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::checks::{self, Scene};
use super::clusters::{Clusters, HOSTS};
use super::federator::{Counted, Federator};
use super::file::{FUNCTIONS, File, TAGS, some_backends};
use crate::api::report::Plan;
use crate::model::Evidence;
use crate::openfaas::annotation;
use crate::policy::converge::KeyUse;

const STEPS: usize = 16;
/// The first steps are deploys, so that the later ones have something to work on.
const FIRST_DEPLOYS: usize = 2;

struct Sequence {
    random: Rng,
    epoch: Instant,
    file: File,
    clusters: Clusters,
    federator: Federator,
    story: Vec<String>,
}

/// An error tells the steps up to a violation, which is its last line.
pub async fn run(mut random: Rng) -> Result<(), String> {
    let (epoch, file, clusters) = (Instant::now(), File::any(&mut random), Clusters::default());
    let federator = Federator::start(file.config(), &clusters, epoch).await;
    let story = vec![format!("start: {}", file.text())];
    let mut sequence = Sequence { random, epoch, file, clusters, federator, story };
    for number in 0..STEPS {
        if let Err(violation) = sequence.step(number).await {
            return Err(format!("{}\n{violation}", sequence.story.join("\n")));
        }
    }
    Ok(())
}

impl Sequence {
    async fn step(&mut self, number: usize) -> Result<(), String> {
        let function = FUNCTIONS[usize::from(self.random.u8(..4) == 0)];
        let tag = self.known_revision(function);
        match if number < FIRST_DEPLOYS { 0 } else { self.random.u8(..20) } {
            0..6 => self.deploy(function).await,
            6..8 => {
                let share: Option<u8> = (self.random.u8(..3) == 0).then_some(30);
                let body = json!({"revision": tag, "share": share});
                self.command(&format!("POST federation/release/{function}"), body).await;
            }
            8..10 => self.command(&format!("POST federation/rollback/{function}"), json!({})).await,
            10 => {
                let is_whole = self.random.bool();
                let name = if is_whole { function.to_owned() } else { format!("{function}-{tag}") };
                self.command("DELETE functions", json!({"functionName": name})).await;
            }
            _ => self.edit().await?,
        }
        self.federator.settle().await?;
        checks::fresh_start_agrees(&self.federator, &self.file, &self.clusters, self.epoch).await?;
        checks::restore_agrees(&self.federator, &self.file, self.epoch).await
    }

    fn known_revision(&mut self, function: &str) -> String {
        let index = FUNCTIONS.iter().position(|name| *name == function).unwrap();
        let routing = &self.federator.routing(Counted::AllCopies)[index];
        self.random.choice(routing.hosts.keys()).cloned().unwrap_or_default()
    }

    async fn deploy(&mut self, function: &str) {
        let tag = self.random.choice(TAGS).unwrap();
        let mut request = json!({
            "service": function, "image": format!("{function}:{tag}"),
            "envVars": {"MODE": self.random.u8(..2).to_string()}, "annotations": {},
        });
        match self.random.u8(..12) {
            0..3 => {
                let names = self.file.names_of(&some_backends(&mut self.random));
                request["annotations"][annotation::GATEWAY] = names.join(",").into();
            }
            3 => request["annotations"][annotation::CANARY] = "20".into(),
            4 => request["annotations"][annotation::PRIVATE] = "true".into(),
            5 => {
                let position = self.random.usize(..HOSTS.len());
                let key = format!("MODE@{}", self.file.names[position]);
                request["envVars"][key] = HOSTS[position].into();
            }
            _ => {}
        }
        let exists = self.federator.inventory.current().snapshot.namesakes(function).count() > 0;
        self.command(if exists { "PUT functions" } else { "POST functions" }, request).await;
    }

    /// The federator may refuse a command, which is then a step that changes nothing.
    async fn command(&mut self, line: &str, body: Value) {
        let user = if self.random.u8(..3) == 0 { "tenant" } else { "admin" };
        let (status, _) = self.federator.ask(user, line, &body).await;
        self.story.push(format!("{user}: {line} {body}: {status}"));
    }

    async fn edit(&mut self) -> Result<(), String> {
        let (file, edit) = self.file.edited(&mut self.random);
        let (config, view) = (file.config(), self.federator.inventory.current());
        if KeyUse::of_dropped_keys(Evidence::of(&view.snapshot), &config).is_some() {
            self.story.push("the old key is still needed".to_owned());
            return Ok(());
        }
        let (_, answer) = self.federator.ask("admin", "POST federation/plan", file.text()).await;
        self.story.push(format!("edit {edit}: {}\n    plan: {answer}", file.text()));
        let plan: Plan = serde_json::from_str(&answer).map_err(|_| answer)?;

        let before = Scene::of(&self.federator, &self.clusters);
        self.federator.inventory.reload(config).unwrap();
        self.file = file;
        self.federator.settle().await?;
        checks::plan_was_true(
            &plan,
            &self.file,
            &before,
            &Scene::of(&self.federator, &self.clusters),
        )
    }
}
