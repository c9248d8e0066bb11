//! What a backend holds, and what it has seen.

use super::super::{DEFAULT_NAMESPACE, eventually, eventually_eq};
use super::{Backend, Connections, Function, Invocation, Received, key};

impl Backend {
    /// The function as it is, however reads lag.
    pub fn function(&self, name: &str) -> Option<Function> {
        self.shared.state().store.functions.get(&key(name)).cloned()
    }

    pub fn has(&self, name: &str) -> bool {
        self.function(name).is_some()
    }

    pub fn image(&self, name: &str) -> Option<String> {
        self.function(name).map(|function| function.image().into())
    }

    /// Every function, as `NAME` in the default namespace and `NAME.NAMESPACE` elsewhere.
    pub fn function_names(&self) -> Vec<String> {
        let state = self.shared.state();
        let name = |(namespace, name): &(String, String)| match namespace.as_str() {
            DEFAULT_NAMESPACE => name.clone(),
            _ => format!("{name}.{namespace}"),
        };
        state.store.functions.keys().map(name).collect()
    }

    pub fn secret(&self, namespace: &str, name: &str) -> Option<Vec<u8>> {
        self.shared.state().store.secrets.get(&(namespace.into(), name.into())).cloned()
    }

    pub fn secret_names(&self, namespace: &str) -> Vec<String> {
        let state = self.shared.state();
        let here = state.store.secrets.keys().filter(|(within, _)| within == namespace);
        here.map(|(_, name)| name.clone()).collect()
    }

    pub fn namespace(&self, name: &str) -> Option<serde_json::Value> {
        self.shared.state().store.namespaces.get(name).cloned()
    }

    /// Every request but GETs and invocations, whether it worked or not.
    pub fn writes(&self) -> Vec<Received> {
        self.shared.state().writes.clone()
    }

    /// How many GETs it has had on paths that start so.
    pub fn reads(&self, start: &str) -> usize {
        let state = self.shared.state();
        state.reads.iter().filter(|(path, _)| path.starts_with(start)).map(|(_, count)| count).sum()
    }

    /// Every call that reached it, whether it ran or not.
    pub fn invocations(&self) -> Vec<Invocation> {
        self.shared.state().invocations.clone()
    }

    /// The calls that have reached it since this was last asked.
    pub fn take_invocations(&self) -> Vec<Invocation> {
        std::mem::take(&mut self.shared.state().invocations)
    }

    pub fn last_invocation(&self) -> Invocation {
        self.shared.state().invocations.last().expect("an invocation").clone()
    }

    /// How many calls ran.
    pub fn runs(&self) -> usize {
        self.shared.state().invocations.iter().filter(|call| call.ran).count()
    }

    /// The calls that have started and have neither a head nor been cancelled.
    pub fn running(&self) -> usize {
        self.shared.state().running
    }

    pub fn most_running(&self) -> usize {
        self.shared.state().most_running
    }

    /// The log streams that are open.
    pub fn followers(&self) -> usize {
        self.shared.state().followers
    }

    pub fn connections(&self) -> Connections {
        self.shared.state().connections
    }

    pub fn forget_requests(&self) {
        let mut state = self.shared.state();
        state.writes.clear();
        state.reads.clear();
        state.invocations.clear();
    }

    /// Waits until it holds exactly these functions, spelt as [`Self::function_names`] does.
    pub async fn await_functions(&self, names: &[&str]) {
        let what = format!("the functions of {}", self.name());
        eventually_eq(&what, names, async || self.function_names()).await;
    }

    pub async fn await_running(&self, calls: usize) {
        let what = format!("the calls running on {}", self.name());
        eventually_eq(&what, calls, async || self.running()).await;
    }

    /// Waits for this many more listings. After two, one federator has seen the present state.
    pub async fn await_listings(&self, more: usize) {
        let namespaces = self.shared.state().store.namespaces.len();
        let wanted = self.reads("/system/functions") + more * namespaces;
        let what = format!("{more} more listings of {}", self.name());
        eventually(&what, async || self.reads("/system/functions") >= wanted).await;
    }
}
