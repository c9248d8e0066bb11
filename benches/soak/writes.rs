//! Deploys and removals, and the check that none that was accepted is lost.

use std::time::Instant;

use futures_util::future::join_all;
use tokio::time::sleep;

use crate::history::Version;
use crate::support::*;
use crate::world::{CHURNING, World};

/// One writer for each function, all at once, and each through either federator.
pub async fn churn(world: &World, until: Instant, random: &mut fastrand::Rng) {
    let writer = async |index: usize, mut random: fastrand::Rng| {
        while Instant::now() < until {
            write(world, index, &world.federators[random.usize(..2)], random.u8(..3) == 0).await;
            sleep(ms(random.u64(100..600))).await;
        }
    };
    join_all((0..CHURNING.len()).map(|index| writer(index, random.fork()))).await;
}

async fn write(world: &World, index: usize, federator: &Federator, is_removal: bool) {
    let (name, history, started) = (CHURNING[index], &world.histories[index], Instant::now());
    let version = history.lock().begin(is_removal);
    let (what, reply) = match version.map(|version| version.to_string()) {
        Some(tag) => ("deploys", federator.deploy(function(name).tag(&tag).env("TAG", &tag)).await),
        None => ("removals", federator.remove(name).await),
    };
    let is_pending = reply.header("x-federation-pending").is_some();
    let pending = if is_pending { ", pending on a backend" } else { "" };
    world.journal.count(format!("{what} answered {}{pending}", reply.status));
    match reply.status {
        202 => history.lock().accept(),
        404 if is_removal => {}
        _ if !world.has_been_whole_since(started - crate::calls::NEWS_TRAVELS) => {}
        _ => world.journal.violation(format!("with every backend up, {reply:?}")),
    }
}

/// Every backend must come to hold each function's last accepted write, or one that came later.
pub async fn await_convergence(world: &World) {
    for (name, history) in CHURNING.iter().zip(&world.histories) {
        let allowed = history.lock().since(Instant::now());
        await_nothing(world, || {
            let held = world.backends.each_ref().map(|backend| version(backend, name));
            let is_right = held.iter().all(|one| *one == held[0]) && allowed.contains(&held[0]);
            (!is_right).then(|| format!("a lost write: {name} is {held:?}, not {allowed:?}"))
        })
        .await;
    }
}

/// In the end the tombstones go, and the writes stop.
pub async fn await_rest(world: &World) {
    let secrets = || world.backends.iter().flat_map(|one| one.secret_names(DEFAULT_NAMESPACE));
    await_nothing(world, || secrets().next().map(|name| format!("{name} stays"))).await;
    world.backends[0].await_listings(8).await;
    world.backends.iter().for_each(Backend::forget_requests);
    world.backends[0].await_listings(20).await;
    for write in world.backends.iter().flat_map(Backend::writes) {
        world.journal.violation(format!("a write at rest: {write:?}"));
    }
    await_convergence(world).await;
}

async fn await_nothing(world: &World, wrong: impl Fn() -> Option<String>) {
    let started = Instant::now();
    while let Some(what) = wrong() {
        if started.elapsed() > DEADLINE {
            return world.journal.violation(what);
        }
        sleep(ms(50)).await;
    }
}

/// Read from its environment, which only the whole request carries.
fn version(backend: &Backend, name: &str) -> Version {
    let copy = backend.function(name)?;
    let tag = copy.spec["envVars"]["TAG"].as_str().unwrap();
    assert_eq!(copy.image(), format!("example/{name}:{tag}"));
    Some(tag.parse().unwrap())
}
