//! Black-box tests of what steers and guards single calls.

mod cors;
mod limits;
mod logins;
mod pickers;
mod private;
mod proxies;
mod rules;
mod sticky;

use crate::support::*;

const USERS: &str = "auth:
  users:
    admin: {password_file: admin-password, role: admin}
    app: {password_file: app-password, role: caller, namespaces: openfaas-fn}
    viewer: {password_file: viewer-password, role: viewer}
    deployer: {password_file: deployer-password, role: deployer, namespaces: openfaas-fn}
    other: {password_file: other-password, role: admin, namespaces: elsewhere}";

/// `keys` are those of the route of `shop`. Everything goes on east and then west.
fn routing(keys: &str) -> String {
    format!(
        "{USERS}
domains: {{shop.example.com: /function/shop, one.example.com: /release/shop/v1}}
routes:
  - {{match: {{names: shop}}, revisions: true, {keys}}}
  - backends: [east, west]"
    )
}

/// `shop` has the revisions 1.0.0 and 2.0.0, and `echo` has no settings.
async fn shop(keys: &str) -> (Backend, Backend, Federator) {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], &routing(keys)).await;
    for spec in [function("shop").tag("1.0.0"), function("shop").tag("2.0.0"), function("echo")] {
        federator.deploy(spec).await.expect(202);
    }
    (east, west, federator)
}

/// `REVISION BACKEND`, or the status of a refusal.
async fn reached(call: Call) -> String {
    match call.await {
        reply if reply.is_own() => reply.status.to_string(),
        reply => format!("{} {}", reply.header("x-federation-revision").unwrap(), reply.backend()),
    }
}

fn as_user(call: Call, user: &str) -> Call {
    call.header("authorization", &basic(user, &password(user)))
}

/// Returns once the function has switched protocols. The tunnel lasts as long as the result.
async fn open_websocket(federator: &Federator, more: &str) -> (Raw, String) {
    let mut raw = federator.raw().await;
    raw.send(format!("GET /function/shop HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: websocket\r\n{more}\r\n")).await;
    let head = raw.head().await;
    (raw, head)
}

fn accept_websockets(backend: &Backend) {
    backend.serve("shop-2-0-0", async |request| {
        tokio::spawn(async move {
            let mut io = hyper_util::rt::TokioIo::new(hyper::upgrade::on(request).await.unwrap());
            tokio::io::copy(&mut io, &mut tokio::io::sink()).await
        });
        respond(101, &[("connection", "upgrade"), ("upgrade", "websocket")], "")
    });
}
