//! The backends that a function may be on. Each step narrows the candidates, and none widens them.

use std::sync::Arc;

use super::constraint::Constraint;
use super::{routes, steering};
use crate::config::{Auth, Backend, BackendName, Config, Placement, Route};
use crate::model::{Fence, Stamp, Subject};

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

pub struct Rules<'a> {
    config: &'a Config,
    subject: &'a Subject,
    grant: Option<&'a [BackendName]>,
    present: &'a [BackendName],
    pub route: Option<(&'a Route, &'a Placement)>,
    /// What the gateway annotation names, in its order.
    pub named: Vec<String>,
}

impl<'a> Rules<'a> {
    /// `present` is where the function already is.
    pub fn new(
        config: &'a Config,
        subject: &'a Subject,
        grant: Option<&'a [BackendName]>,
        present: &'a [BackendName],
    ) -> Self {
        let route = routes::placement(config, subject);
        Self {
            config,
            subject,
            grant,
            present,
            route,
            named: steering::gateways(&subject.annotations),
        }
    }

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
        let of_route = || self.route.map(|(_, placement)| placement.copies);
        let copies = steering::copies(&self.subject.annotations).or_else(of_route);
        Fence { backends, copies: copies.unwrap_or_default() }
    }

    pub fn exclusion(&self, backend: &Backend) -> Option<Exclusion> {
        let is_named = || self.named.iter().any(|name| **name == *backend.name);
        let exclusion = self.exclusion_if_named(backend);
        exclusion.or_else(|| (self.names_backends() && !is_named()).then_some(Exclusion::NotNamed))
    }

    /// Why the backends in the fence are there.
    pub fn inclusion(&self) -> String {
        match (self.route, self.candidates()) {
            _ if self.names_backends() => "the gateway annotation names it".to_owned(),
            (Some((route, _)), _) => format!("route {} lists it", route.name),
            (_, Some((_, Exclusion::NotPresent))) => "the function is there already".to_owned(),
            (_, Some(_)) => "it is a default backend".to_owned(),
            _ if self.subject.constraints.is_empty() => "the gateway annotation is `*`".to_owned(),
            _ => "its labels meet the constraints".to_owned(),
        }
    }

    /// Why even naming the backend would not place the function there.
    pub fn exclusion_if_named(&self, backend: &Backend) -> Option<Exclusion> {
        let namespace = &self.subject.id.namespace;
        let rules_out = |text: &&String| {
            !Constraint::parse(text).is_ok_and(|constraint| constraint.admits(&backend.labels))
        };
        if self.grant.is_some_and(|granted| !granted.contains(&backend.name)) {
            Some(Exclusion::NotGranted)
        } else if let Some((_, why)) =
            self.candidates().filter(|(names, _)| !names.contains(&backend.name))
        {
            Some(why)
        } else if let Some(text) = self.subject.constraints.iter().find(rules_out) {
            Some(Exclusion::Constraint(text.clone()))
        } else {
            backend
                .own_namespace(namespace)
                .is_none()
                .then(|| Exclusion::Namespace(namespace.clone()))
        }
    }

    /// The candidates, and why any other backend is none. `None` stands for all.
    fn candidates(&self) -> Option<(&'a [BackendName], Exclusion)> {
        let default = &self.config.default;
        let only_others =
            |granted: &&[BackendName]| !default.iter().any(|name| granted.contains(name));
        if let Some((route, placement)) = self.route {
            Some((&placement.backends, Exclusion::NotInRoute(route.name.clone())))
        } else if !self.named.is_empty() || !self.subject.constraints.is_empty() {
            None
        } else if !self.present.is_empty() {
            Some((self.present, Exclusion::NotPresent))
        } else {
            Some((self.grant.filter(only_others).unwrap_or(default), Exclusion::NotDefault))
        }
    }

    fn names_backends(&self) -> bool {
        !self.named.is_empty() && !self.named.iter().any(|name| name == "*")
    }
}
