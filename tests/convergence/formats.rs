//! The stored formats, as `docs/contributing/formats.md` defines it. The samples are frozen: never change them.

use aws_lc_rs::hmac;
use serde_json::{Value, json};

use crate::convergence::fixtures::*;

fn samples(file: &str) -> Value {
    samples_of(1, file)
}

fn samples_of(version: u32, file: &str) -> Value {
    let root = env!("CARGO_MANIFEST_DIR");
    let path = format!("{root}/tests/fixtures/formats-v{version}/{file}.json");
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn plant(backend: &Backend, sample: &str) {
    plant_of(1, backend, sample);
}

fn plant_of(version: u32, backend: &Backend, sample: &str) {
    let copy = &samples_of(version, "stamps")[sample];
    let name = copy["name"].as_str().unwrap();
    let image = copy["content"]["request"]["image"].as_str().unwrap_or("example/plain:1");
    backend.plant(function(name).image(image).field("annotations", &copy["annotations"]));
}

#[tokio::test]
async fn the_sample_stamps_open() {
    let (east, west) = east_and_west();
    ["plain", "sealed", "split", "revision"].into_iter().for_each(|sample| plant(&east, sample));
    let federator = Federator::start(&[&east, &west], BOTH).await;
    await_drift(&federator, &["pending plain west"]).await;
    assert_eq!(federator.function_names().await, ["derek", "echo", "large", "plain"]);
    federator.post("/release/derek/0.6.0/").await.expect(200);

    for sample in ["sealed", "split", "revision"].map(|sample| samples("stamps")[sample].take()) {
        let (slot, content) = (sample["name"].as_str().unwrap(), &sample["content"]);
        let copy = west.function(slot).unwrap();
        assert_eq!(copy.spec["envVars"], content["request"]["envVars"]);
        assert_eq!(open_stamp(&copy.stamp(), slot), *content);
    }
}

#[tokio::test]
async fn the_sample_tombstones_remove_what_they_name() {
    let (east, west) = east_and_west();
    ["sealed", "revision", "split"].into_iter().for_each(|sample| plant(&west, sample));
    for name in samples("tombstones").as_array().unwrap() {
        east.plant_secret(DEFAULT_NAMESPACE, name.as_str().unwrap(), "removed");
    }
    let federator = Federator::start(&[&east, &west], BOTH).await;
    // The third tombstone is older than the copy that it names.
    assert_eq!(federator.function_names().await, ["large"]);
    await_no_tombstones(&[&east]).await;
    assert_eq!(west.function_names(), ["large"]);
}

#[tokio::test]
async fn revisions_keep_their_sample_names() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], "routes: [{revisions: true}]").await;
    for sample in samples("revisions").as_array().unwrap() {
        let [name, image, slot] = [0, 1, 2].map(|field| sample[field].as_str().unwrap());
        federator.deploy(function(name).image(image)).await.expect(202);
        assert_eq!(east.image(slot).as_deref(), Some(image), "{:?}", east.function_names());
    }
}

#[tokio::test]
async fn what_is_written_today_follows_the_document() {
    let (east, west, federator) = with_echo(BOTH).await;
    let content = open_stamp(&stamp_on(&east, "echo"), "echo");
    let millis = content["rank"][0].as_i64().unwrap();
    assert!((0..600_000).contains(&(jiff::Timestamp::now().as_millisecond() - millis)));
    let request = echo("1").field("labels", json!({})).field("annotations", json!({}));
    let expected = json!({
        "name": "echo", "namespace": DEFAULT_NAMESPACE, "owner": "admin", "origin": "implied",
        "backends": ["east", "west"], "rank": [millis, content["rank"][1], 0], "request": request,
    });
    assert_eq!(content, expected);
    let claim = format!("echo::{millis}-{:08x}", content["rank"][1].as_u64().unwrap());
    assert_eq!(east.function("echo").unwrap().spec["annotations"][CLAIM], claim);

    take_down(&west, &federator).await;
    federator.remove("echo").await.expect(202);
    let name = tombstones(&east).remove(0);
    let (claim, signature) = name.rsplit_once('.').unwrap();
    let generation = claim.strip_prefix("faas-federated-tombstone.v1.echo.").unwrap();
    let (removed_at, write) = generation.split_once('-').unwrap();
    assert!(removed_at.parse::<i64>().unwrap() > millis && write.len() == 8);
    assert_eq!(signature, signature_of(claim));
}

fn signature_of(claim: &str) -> String {
    let key = root_key().expand(&[b"tombstone v1"], hmac::HMAC_SHA256).unwrap().into();
    let tag = hmac::sign(&key, format!("{DEFAULT_NAMESPACE}/{claim}").as_bytes());
    data_encoding::HEXLOWER.encode(&tag.as_ref()[..16])
}

fn sample_mark(name: &str) -> String {
    samples_of(2, "marks")[name].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn the_sample_tombstones_for_some_backends_remove_only_from_those() {
    let (east, west) = east_and_west();
    for backend in [&east, &west] {
        ["sealed", "revision"].into_iter().for_each(|sample| plant(backend, sample));
    }
    for sample in ["removed", "removed_revision"] {
        east.plant_secret(DEFAULT_NAMESPACE, &sample_mark(sample), "removed");
    }
    let federator = Federator::start(&[&east, &west], ONLY_WEST).await;
    await_no_tombstones(&[&east, &west]).await;
    assert!(east.function_names().is_empty());
    assert_eq!(federator.function_names().await, ["derek", "echo"]);
}

/// A call's status while west's copy is not ready, and west holds this mark. It is 200 if east's
/// copy, which is outside the route, serves, and 503 if the mark holds the fence.
async fn status_with_mark(mark: &str) -> u16 {
    let (east, west) = east_and_west();
    [&east, &west].iter().for_each(|backend| plant(backend, "sealed"));
    west.set_ready("echo", false);
    west.set(|quirks| quirks.no_scale_from_zero = true);
    west.plant_secret(DEFAULT_NAMESPACE, mark, "removed");
    let federator = Federator::start(&[&east, &west], ONLY_WEST).await;
    federator.call("echo").await.status
}

#[tokio::test]
async fn the_sample_move_holds_the_fence_and_nothing_like_it_does() {
    let moved = sample_mark("moved");
    assert_eq!(status_with_mark(&moved).await, 503);

    let (claim, signature) = moved.rsplit_once('.').unwrap();
    let signed = |claim: String| format!("{claim}.{}", signature_of(&claim));
    for mark in [
        format!("{claim}.{}", "0".repeat(32)),
        format!("{}.{signature}", claim.replace("1767225600000", "1767225600001")),
        signed(claim.replace(".v2.", ".v3.")),
        signed(claim.replace(".moved.", ".paused.")),
    ] {
        assert_eq!(status_with_mark(&mark).await, 200, "{mark}");
    }
}

#[tokio::test]
async fn the_sample_stamp_with_a_grant_outranks_nothing_outside_it() {
    let (east, west) = east_and_west();
    east.plant(function("echo").field("annotations", &samples_of(2, "stamp")["annotations"]));
    plant(&west, "sealed");
    let federator = Federator::start(&[&east, &west], BOTH).await;
    await_drift(&federator, &["conflict echo east"]).await;
    assert_eq!(federator.call("echo").await.expect(200).backend(), "west");
}

#[tokio::test]
async fn the_sample_versions_of_a_secret_are_understood() {
    let mark = |name: &str| samples_of(3, "marks")[name].as_str().unwrap().to_owned();
    for (case, on_east, on_west, states) in [
        ("same version", "set", "set", ["current", "current"]),
        ("east is newer", "set_later", "set", ["current", "old"]),
        ("west has a value for itself", "set", "set_for_west", ["old", "own"]),
        ("removed on east", "unset", "set", ["present", "removing"]),
    ] {
        println!("case: {case}");
        let (east, west) = east_and_west();
        for (backend, sample) in [(&east, on_east), (&west, on_west)] {
            backend.plant_secret(DEFAULT_NAMESPACE, "db", "x");
            backend.plant_secret(DEFAULT_NAMESPACE, &mark(sample), "removed");
        }
        if on_west == "set_for_west" {
            west.plant_secret(DEFAULT_NAMESPACE, &mark("set_later"), "removed");
        }
        let federator = Federator::start(&[&east, &west], "sync: {settle: 1h}").await;
        assert_eq!(secret_states(&federator).await, states);
    }
}

#[tokio::test]
async fn the_sample_fingerprint_and_overrides_call_for_no_write() {
    let east = Backend::gateway("east");
    east.plant_secret(DEFAULT_NAMESPACE, "db", "hunter2");
    east.plant_secret(
        DEFAULT_NAMESPACE,
        samples_of(3, "marks")["set_from_file"].as_str().unwrap(),
        "removed",
    );
    let stamp = samples_of(3, "stamp");
    east.plant(
        function("echo")
            .image("mirror/echo:1")
            .label("tier", "edge")
            .field("annotations", &stamp["annotations"]),
    );
    let routing = "secrets: [{name: db, file: db}]\n\
         backends: {east: {$east, overrides: {env: {A: b}, labels: {tier: edge}, images: {example/: mirror/}}}}";
    let federator = Federator::with(&[&east], routing).file("db", "hunter2").start().await;
    east.await_listings(16).await;
    assert_unwritten(&[&east]);
    assert_eq!(federator.list().await[0]["image"], "example/echo:1");
}

#[tokio::test]
async fn the_sample_data_of_an_outer_federator_is_handed_back() {
    let east = Backend::gateway("east");
    let sample = samples_of(4, "outer");
    east.plant(function("echo").field("annotations", &sample["annotations"]));
    east.plant_secret(DEFAULT_NAMESPACE, sample["wrapped_mark"].as_str().unwrap(), "removed");
    let federator = Federator::start(&[&east], "").await;
    let ask = async |target| {
        federator.get(target).header("x-federation-sender", "0").await.json()[0].take()
    };
    assert_eq!(
        ask("/system/functions").await["annotations"][STAMP],
        sample["content"]["outer"][STAMP]
    );
    assert_eq!(ask("/system/secrets").await["name"], sample["mark"]);
}

#[tokio::test]
async fn the_sample_releases_are_understood() {
    for (version, sample, share, note) in [
        (3, "share", 25.0, "canary"),
        (3, "current", 100.0, ""),
        (3, "unready", 0.0, "deadline"),
        (3, "slow", 0.0, "300 ms, against current's 20 ms"),
        (3, "errors", 0.0, "3 of 4 calls, against current's 1 of 80"),
        (3, "rollback", 0.0, "rolled back"),
        (6, "replaced", 0.0, "replaced"),
        (6, "untested", 0.0, "too few calls"),
        (6, "sticky", 0.0, "sticky key"),
        (6, "4xx", 0.0, "4xx to 4 of 8 calls, against current's 1 of 150"),
    ] {
        let east = Backend::gateway("east");
        plant(&east, "revision");
        east.plant_secret(
            DEFAULT_NAMESPACE,
            samples_of(version, "releases")[sample].as_str().unwrap(),
            "removed",
        );
        let federator = Federator::start(&[&east], "routes: [{revisions: true}]").await;
        federator.deploy(function("derek").tag("0.1.0")).await.expect(202);
        let report = federator.report("revisions/derek").await["revisions"][1].take();
        assert_eq!(report["share"], share, "{sample}");
        assert!(report["note"].to_string().contains(note), "{report}");
    }
}

#[tokio::test]
async fn the_sample_revision_with_a_suffix_answers_to_its_name_and_its_tag() {
    let east = Backend::gateway("east");
    plant(&east, "revision");
    plant_of(6, &east, "suffixed");
    let federator = Federator::start(&[&east], "routes: [{revisions: true}]").await;
    for url in ["/release/derek/0.6.0+1a2b3c4d/", "/release/derek/0.6.0/", "/function/derek"] {
        let slot = federator.post(url).await.expect(200).json()["name"].take();
        assert_eq!(slot, samples_of(6, "stamps")["suffixed"]["name"], "{url}");
    }
    assert_eq!(federator.report("wait/derek").await["state"], "unknown");
}

#[tokio::test]
async fn the_sample_claim_locks_its_function_until_the_sample_recovery() {
    let east = Backend::gateway("east");
    plant_of(5, &east, "lost");
    let federator = Federator::start(&[&east], "routes: [{revisions: true}]").await;
    federator.call("derek").await.expect(503).naming(&["key is wrong"]);

    plant_of(5, &east, "recovers");
    eventually("the recovery to serve", async || federator.call("derek").await.status == 200).await;
    assert_eq!(federator.call("derek").await.json()["image"], "example/derek:0.5.0");
}

#[tokio::test]
async fn the_sample_heir_leaves_a_plain_revision_trusted() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], "routes: [{revisions: true}]").await;
    federator.deploy(function("plain").tag("1")).await.expect(202);
    drop(federator);
    east.unseal();
    plant_of(5, &east, "inherits");
    let routing = "routes: [{revisions: true}]\nreleases: {plain: {current: '1'}}";
    let federator = Federator::start(&[&east], routing).await;
    assert_eq!(federator.call("plain").await.expect(200).json()["image"], "example/plain:1");
}

#[tokio::test]
async fn the_sample_deploy_returns_to_its_home() {
    let (east, west) = east_and_west();
    plant_of(5, &east, "returns");
    plant_of(5, &west, "home");
    let routing = "routes: [{backends: [east, west], copies: 1}]";
    let _federator = Federator::start(&[&east, &west], routing).await;
    eventually("east's copy to go", async || east.function_names().is_empty()).await;
    assert_eq!(west.image("echo").as_deref(), Some("example/echo:2"));
}

#[tokio::test]
async fn the_sample_top_claim_is_the_name_that_routes_match() {
    let (east, west) = east_and_west();
    plant_of(5, &east, "nested");
    let routing = "routes: [{match: {names: [pay]}, backends: [east, west]}]";
    let _federator = Federator::start(&[&east, &west], routing).await;
    eventually("the copy on west", async || west.function("pay-1-1-0").is_some()).await;
}

fn plant_mark(backend: &Backend, sample: &str) {
    let name = samples_of(7, "marks")[sample].take();
    backend.plant_secret(DEFAULT_NAMESPACE, name.as_str().unwrap(), "removed");
}

#[tokio::test]
async fn the_sample_expiry_covers_only_its_stretch_of_deploys() {
    for (sample, status) in [("expired", 404), ("expired_later", 200)] {
        let east = Backend::gateway("east");
        plant(&east, "revision");
        plant_mark(&east, sample);
        let federator = Federator::start(&[&east], "routes: [{revisions: true}]").await;
        federator.call("derek").await.expect(status);
    }
}

#[tokio::test]
async fn the_sample_begun_write_is_unfinished() {
    let east = Backend::gateway("east");
    east.plant_secret(DEFAULT_NAMESPACE, "db", "one");
    plant_mark(&east, "begun");
    let federator = Federator::start(&[&east], "").await;
    assert_eq!(secret_states(&federator).await, ["unfinished"]);
}

#[tokio::test]
async fn touching_a_secrets_file_outranks_the_sample_from_a_fast_clock() {
    let east = Backend::gateway("east");
    east.plant_secret(DEFAULT_NAMESPACE, "db", "one");
    plant_mark(&east, "from_a_fast_clock");
    let launch = Federator::with(&[&east], "secrets: [{name: db, file: db}]");
    let federator = launch.file("db", "two").start().await;
    await_drift(&federator, &["secret-old db east"]).await;
    assert_eq!(db(&east), "one");
    let file = std::fs::File::open(federator.routing().directory().join("db")).unwrap();
    file.set_modified(std::time::SystemTime::now()).unwrap();
    await_db(&east, "two").await;
}
