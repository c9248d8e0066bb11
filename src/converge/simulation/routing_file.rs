//! The routing files that the federators run under.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;

use super::network::BACKENDS;
use super::random::{chance, some_of};
use crate::config::{self, Config};

pub const INTERVAL: Duration = Duration::from_secs(1);
pub const SETTLE: Duration = Duration::from_secs(3);
/// How far the federators' clocks may be apart.
pub const SKEW: Duration = Duration::from_millis(100);
pub const FUNCTION: &str = "pay";

/// What varies between routing files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct File {
    pub backends: Vec<&'static str>,
    pub copies: Option<usize>,
    pub prunes: bool,
}

impl File {
    pub fn any() -> Self {
        let backends = some_of(&BACKENDS);
        let copies = chance(0.3).then(|| fastrand::usize(1..=backends.len()));
        Self { backends, copies, prunes: chance(0.7) }
    }

    pub fn config(&self) -> Config {
        static LOADED: Mutex<BTreeMap<File, Config>> = Mutex::new(BTreeMap::new());
        let load = || {
            let backends =
                BACKENDS.map(|name| format!("{name}: {{url: 'http://{name}'}}")).join(", ");
            let copies = self.copies.map_or("all".to_owned(), |count| count.to_string());
            let (route, prunes) = (self.backends.join(", "), self.prunes);
            let text = format!(
                "auth: none\nkey_file: key\nbackends: {{{backends}}}\n\
                 routes: [{{backends: [{route}], copies: {copies}}}]\n\
                 timeouts: {{connect: 400ms, list: 400ms, control: 2s}}\n\
                 sync: {{interval: {INTERVAL:?}, settle: {SETTLE:?}, prune: {prunes}}}"
            );
            config::load_offline(text.as_bytes()).unwrap()
        };
        LOADED.lock().entry(self.clone()).or_insert_with(load).clone()
    }
}
