//! Each backend gets its own environment, labels and registry.

use serde_json::{Value, json};

use crate::convergence::fixtures::*;

fn west_with(overrides: &str) -> String {
    format!("{BOTH}\nbackends: {{east: {{$east}}, west: {{$west, overrides: {overrides}}}}}")
}

const WEST: &str = "{env: {REGION: eu, DB: override}, labels: {tier: edge}, \
                    images: {example/: near/, example/echo: mirror.eu/echo}}";

fn regional() -> Spec {
    echo("1")
        .env("DB", "east-db")
        .env("DB@west", "west-db")
        .label("min", "1")
        .label("min@WEST", "3")
}

fn env(backend: &Backend) -> Value {
    backend.function("echo").map(|mut copy| copy.spec["envVars"].take()).unwrap_or_default()
}

#[tokio::test]
async fn the_most_specific_value_wins_and_listings_show_the_deploy() {
    let routing = west_with(WEST);
    let (east, west) = (Backend::gateway("east"), Backend::start("west", Kind::FaasdGateway));
    east.set(|quirks| quirks.never_ready = true);
    let federator = Federator::start(&[&east, &west], &routing).await;
    federator.deploy(regional()).await.expect(202);

    assert_eq!(env(&east), json!({"TAG": "1", "DB": "east-db"}));
    assert_eq!(env(&west), json!({"TAG": "1", "DB": "west-db", "REGION": "eu"}));
    let on_west = west.function("echo").unwrap();
    assert_eq!(on_west.spec["labels"], json!({"min": "3", "tier": "edge"}));
    assert_eq!(on_west.image(), "mirror.eu/echo:1");
    assert!(!east.writes().iter().any(|write| write.text().contains("west-db")));
    assert!(!west.writes().iter().any(|write| write.text().contains("east-db")));

    let shown = federator.get("/system/function/echo?backend=west").await.expect(200).json();
    assert_eq!((&shown["image"], &shown["labels"]["min"]), (&json!("example/echo:1"), &json!("1")));
    assert_eq!(shown["labels"]["min@WEST"], "3");
    assert!(shown["labels"]["tier"].is_null() && !shown.to_string().contains("REGION"));
    await_drift(&federator, &[]).await;
}

#[tokio::test]
async fn explain_shows_what_differs_without_the_environments_values() {
    let (_east, _west, federator) = with_echo(&west_with(WEST)).await;
    federator.deploy(regional()).await.expect(202);
    let planned = federator.post("/system/federation/explain").json(regional()).await.json();
    for report in [federator.report("explain/echo").await, planned] {
        let expected =
            ["image mirror.eu/echo:1", "env DB", "env REGION", "label min=3", "label tier=edge"];
        assert_eq!(report["backends"][1]["overrides"], json!(expected));
        assert!(
            report["backends"][0]["overrides"].is_null() && !report.to_string().contains("-db")
        );
    }
}

#[tokio::test]
async fn bad_keys_and_misspelt_annotations_change_nothing() {
    let (east, west) = east_and_west();
    let users = "auth: {users: {admin: {password_file: admin-password, role: admin}, \
                 al: {password_file: al-password, role: deployer, backends: east}}}";
    let federator = Federator::start(&[&east, &west], users).await;
    for (case, spec, words) in [
        ("misspelt backend", echo("1").env("DB@wset", "hunter2"), ["DB@wset", "east, west"]),
        ("no backend", echo("1").label("min@", "1"), ["min@", "east, west"]),
        ("no key before the backend", echo("1").env("@west", "hunter2"), ["@west", "no key"]),
        ("empty key", echo("1").env("", "hunter2"), ["key", "empty"]),
        (
            "one backend, two spellings",
            echo("1").env("A@west", "1").env("A@WEST", "2"),
            ["A@west", "twice"],
        ),
        ("two backends", echo("1").env("A@west@east", "1"), ["A@west@east", "east, west"]),
        (
            "override of an annotation",
            echo("1").federation("copies@west", "1"),
            ["did you mean", "federation.copies"],
        ),
        (
            "misspelt annotation",
            echo("1").federation("canry", "10"),
            ["canry", "federation.canary"],
        ),
        (
            "capital in an annotation",
            echo("1").federation("Gateway", "west"),
            ["did you mean", "federation.gateway"],
        ),
        (
            "misspelt prefix",
            echo("1").annotation("com.openfaas.federaton.copies", "1"),
            ["federaton", "federation.copies"],
        ),
    ] {
        println!("case: {case}");
        let refusal = federator.create(spec).await.expect(400).naming(&words);
        assert!(!refusal.text().contains("hunter2"));
    }
    let hidden = federator.login("al").create(echo("1").env("DB@west", "x")).await.expect(400);
    assert!(hidden.text().ends_with("The choices are: east\n"), "{hidden:?}");
    assert_unwritten(&[&east, &west]);
    federator.create(echo("1").federation("region", "eu")).await.expect(202);
}

#[tokio::test]
async fn a_repair_applies_overrides_too() {
    let (_east, west, federator) = with_echo(&west_with(WEST)).await;
    federator.deploy(regional()).await.expect(202);
    west.await_listings(8).await;
    west.wipe();
    let expected = json!({"TAG": "1", "DB": "west-db", "REGION": "eu"});
    eventually_eq("west's environment", expected, async || env(&west)).await;
}

#[tokio::test]
async fn an_edit_of_overrides_is_previewed_and_goes_one_backend_at_a_time() {
    let (east, west, federator) = with_echo(BOTH).await;
    let any = "overrides: {env: {REGION: any}}";
    let edited = format!("{BOTH}\nbackends: {{east: {{$east, {any}}}, west: {{$west, {any}}}}}");
    let plan = federator.post("/system/federation/plan").body(federator.routing().render(&edited));
    let plan = plan.await.expect(200).json();
    assert_eq!(findings(&plan["changes"]), ["rewrite echo east", "rewrite echo west"]);

    east.set_ready("echo", false);
    east.set(|quirks| quirks.never_ready = true);
    federator.edit(&edited).await;
    eventually_eq("east's region", "any", async || env(&east)["REGION"].take()).await;
    assert!(await_drift(&federator, &["old echo west"]).await.contains("overrides have changed"));
    assert_at_rest(&[&west]).await;
    assert_eq!(federator.call("echo").await.expect(200).backend(), "west");

    east.set_ready("echo", true);
    eventually_eq("west's region", "any", async || env(&west)["REGION"].take()).await;
    await_drift(&federator, &[]).await;
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn an_image_that_was_changed_on_a_backend_is_reported_and_kept() {
    let (east, west, federator) = with_echo(BOTH).await;
    west.edit("echo", |copy| copy.spec["image"] = json!("example/echo:hotfix"));
    assert!(await_drift(&federator, &["edited echo west"]).await.contains("hotfix"));
    assert_at_rest(&[&east, &west]).await;

    federator.deploy(echo("2")).await.expect(202);
    await_drift(&federator, &[]).await;
}

#[tokio::test]
async fn a_deploy_that_one_backend_refuses_for_a_secret_changes_no_other() {
    let (east, west, federator) = with_echo(BOTH).await;
    east.plant_secret(DEFAULT_NAMESPACE, "key", "east's");
    east.forget_requests();

    let refusal = federator.deploy(echo("2").field("secrets", ["key"])).await.expect(400);
    refusal.naming(&["west: it answered 400", "east: it was left as it was"]);
    assert_unwritten(&[&east]);
    federator.call("echo").pinned("west").await.expect(200);
    assert_eq!(west.image("echo").unwrap(), "example/echo:1");
}

#[tokio::test]
async fn plan_warns_of_a_secret_that_a_new_copy_will_lack() {
    let (east, _west, federator) = with_echo(ONLY_EAST).await;
    east.plant_secret(DEFAULT_NAMESPACE, "key", "east's");
    federator.deploy(echo("2").field("secrets", ["key"])).await.expect(202);
    let warnings = async |text: &str| {
        let plan = federator.post("/system/federation/plan").body(federator.routing().render(text));
        plan.await.expect(200).json()["warnings"].take()
    };
    let lack = "echo.openfaas-fn needs secrets that west does not list: key";
    assert_eq!(warnings(BOTH).await, json!([lack]));
    assert_eq!(
        warnings(&format!("{BOTH}\nsecrets: [{{name: key, file: key}}]"))
            .await
            .as_array()
            .unwrap()
            .len(),
        1
    );

    federator.deploy(echo("3").env("DB@east", "east-db")).await.expect(202);
    assert!(warnings(BOTH).await.to_string().contains("no value of its own for west"));
}

#[tokio::test]
async fn a_prefix_fits_an_images_full_name() {
    let west = Backend::gateway("west");
    let text =
        "backends: {west: {$west, overrides: {images: {docker.io/: hub.test/, own/: own.test/}}}}";
    let federator = Federator::start(&[&west], text).await;
    for (deployed, sent) in [
        ("shop/cart:1", "hub.test/shop/cart:1"),
        ("nginx:1", "hub.test/library/nginx:1"),
        ("index.docker.io/nginx:1", "hub.test/library/nginx:1"),
        ("own/cart:1", "own.test/cart:1"),
        ("localhost/cart:1", "localhost/cart:1"),
        ("other.test/cart:1", "other.test/cart:1"),
    ] {
        federator.deploy(function("cart").image(deployed)).await.expect(202);
        assert_eq!(west.function("cart").unwrap().spec["image"], sent);
    }
}
