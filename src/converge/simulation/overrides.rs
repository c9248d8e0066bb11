//! Each backend is sent its own values, and no other's.

use super::routing_file::WEST;
use super::world::State;
use crate::openfaas::Deployment;

/// Every deploy gives west a value of its own.
pub fn add_values(request: &mut Deployment) {
    request.env_vars.extend(
        [("AT", "any"), ("AT@west", "west")].map(|(key, value)| (key.into(), value.into())),
    );
}

pub fn check_values(state: &mut State, backend: usize, request: &Deployment) {
    let expected = if backend == WEST { "west" } else { "any" };
    let env = &request.env_vars;
    let has_foreign = env.keys().any(|key| key.contains('@') || key == "REGION" && backend != WEST);
    if has_foreign || env.get("AT").is_some_and(|value| value != expected) {
        state.violate("a backend is sent another's values", format!("{env:?}"));
    }
}
