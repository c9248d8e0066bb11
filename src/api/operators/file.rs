//! The routing file, and the edits that an operator makes to it.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::clusters::HOSTS;
use crate::config::{Auth, Config, Password, Secret};
use crate::source;

pub const FUNCTIONS: [&str; 2] = ["shop", "pay"];
pub const TAGS: [&str; 6] = ["1.0.0", "1.1.0", "2.0.0", "0.9.0", "latest", "abc123"];
pub const PASSWORD: &str = "password";

/// The choices that make up one routing file. Backends are given by their positions in [`HOSTS`].
#[derive(Clone)]
pub struct File {
    pub names: [String; HOSTS.len()],
    routes: [Route; FUNCTIONS.len()],
    tenants_backends: Vec<usize>,
    prunes: bool,
    /// How many steps of key rotations have been taken. A rotation has three.
    rotation: usize,
}

#[derive(Clone, Default)]
struct Route {
    /// Empty if the route leaves placement to the function.
    backends: Vec<usize>,
    has_one_copy: bool,
    is_weighted: bool,
    has_revisions: bool,
    has_rollout: bool,
    keep_revisions: Option<usize>,
    is_private: bool,
    pin: Option<&'static str>,
}

/// At least one backend, in any order.
pub fn some_backends(random: &mut Rng) -> Vec<usize> {
    let mut all: Vec<usize> = (0..HOSTS.len()).collect();
    random.shuffle(&mut all);
    all.truncate(random.usize(1..=HOSTS.len()));
    all
}

impl File {
    pub fn any(random: &mut Rng) -> Self {
        let mut route = || Route {
            backends: if random.bool() { some_backends(random) } else { Vec::new() },
            has_revisions: random.u8(..4) > 0,
            has_rollout: random.bool(),
            ..Route::default()
        };
        Self {
            names: HOSTS.map(str::to_owned),
            routes: [route(), route()],
            tenants_backends: some_backends(random),
            prunes: random.bool(),
            rotation: 0,
        }
    }

    /// The file after one edit, and that edit's name.
    pub fn edited(&self, random: &mut Rng) -> (Self, &'static str) {
        let mut file = self.clone();
        // Most steps are about the first function, so that it gets a long history.
        let route = &mut file.routes[usize::from(random.u8(..4) == 0)];
        let edit = *random.choice(EDITS).unwrap();
        match edit {
            "move" => route.backends = some_backends(random),
            "unroute" => route.backends.clear(),
            "copies" => route.has_one_copy ^= true,
            "strategy" => route.is_weighted ^= true,
            "revisions" => route.has_revisions ^= true,
            "rollout" => route.has_rollout ^= true,
            "keep" => route.keep_revisions = random.choice([None, Some(1), Some(2)]).unwrap(),
            "private" => route.is_private ^= true,
            "pin" => route.pin = random.choice(TAGS).filter(|_| route.pin.is_none()),
            "grant" => file.tenants_backends = some_backends(random),
            "prune" => file.prunes ^= true,
            "rename" => file.names[random.usize(..HOSTS.len())].push('x'),
            _ => file.rotation += 1,
        }
        (file, edit)
    }

    pub fn text(&self) -> String {
        let named = |positions: &[usize]| self.names_of(positions);
        let mut backends = Map::new();
        for (name, host) in self.names.iter().zip(HOSTS) {
            backends.insert(name.clone(), json!({"url": format!("http://{host}")}));
        }
        let mut releases = Map::new();
        let mut routes = Vec::new();
        for (route, function) in self.routes.iter().zip(FUNCTIONS) {
            routes.push(route.json(function, named(&route.backends)));
            releases.extend(route.pin.map(|tag| (function.to_owned(), json!({"current": tag}))));
        }
        let file = json!({
            "auth": {"users": {
                "admin": {"role": "admin", "password_file": "a"},
                "tenant": {
                    "role": "deployer", "password_file": "t",
                    "backends": named(&self.tenants_backends),
                },
            }},
            "backends": backends, "routes": routes, "releases": releases,
            "sync": {"interval": "1s", "settle": "2s", "prune": self.prunes},
        });
        file.to_string()
    }

    pub fn names_of(&self, positions: &[usize]) -> Vec<String> {
        positions.iter().map(|position| self.names[*position].clone()).collect()
    }

    pub fn config(&self) -> Config {
        let mut config = source::load_offline(self.text().as_bytes()).unwrap();
        let (old, new) = (self.rotation / 3, self.rotation / 3 + 1);
        let keys = [vec![old], vec![old, new], vec![new, old]][self.rotation % 3].clone();
        config.keys = keys.iter().map(|number| Secret::new(&format!("key {number}"))).collect();
        let Auth::Users { users, .. } = &mut config.auth else { panic!("the file has users") };
        for user in users.values_mut() {
            Arc::make_mut(user).password = Some(Password::Plain(Secret::new(PASSWORD)));
        }
        config
    }
}

/// An edit that is listed twice is drawn twice as often.
const EDITS: &[&str] = &[
    "move",
    "move",
    "move",
    "unroute",
    "copies",
    "strategy",
    "revisions",
    "rollout",
    "rollout",
    "keep",
    "private",
    "pin",
    "grant",
    "grant",
    "prune",
    "rename",
    "rename",
    "key",
    "key",
    "key",
];

impl Route {
    fn json(&self, function: &str, backends: Vec<String>) -> Value {
        let mut route = json!({"match": {"names": [function]}, "revisions": self.has_revisions});
        if !backends.is_empty() {
            route["backends"] = backends.into();
            route["copies"] = if self.has_one_copy { 1.into() } else { "all".into() };
            route["strategy"] = if self.is_weighted { "weighted" } else { "failover" }.into();
        }
        if self.has_revisions && self.has_rollout {
            route["rollout"] = json!({"deadline": "24h"});
        }
        if self.has_revisions
            && let Some(count) = self.keep_revisions
        {
            route["keep_revisions"] = count.into();
        }
        if self.is_private {
            route["private"] = true.into();
        }
        route
    }
}
