//! Routes and the ConfigMap, from a real API server, under the chart's own service account.

use serde_json::{Value, json};

use crate::support::api_server::{ApiServer, config_map, route_object};
use crate::support::*;

const TEAMS: &str = "
auth:
  users:
    admin: {password_file: admin-password, role: admin}
    a: {password_file: a-password, role: deployer, namespaces: [team-a]}
    b: {password_file: b-password, role: deployer, namespaces: [team-b, team-b-test], backends: [west]}
teams: {a: {kubernetes: team-a}, b: {kubernetes: team-b}}";
const BOTH_TEAMS: &str = "kubernetes.routeNamespaces={team-a,team-b}";
const PRIVATE: &str = "match: {names: [shop]}, backends: [west], private: true";

struct TeamsOnKubernetes {
    server: ApiServer,
    east: Backend,
    west: Backend,
}

impl TeamsOnKubernetes {
    async fn start(values: &str) -> Self {
        let server = ApiServer::start(&["team-a", "team-b"]).await;
        let (east, west) = east_and_west();
        for backend in [&east, &west] {
            ["team-a", "team-b", "team-b-test"]
                .iter()
                .for_each(|name| backend.add_namespace(name, &[]));
        }
        let world = Self { server, east, west };
        world.install(values);
        world
    }

    fn install(&self, values: &str) {
        self.server.helm("unused", values);
        if values.contains("routeNamespaces") && !values.contains("installDefinition=false") {
            self.server.kubectl(
                "wait --for=condition=Established crd/federationroutes.federation.openfaas.com",
            );
        }
    }

    fn launch(&self, routing: &str, url: &str) -> Launch {
        Federator::with(&[&self.east, &self.west], routing)
            .env("KUBECONFIG", &self.server.pods_kubeconfig(url))
    }

    async fn federator(&self) -> Federator {
        self.launch(TEAMS, &self.server.url()).start().await
    }

    /// Applies it, and returns its condition once that is about this version.
    async fn verdict(&self, namespace: &str, name: &str, spec: &str) -> Value {
        self.server.apply(&route_object(namespace, name, spec));
        eventually_some("a verdict", async || {
            let object = self.server.get(&format!("federationroute {name} -n {namespace}"));
            let condition = object["status"]["conditions"][0].clone();
            (condition["observedGeneration"] == object["metadata"]["generation"])
                .then_some(condition)
        })
        .await
    }
}

async fn await_call(federator: &Federator, name: &str, status: u16) {
    eventually_eq(name, status, async || federator.call(name).await.status).await;
}

async fn await_trouble(federator: &Federator, team: usize, words: &str) {
    eventually_eq("the team's trouble", words, async || {
        let trouble = federator.report("status").await["teams"][team]["trouble"].to_string();
        if trouble.contains(words) { words.to_owned() } else { trouble }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs etcd, kube-apiserver, kubectl and helm"]
async fn routes_are_applied_judged_and_outlast_a_bad_edit_and_a_restart() {
    let world = TeamsOnKubernetes::start(BOTH_TEAMS).await;
    let (mut federator, other) = (world.federator().await, world.federator().await);
    assert_eq!(world.verdict("team-a", "shop", PRIVATE).await["status"], "True");
    world
        .verdict("team-a", "rest", "backends: [east], priority: -1, rollout: {steps: [0.5]}")
        .await;
    eventually_eq("the routes", 2, async || {
        federator.report("status").await["teams"][0]["routes"].clone()
    })
    .await;
    federator.login("a").deploy(function("shop")).await.expect(202);
    assert!(world.west.has("shop-1.team-a") && world.east.function_names().is_empty());
    assert_eq!(federator.report("explain/shop.team-a").await["routes"]["backends"], "a/shop");
    await_call(&other, "shop.team-a", 401).await;

    for (case, spec, cause) in [
        ("foreign backend", "backends: [east]", "the team has no backend `east`"),
        ("foreign namespace", "namespace: team-a", "`team-a` is not the team's"),
        ("URL as a picker", "picker: 'http://example.com/pick'", "is no function name"),
        ("misspelt key", "privat: true", "did you mean `private`?"),
        ("null value", "private: null", "`spec.private`"),
        ("tag read as a number", "releases: {shop: {current: 1.10}}", "Put it in quotes"),
        ("whole tag", "releases: {shop: {current: 2.0}}", "Put it in quotes"),
        ("tag as a key", "releases: {shop: {current: {1.10: 90, v2: 10}}}", "`spec.yaml`"),
        ("country", "match: {annotations: {country: NO}}, private: true", "Put it in quotes"),
        ("nothing to do", "match: {names: [shop]}", "sets nothing"),
    ] {
        println!("case: {case}");
        let condition = world.verdict("team-b", "bad", spec).await;
        assert!(
            condition["status"] == "False" && condition["message"].to_string().contains(cause),
            "{condition}"
        );
    }
    world
        .verdict("team-b", "test", "match: {annotations: {env: test}}, namespace: team-b-test")
        .await;
    eventually_eq("the routes", 1, async || {
        federator.report("status").await["teams"][1]["routes"].clone()
    })
    .await;
    federator.login("b").deploy(function("mail").annotation("env", "test")).await.expect(202);
    assert!(world.west.has("mail.team-b-test"));

    let refused = world.verdict("team-a", "shop", "backends: [mars]").await;
    assert!(refused["message"].to_string().contains("generation 1 stays in force"), "{refused}");
    let table = world.server.kubectl("get federationroutes -n team-a");
    assert!(table.contains("ACCEPTED") && table.contains("no backend `mars`"), "{table}");

    let exported = world
        .server
        .kubectl("get federationroutes -n team-b --field-selector metadata.name=test -o yaml");
    let plan = federator.login("b").post("/system/federation/plan/team").body(exported).await;
    assert_eq!(plan.expect(200).json()["changes"], json!([]));

    let versions = || world.server.get("federationroutes -A")["items"].take();
    let writes = || {
        let metrics = world.server.kubectl("get --raw /metrics");
        let is_patch = |line: &&str| {
            ["apiserver_request_total", "federationroutes", "subresource=\"status\""]
                .iter()
                .all(|word| line.contains(word))
        };
        Vec::from_iter(metrics.lines().filter(is_patch).map(str::to_owned))
    };
    world.west.await_listings(8).await;
    let before = (versions(), writes());
    federator.restart().await;
    federator.call("shop.team-a").await.expect_own(401);
    federator.call("mail.team-b-test").await.expect(200);
    world.west.await_listings(16).await;
    assert_eq!((versions(), writes()), before);
    assert!(!before.1.is_empty());

    world.server.kubectl("delete federationroute shop -n team-a");
    await_call(&federator, "shop.team-a", 200).await;
}

#[tokio::test]
#[ignore = "needs etcd, kube-apiserver, kubectl and helm"]
async fn a_route_means_what_was_typed_or_is_refused_and_flux_can_tell() {
    let world = TeamsOnKubernetes::start(BOTH_TEAMS).await;
    let status = || world.server.get("federationroute shop -n team-a")["status"].take();
    world.server.apply(&route_object("team-a", "shop", PRIVATE));
    assert_eq!(status(), json!({"observedGeneration": -1}));
    let federator = world.federator().await;
    federator.login("a").deploy(function("shop")).await.expect(202);

    // The API server takes this apply for the removal of `private`.
    let emptied = world.verdict("team-a", "shop", &PRIVATE.replace("true", "null")).await;
    assert!(emptied["message"].to_string().contains("`spec.private`"), "{emptied}");
    federator.call("shop.team-a").await.expect_own(401);
    let stalled = status()["conditions"][1].take();
    assert_eq!((&stalled["type"], &stalled["status"]), (&json!("Stalled"), &json!("True")));
    assert_eq!(status()["observedGeneration"], 2);

    let text =
        "priority: 3, yaml: '{revisions: true, releases: {cart: {current: {1.10: 1, 1.1: 0}}}}'";
    assert_eq!(world.verdict("team-a", "shop", text).await["status"], "True");
    assert_eq!(status()["conditions"].as_array().unwrap().len(), 1);
    for tag in ["1.10", "1.1"] {
        federator.login("a").deploy(function("cart").tag(tag)).await.expect(202);
    }
    assert_eq!(federator.call("cart.team-a").await.header("x-federation-revision"), Some("1.10"));
}

#[tokio::test]
#[ignore = "needs etcd, kube-apiserver, kubectl and helm"]
async fn a_broken_watch_and_a_lost_api_server_stop_no_call_and_loosen_nothing() {
    let mut world = TeamsOnKubernetes::start(BOTH_TEAMS).await;
    let link = Relay::to(world.server.port.address).await;
    let mut federator = world.launch(TEAMS, &format!("https://{}", link.address)).start().await;
    for spec in [
        function("shop").namespace("team-a"),
        function("open").namespace("team-a"),
        function("free"),
    ] {
        federator.deploy(spec.on("west")).await.expect(202);
    }
    let load = Load::paced(&federator, "/function/open.team-a", 1, || ms(50));

    link.point_at(None);
    link.cut();
    await_trouble(&federator, 0, "not answering").await;
    world.server.apply(&route_object("team-a", "shop", PRIVATE));
    link.point_at(Some(world.server.port.address));
    await_call(&federator, "shop.team-a", 401).await;

    world.server.kill();
    await_trouble(&federator, 0, "not answering").await;
    load.await_calls(5).await;
    federator.login("a").deploy(function("more")).await.expect(202);
    load.expect_no_failure().await;

    federator.restart().await;
    federator.call("shop.team-a").await.expect_own(503);
    federator.login("a").deploy(function("late")).await.expect(503).naming(&["team a", "unknown"]);
    federator.call("free").await.expect(200);

    world.server.restore().await;
    await_call(&federator, "shop.team-a", 401).await;
    assert_eq!(world.verdict("team-a", "shop", "backends: [west]").await["status"], "True");
    await_call(&federator, "shop.team-a", 200).await;
}

#[tokio::test]
#[ignore = "needs etcd, kube-apiserver, kubectl and helm"]
async fn a_missing_definition_or_right_is_named_and_is_not_taken_for_no_routes() {
    let world = TeamsOnKubernetes::start(
        "kubernetes.routeNamespaces={team-a},kubernetes.installDefinition=false",
    )
    .await;
    let mut federator = world.federator().await;
    await_trouble(&federator, 0, "install the definition").await;
    await_trouble(&federator, 1, "403").await;
    federator.login("a").deploy(function("shop")).await.expect(503);

    world.install("kubernetes.routeNamespaces={team-a}");
    await_trouble(&federator, 0, "null").await;
    federator.login("a").deploy(function("shop")).await.expect(202);
    federator.login("b").deploy(function("shop")).await.expect(503);

    // With no record of its last good version, a refused object leaves its team unknown.
    let remove = json!([{"op": "remove", "path": "/rules/1"}]);
    world
        .server
        .kubectl(&format!("patch role faas-federated-routes -n team-a --type=json -p {remove}"));
    world.server.apply(&route_object("team-a", "shop", PRIVATE));
    await_trouble(&federator, 0, "verdicts cannot be written").await;
    world.server.apply(&route_object("team-a", "shop", "backends: [mars]"));
    federator.restart().await;
    federator.call("shop.team-a").await.expect_own(503);
    assert_eq!(
        world
            .server
            .get("clusterroles,clusterrolebindings -l app.kubernetes.io/name=faas-federated")["items"],
        json!([])
    );
}

#[tokio::test]
#[ignore = "needs etcd, kube-apiserver, kubectl and helm"]
async fn the_config_map_is_followed_and_told_of_each_load() {
    let mut world = TeamsOnKubernetes::start("kubernetes.followConfigMap=true").await;
    let launch = world
        .launch("default: [east]", &world.server.url())
        .args(&["--config-map", "faas-federated"]);
    let render = |text| Federator::with(&[&world.east, &world.west], text).text();
    let [east, west, bad] = ["default: [east]", "default: [west]", "default: [wset]"].map(render);
    world.server.apply(&config_map(&east));
    let mut federator =
        launch.file("routing.yaml", &east).args(&["--config", "routing.yaml"]).start().await;
    let await_default = async |federator: &Federator, name: &str| {
        let explain = || federator.post("/system/federation/explain").json(function("new"));
        eventually_eq("the default", name, async || {
            explain().await.json()["calls"][0]["backends"][0].clone()
        })
        .await;
    };
    let await_event = async |words: &str| {
        eventually(words, async || {
            world
                .server
                .kubectl("get events --field-selector involvedObject.name=faas-federated")
                .contains(words)
        })
        .await;
    };

    world.server.apply(&config_map(&west));
    await_default(&federator, "west").await;
    await_event(&format!(
        "{} is in force",
        federator.report("status").await["config"]["hash"].as_str().unwrap()
    ))
    .await;
    world.server.apply(&config_map(&format!("{west}teams: {{admin: {{file: team.yaml}}}}")));
    await_event("team.yaml: cannot read it").await;
    world.server.apply(&config_map(&west));
    await_default(&federator, "west").await;
    world.server.apply(&config_map(&bad));
    await_event("unknown backend `wset`").await;
    await_default(&federator, "west").await;
    federator.restart().await;
    await_default(&federator, "east").await;
    eventually("the refusal", async || {
        federator.report("status").await["config"]["error"].is_string()
    })
    .await;

    world.server.apply(&config_map(&west));
    world.server.kill();
    federator.restart().await;
    await_default(&federator, "east").await;
    assert!(
        federator.report("status").await["config"]["config_map"]
            .to_string()
            .contains("not answering")
    );
    world.server.restore().await;
    await_default(&federator, "west").await;
}
