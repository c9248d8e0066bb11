//! Which namespaces a backend serves, and under which names.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::{BackendConfig, Namespaces};
use crate::openfaas::name;

/// From each public name to the backend's own, which is `None` if it has no namespaces.
#[derive(Debug, PartialEq, Eq)]
pub struct Layout(pub BTreeMap<Arc<str>, Option<Arc<str>>>);

impl Layout {
    pub const MAX_NAMESPACES: usize = 1_000;

    /// `listed` is `None` for a backend that has no namespaces. Returns `None` if it has too many.
    pub fn of(
        backend: &BackendConfig,
        default: &Arc<str>,
        listed: Option<&[String]>,
    ) -> Option<Self> {
        let names: BTreeMap<_, _> = match (&backend.namespaces, listed) {
            (Namespaces::Listed, None) => [(default.clone(), None)].into(),
            // Its one set of functions must not appear under two names.
            (Namespaces::Only(names), None) => {
                names.keys().take(1).map(|public| (public.clone(), None)).collect()
            }
            (Namespaces::Listed, Some(listed)) => {
                let usable = listed.iter().filter(|namespace| name::is_part(namespace));
                let names = usable.map(|namespace| Arc::<str>::from(namespace.as_str()));
                names.map(|namespace| (namespace.clone(), Some(namespace))).collect()
            }
            (Namespaces::Only(names), Some(listed)) => {
                let is_listed = |own_name: &str| listed.iter().any(|listed| listed == own_name);
                let present = names.iter().filter(|(_, own_name)| is_listed(own_name));
                present.map(|(public, own_name)| (public.clone(), Some(own_name.clone()))).collect()
            }
        };
        (names.len() <= Self::MAX_NAMESPACES).then_some(Self(names))
    }
}
