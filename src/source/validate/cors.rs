//! A route's `cors`.

use url::Url;

use super::names::non_empty;
use crate::config::{Cors, OriginPattern};
use crate::source::error::{Diagnostic, shown};
use crate::source::format::RawCors;
use crate::source::yaml::{Located, Text};

pub fn settings(keys: &Located<RawCors>, is_private: bool) -> Result<Cors, Diagnostic> {
    let origins = non_empty("origins", &keys.origins)?.iter().map(origin);
    let cors = Cors {
        origins: origins.collect::<Result<_, _>>()?,
        allows_credentials: keys.credentials.unwrap_or(false),
    };
    if cors.allows_any() && (is_private || cors.allows_credentials) {
        let other = if is_private { "`private`" } else { "`credentials`" };
        let cause = format!("`cors.origins` cannot have `*` beside {other}; list the origins");
        return Err(keys.origins.diagnostic(cause));
    }
    Ok(cors)
}

fn origin(text: &Text) -> Result<OriginPattern, Diagnostic> {
    if text.as_str() == "*" {
        return Ok(OriginPattern::Any);
    }
    let has_wildcard = text.contains("://*.");
    let plain = text.replacen("://*.", "://", 1);
    // A URL that is only an origin is that origin and a slash.
    let url = if plain.contains('*') { None } else { Url::parse(&plain).ok() };
    let origin = url.and_then(|url| {
        let origin = url.origin().ascii_serialization();
        (url.as_str().strip_suffix('/') == Some(&origin)).then_some(origin)
    });
    let Some((scheme, host)) = origin.as_ref().and_then(|origin| origin.split_once("://")) else {
        return Err(text.diagnostic(format!(
            "{} is no origin; write https://HOST, https://HOST:PORT or https://*.DOMAIN",
            shown(text)
        )));
    };
    Ok(if has_wildcard {
        OriginPattern::Subdomains { scheme: format!("{scheme}://"), parent: format!(".{host}") }
    } else {
        OriginPattern::Exact(format!("{scheme}://{host}"))
    })
}
