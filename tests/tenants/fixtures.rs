//! Two tenants. Whatever lies outside the grant of `team-a` has the word `hush` in it.

use crate::support::*;

pub const HIDDEN: &str = "hush";

/// Each role, confined to `team-a` on east.
pub const ROLES: [&str; 3] = ["viewer", "deployer", "keeper"];

pub const USERS: &str = "
auth:
  users:
    admin: {password_file: admin-password, role: admin}
    viewer: {password_file: viewer-password, role: viewer, namespaces: team-a, backends: east}
    deployer: {password_file: deployer-password, role: deployer, namespaces: team-a, backends: east}
    keeper: {password_file: keeper-password, role: admin, namespaces: team-a, backends: east}
    hush-user: {password_file: hush-user-password, role: deployer, namespaces: hush-space}
";

/// A federator with the [`USERS`], over `east`, which the grant of `team-a` covers, and `hush`.
pub struct TwoTenants {
    pub east: Backend,
    pub hush: Backend,
    pub federator: Federator,
}

/// A gateway that manages namespaces, and has these besides the stock one.
pub fn cluster(name: &str, namespaces: &[&str]) -> Backend {
    let backend = Backend::gateway(name);
    backend.set(|quirks| quirks.manages_namespaces = true);
    for namespace in namespaces {
        backend.add_namespace(namespace, &[]);
    }
    backend
}

impl TwoTenants {
    /// `echo` and the secret `token` are in every namespace of both backends.
    pub async fn start(routing: &str) -> Self {
        let [east, hush] =
            ["east", "hush-site"].map(|name| cluster(name, &["team-a", "hush-space"]));
        for backend in [&east, &hush] {
            for namespace in ["team-a", "hush-space", DEFAULT_NAMESPACE] {
                let is_granted = (backend.name(), namespace) == ("east", "team-a");
                let mark = if is_granted { "own" } else { HIDDEN };
                for name in ["echo".to_owned(), format!("{mark}-fn")] {
                    backend.plant(function(&name).namespace(namespace).tag(mark));
                    backend.log(&format!("{name}.{namespace}"), &format!("{mark} line"));
                }
                backend.plant_secret(namespace, "token", mark);
                backend.plant_secret(namespace, &format!("{mark}-secret"), mark);
            }
        }
        let federator = Federator::start(&[&east, &hush], &format!("{USERS}{routing}")).await;
        Self { east, hush, federator }
    }

    pub async fn edit(&self, routing: &str) {
        self.federator.edit(&format!("{USERS}{routing}")).await;
    }
}

/// Expects an answer whose headers and body have none of these words.
#[track_caller]
pub fn without(words: &[&str], reply: Reply) -> Reply {
    let all = format!("{:?} {}", reply.headers, reply.text()).to_lowercase();
    for word in words {
        assert!(!all.contains(word), "`{word}` shows: {reply:?}");
    }
    reply
}
