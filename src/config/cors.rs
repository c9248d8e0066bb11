//! The origins whose pages may call a function.

use std::fmt;

/// A route's `cors`.
#[derive(Debug, PartialEq)]
pub struct Cors {
    pub origins: Vec<OriginPattern>,
    /// Whether a page may have the browser send its cookies. Never with [`OriginPattern::Any`].
    pub allows_credentials: bool,
}

/// An entry of `cors.origins`, spelt as a browser spells an origin.
#[derive(Debug, PartialEq)]
pub enum OriginPattern {
    Any,
    Exact(String),
    /// `https://*.example.com`, as what stands before and after the `*`.
    Subdomains {
        scheme: String,
        parent: String,
    },
}

impl Cors {
    pub fn allows_any(&self) -> bool {
        self.origins.contains(&OriginPattern::Any)
    }

    /// A private function ignores `*`, which may have come from another route than `private`.
    pub fn allows(&self, origin: &str, is_private: bool) -> bool {
        let is_host = |text: &str| {
            !text.is_empty()
                && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
        };
        self.origins.iter().any(|pattern| match pattern {
            OriginPattern::Any => !is_private,
            OriginPattern::Exact(allowed) => origin == allowed,
            OriginPattern::Subdomains { scheme, parent } => {
                let subdomain =
                    origin.strip_prefix(scheme).and_then(|rest| rest.strip_suffix(parent));
                subdomain.is_some_and(is_host)
            }
        })
    }
}

impl fmt::Display for Cors {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origins = self.origins.iter().map(|pattern| match pattern {
            OriginPattern::Any => "any origin".to_owned(),
            OriginPattern::Exact(origin) => origin.clone(),
            OriginPattern::Subdomains { scheme, parent } => format!("{scheme}*{parent}"),
        });
        let cookies = if self.allows_credentials { ", with cookies" } else { "" };
        write!(formatter, "{}{cookies}", Vec::from_iter(origins).join(", "))
    }
}
