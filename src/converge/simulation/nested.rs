//! An inner federator before north. It has a second backend, the spare, which holds no functions.
//! So it can be up while it cannot see north, and can lose sight of something else.

use std::sync::{Arc, LazyLock};

use tokio::time::Instant;

use super::network;
use super::random::{chance, up_to};
use super::routing_file::SKEW;
use super::run::Run;
use super::variant::StartApi;
use super::world::{EPOCH_MILLIS, InnerFederator, Link, World};
use crate::config::Config;
use crate::converge::Writer;
use crate::inventory::{Inventory, Tasks};
use crate::source;

/// An outer write passes two links and a read, and must still land within the outer's interval.
static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let text = "auth: none\n\
                backends: {north: {url: 'http://north'}, spare: {url: 'http://spare'}}\n\
                timeouts: {connect: 200ms, list: 150ms, control: 600ms}\n\
                sync: {interval: 500ms, settle: 3s, remember: 3s}";
    source::load_offline(text.as_bytes()).unwrap()
});

/// Starts the inner federator, after killing any that runs.
pub fn start(world: &Arc<World>, start_api: StartApi) {
    stop(world);
    world.state.lock().inner_started = Some(Instant::now());
    let started = world.state.lock().started;
    let ahead = up_to(SKEW);
    let clock = Box::new(move || EPOCH_MILLIS + (started.elapsed() + ahead).as_millis() as u64);
    let tasks = Tasks::on(|task| drop(tokio::spawn(task)));
    let connector = network::inner_connector(world);
    let inventory =
        Inventory::start(CONFIG.clone(), connector, clock, tasks.clone(), tasks.clone());
    let api = start_api(Writer::new(inventory.unwrap(), tasks.clone()));
    *world.inner.lock() = Some(InnerFederator { api, tasks });
}

pub fn stop(world: &World) {
    if let Some(inner) = world.inner.lock().take() {
        inner.tasks.stop();
    }
}

impl Run {
    pub fn inner_trouble(&self, start_api: StartApi) {
        if chance(0.3) {
            self.state(|state| {
                state.tell("the inner federator crashes");
                for federator in &mut state.federators {
                    federator.last_trouble = Instant::now();
                }
            });
            return start(&self.world, start_api);
        }
        let link = || fastrand::choice([Link::Up, Link::Up, Link::Refusing, Link::Cut]).unwrap();
        let links = if chance(0.4) { [Link::Up; 2] } else { [link(), link()] };
        self.state(|state| {
            state.tell(format_args!("the inner federator's links are {links:?}"));
            state.inner_links = links;
        });
    }
}
