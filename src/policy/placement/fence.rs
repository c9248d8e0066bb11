//! The backends that a function may be on. Each step narrows the candidates, and none widens them.
//!
//! The first row that fits gives the candidates:
//!
//! | The function | Candidates |
//! |---|---|
//! | Matches a route with `backends` | That route's backends |
//! | Has a gateway annotation or constraints | All backends |
//! | Is already on some backends | Those backends |
//! | Has an owner who may use no default backend | The owner's backends |
//! | Otherwise | The backends under `default` |
//!
//! A candidate is in the fence if the owner's grant, every such route, the gateway annotation and
//! the constraints all allow it, and it serves the function's namespace.

use std::sync::Arc;

use super::constraint::Constraint;
use crate::config::{Auth, BackendConfig, BackendName, Config};
use crate::model::{Fence, Instance, InstanceState, InstanceStatus, PlacementInput, Stamp};
use crate::policy::{FunctionSettings, annotations};

/// Why [`FenceRules`] leave a backend outside a fence. In each text, "it" is the backend.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Exclusion {
    #[error("route {0} does not list it")]
    NotInRoute(Arc<str>),
    #[error("the function is elsewhere, and names no backends")]
    NotPresent,
    #[error("it is not in `default`")]
    NotDefault,
    #[error("the gateway annotation does not name it")]
    NotNamed,
    #[error("its labels do not meet `{0}`")]
    Constraint(String),
    #[error("the owner may not use it")]
    NotGranted,
    #[error("it does not serve the namespace {0}")]
    Namespace(Arc<str>),
}

/// The backends that a stamp's owner may use. `None` stands for all.
pub fn grant<'a>(config: &'a Config, stamp: &'a Stamp) -> Option<&'a [BackendName]> {
    match (&config.auth, config.auth.user(&stamp.owner)) {
        (Auth::None, _) => None,
        (_, Some(user)) if user.has_namespace(&stamp.namespace) => user.backends.as_deref(),
        // An owner who has gone keeps what runs, and gets nothing more.
        _ => Some(&stamp.backends),
    }
}

/// Where a revision is, or was last meant to be.
pub fn present(
    config: &Config,
    newest: &Instance,
    all: &[InstanceState],
    homes: &[BackendName],
) -> Vec<BackendName> {
    if !homes.is_empty() {
        return homes.to_vec();
    }
    let intended = newest.stamp().into_iter().flat_map(|stamp| &stamp.backends);
    let mut present: Vec<BackendName> =
        intended.filter(|name| config.backend(name).is_some()).cloned().collect();
    for state in all {
        let is_newest = matches!(state.status, InstanceStatus::Current | InstanceStatus::Outside);
        if is_newest && !present.contains(state.instance.backend()) {
            present.push(state.instance.backend().clone());
        }
    }
    present
}

/// All that decides one function's fence. It gives the [`Fence`] itself, and the reason why each
/// backend is inside or outside.
pub struct FenceRules<'a> {
    config: &'a Config,
    input: &'a PlacementInput,
    grant: Option<&'a [BackendName]>,
    present: &'a [BackendName],
    settings: FunctionSettings<'a>,
    /// What the gateway annotation names, in its order.
    pub named: Vec<String>,
}

impl<'a> FenceRules<'a> {
    /// `present` is where the function already is.
    pub fn new(
        config: &'a Config,
        input: &'a PlacementInput,
        grant: Option<&'a [BackendName]>,
        present: &'a [BackendName],
    ) -> Self {
        let settings = FunctionSettings::of(config, input);
        Self {
            config,
            input,
            grant,
            present,
            settings,
            named: annotations::gateways(&input.annotations),
        }
    }

    /// The backends come in the order of the gateway annotation, or else of the candidates.
    pub fn fence(&self) -> Fence {
        let names: Vec<&str> = match self.candidates() {
            _ if self.names_backends() => self.named.iter().map(String::as_str).collect(),
            Some((candidates, _)) => candidates.iter().map(AsRef::as_ref).collect(),
            None => self.config.backends.iter().map(|backend| &*backend.name).collect(),
        };
        let mut backends: Vec<BackendName> = Vec::new();
        for backend in names.into_iter().filter_map(|name| self.config.backend(name)) {
            if self.exclusion(backend).is_none() && !backends.contains(&backend.name) {
                backends.push(backend.name.clone());
            }
        }
        let is_chosen = !self.settings.placements.is_empty()
            || !self.named.is_empty()
            || !self.input.constraints.is_empty()
            || self.grant.is_some();
        Fence { backends, copies: self.settings.copies, is_chosen, homes: Vec::new() }
    }

    /// Why a backend is outside the fence. `None` if it is inside.
    pub fn exclusion(&self, backend: &BackendConfig) -> Option<Exclusion> {
        let is_named = || self.named.iter().any(|name| **name == *backend.name);
        let exclusion = self.exclusion_if_named(backend);
        exclusion.or_else(|| (self.names_backends() && !is_named()).then_some(Exclusion::NotNamed))
    }

    /// Why the backends in the fence are there.
    pub fn inclusion(&self) -> String {
        match (self.settings.placements.last(), self.candidates()) {
            _ if self.names_backends() => "the gateway annotation names it".to_owned(),
            (Some((route, _)), _) => format!("route {} lists it", route.name),
            (_, Some((_, Exclusion::NotPresent))) => "the function is there already".to_owned(),
            (_, Some(_)) => "it is a default backend".to_owned(),
            _ if self.input.constraints.is_empty() => "the gateway annotation is `*`".to_owned(),
            _ => "its labels meet the constraints".to_owned(),
        }
    }

    /// Why even naming the backend would not place the function there.
    pub fn exclusion_if_named(&self, backend: &BackendConfig) -> Option<Exclusion> {
        let namespace = &self.input.id.namespace;
        let rules_out = |text: &&String| {
            !Constraint::parse(text).is_ok_and(|constraint| constraint.admits(&backend.labels))
        };
        if self.grant.is_some_and(|granted| !granted.contains(&backend.name)) {
            Some(Exclusion::NotGranted)
        } else if let Some(route) = self.settings.route_against(&backend.name) {
            Some(Exclusion::NotInRoute(route.name.clone()))
        } else if let Some((_, why)) =
            self.candidates().filter(|(names, _)| !names.contains(&backend.name))
        {
            Some(why)
        } else if let Some(text) = self.input.constraints.iter().find(rules_out) {
            Some(Exclusion::Constraint(text.clone()))
        } else if backend.own_namespace(namespace).is_none() {
            Some(Exclusion::Namespace(namespace.clone()))
        } else {
            None
        }
    }

    /// The candidates, and the reason to give for any other backend. `None` stands for all.
    fn candidates(&self) -> Option<(&'a [BackendName], Exclusion)> {
        let default = &self.config.default;
        let has_no_default =
            |granted: &&[BackendName]| !default.iter().any(|name| granted.contains(name));
        if let Some((route, placement)) = self.settings.placements.last() {
            Some((&placement.backends, Exclusion::NotInRoute(route.name.clone())))
        } else if !self.named.is_empty() || !self.input.constraints.is_empty() {
            None
        } else if !self.present.is_empty() {
            Some((self.present, Exclusion::NotPresent))
        } else {
            Some((self.grant.filter(has_no_default).unwrap_or(default), Exclusion::NotDefault))
        }
    }

    fn names_backends(&self) -> bool {
        !self.named.is_empty() && !self.named.iter().any(|name| name == "*")
    }
}
