//! `check --no-secrets`, `plan --team`, and teams in `status` and `explain`.

use super::{as_user, ask, command, run};
use crate::support::api_server::route_object;
use crate::support::{Federator, east_and_west, function};

const MAIN: &str = "
auth:
  users:
    admin: {password_file: admin-password, role: admin}
    a: {password_file: a-password, role: deployer, namespaces: [openfaas-fn]}
routes: [{name: all, backends: [east, west]}]
teams: {a: {file: a.yaml}}";

#[tokio::test]
async fn check_needs_no_secrets_and_covers_the_teams_files() {
    let directory = tempfile::tempdir().unwrap();
    let write = |name, text: &str| std::fs::write(directory.path().join(name), text).unwrap();
    let check = async |words| run(command("", words).current_dir(&directory)).await;
    write(
        "main.yaml",
        &format!(
            "{MAIN}\nbackends: {{east: {{url: 'https://east', tls: {{ca_file: ca}}}}, west: {{url: 'http://west'}}}}"
        ),
    );
    check("check main.yaml --no-secrets").await.fails(&["a.yaml", "no such file"]);
    write("a.yaml", "\u{feff}routes:\r\n  - backends: [wset]\r\n");
    check("check main.yaml --no-secrets").await.fails(&["a.yaml:2", "did you mean `west`?"]);
    write("a.yaml", "routes: [{backends: [west]}]");
    check("check main.yaml --no-secrets").await.exits(0).shows(&["routes 2"]);
    check("check main.yaml").await.fails(&["ca_file"]);
}

#[tokio::test]
async fn a_deployer_previews_the_teams_file_or_manifests() {
    let (east, west) = east_and_west();
    let federator = Federator::with(&[&east, &west], MAIN)
        .file("a.yaml", "routes: [{name: near, backends: [east]}]")
        .start()
        .await;
    federator.deploy(function("shop")).await.expect(202);
    let plan = async |text: &str| {
        federator.routing().write("new.yaml", text);
        run(&mut as_user(&federator, "a", "plan --team new.yaml")).await
    };
    plan("routes: [{backends: [east]}]").await.exits(0).shows(&["No function would change"]);
    plan("routes: []").await.exits(3).shows(&["create", "shop", "west"]);
    plan(&route_object("a", "shop", "backends: [east], private: true"))
        .await
        .exits(3)
        .shows(&["need a login"]);
    plan("routes:\n- {namespace: other}").await.fails(&["new.yaml:2", "not the team's"]);
    for (spec, cause) in [
        ("releases: {shop: {current: 0123456}}", "Put it in quotes"),
        ("releases: {shop: {current: {1.10: 1}}}", "`spec.yaml`"),
        ("releases: {shop: {current: {'2': 1}}}", "`spec.yaml`"),
        ("match: {annotations: {country: NO}}, private: true", "Put it in quotes"),
        ("match: {names: shop}", "sets nothing"),
        ("yaml: 'backends:'", "`backends` is empty"),
        ("yaml: 'private: true', backends: [east]", "only `priority`"),
    ] {
        plan(&route_object("a", "shop", spec)).await.fails(&[cause]);
    }
    for spec in [
        "backends: [east], match: {annotations: {}}, releases: {other: {current: {'1.10': 9, 1.2.3: 1}}}",
        "backends: [east], releases: {other: {current: '0123456'}}",
        "yaml: '{backends: [east], releases: {other: {current: {2.0: 1}}}}'",
    ] {
        plan(&route_object("a", "shop", spec)).await.exits(0);
    }
    let too_many = (0..=2_000).map(|index| route_object("a", &format!("r{index}"), "timeout: 1s"));
    plan(&String::from_iter(too_many)).await.fails(&["2000 objects"]);
    ask(&federator, "plan --team new.yaml").await.fails(&["not under `teams`"]);
    assert!(!west.has("shop"));

    // The teams keep their routes in a preview of the main file.
    ask(&federator, "plan routes.yaml").await.exits(0);
    ask(&federator, "explain shop")
        .await
        .exits(0)
        .shows(&["Backends", "all, then a/near"])
        .shows(&["west", "route a/near"]);
    federator.reload_after(|routing| routing.write("a.yaml", "routes: [{backends: [mars]}]")).await;
    ask(&federator, "status")
        .await
        .exits(3)
        .shows(&["Team a", "a.yaml:1", "mars"])
        .shows(&["file a.yaml"]);
}
