//! Reads a backend's refusal of a control call. Often only its text tells the causes apart.

/// Why a backend refused a control call, as [`read`] finds from the status and the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NotFound,
    Exists,
    /// A namesake is still being deleted.
    BeingDeleted,
    /// A quota or the edition's limit leaves no room.
    Full,
    /// The namespace is missing or forbidden.
    Namespace,
    /// The backend has no such route.
    Unsupported,
    /// The backend did not accept the federator's credentials.
    Login,
    /// A gateway cannot reach its provider, or a federator its backends.
    ProviderDown,
    /// A federator has found that it is below itself.
    Loop,
    /// A federator has stored a secret on some of its backends, and sees to the rest itself.
    Partial,
    Other,
}

/// The first arm that matches wins. For example, a 401 that names a namespace is no failed login.
pub fn read(status: u16, text: &str) -> Refusal {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    match status {
        405 | 501 => Refusal::Unsupported,
        424 => Refusal::Partial,
        404 if text.trim() == "404 page not found" => Refusal::Unsupported,
        _ if says(&[
            "valid namespaces are",
            "namespace must be",
            "namespace not valid",
            "unable to list within the",
            "is missing or forbidden on",
            "you may not use the namespace",
        ]) =>
        {
            Refusal::Namespace
        }
        404 => Refusal::NotFound,
        401 => Refusal::Login,
        502..=504 => Refusal::ProviderDown,
        507 => Refusal::Full,
        508 => Refusal::Loop,
        _ if says(&["object is being deleted"]) => Refusal::BeingDeleted,
        _ if says(&["exceeded quota", "unable to create function, maximum", "EULA allows"]) => {
            Refusal::Full
        }
        409 => Refusal::Exists,
        _ if says(&["already exists"]) && !left_half_made(text) => Refusal::Exists,
        _ => Refusal::Other,
    }
}

/// faas-netes makes the Deployment first, and leaves it running when the Service is refused.
pub fn left_half_made(text: &str) -> bool {
    text.contains("failed create Service")
}

#[cfg(test)]
mod tests {
    use super::Refusal::*;

    #[test]
    fn tells_refusals_of_one_status_apart() {
        #[rustfmt::skip]
        let table = [
            ("namesake",
                500, r#"unable create Deployment: deployments.apps "a" already exists"#, Exists),
            ("dying namesake", 500,
                r#"object is being deleted: deployments.apps "a" already exists"#, BeingDeleted),
            ("quota", 500, r#"deployments.apps "a" is forbidden: exceeded quota: q"#, Full),
            ("invalid", 500, r#"Deployment.apps "a" is invalid: spec.template.labels"#, Other),
            ("half made", 400, r#"failed create Service: services "a" already exists"#, Other),
            ("maximum", 400, "unable to create function, maximum: 15", Full),
            ("edition", 400, "the OpenFaaS CE EULA allows 15/16 function(s)", Full),
            ("unknown namespace", 400, "valid namespaces are: openfaas-fn", Namespace),
            ("forbidden namespace",
                401, "unable to list within the kube-system namespace", Namespace),
            ("wrong password", 401, "invalid credentials", Login),
            ("no route", 404, "404 page not found\n", Unsupported),
            ("no function", 404, "", NotFound),
            ("dead provider", 502, "", ProviderDown),
        ];
        for (case, status, text, expected) in table {
            assert_eq!(super::read(status, text), expected, "{case}: {text}");
        }
    }
}
