//! Routing files, and teams' files and manifests. The input is one file.

use std::sync::LazyLock;

use crate::config::{Config, NamespaceRule};
use crate::source;

static MAIN: LazyLock<Config> = LazyLock::new(|| {
    let text = "
auth: {users: {a: {password_file: a, role: deployer, namespaces: [own], backends: [west]}}}
key_file: key
backends: {east: {url: 'http://east', labels: {site: x}}, west: {url: 'http://west'}}
teams: {a: {file: a.yaml}}";
    source::load_offline(text.as_bytes()).unwrap()
});

pub fn check(input: &[u8]) {
    if let Ok(main) = source::load_offline(input) {
        assert!(main.default.iter().all(|name| main.backend(name).is_some()));
    }
    let Ok(config) = MAIN.with_upload_of(&MAIN.teams[0], input) else { return };
    let team = &config.teams[0];
    for route in team.routes() {
        let placed = route.placement.iter().flat_map(|placement| &placement.backends);
        let ruled = route.calls.rules().iter().flat_map(|rule| rule.backends.as_deref()).flatten();
        assert!(placed.chain(ruled).all(|name| team.user.has_backend(name)), "{route:?}");
        if let Some(NamespaceRule::Named(name)) = &route.namespace {
            assert!(team.user.has_namespace(name), "{route:?}");
        }
    }
    assert!(config.all_releases().keys().all(|id| team.user.has_namespace(&id.namespace)));
}
