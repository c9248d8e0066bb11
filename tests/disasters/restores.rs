//! `export` and `restore`.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::disasters::fixtures::*;

#[tokio::test]
async fn a_backup_brings_back_revisions_environments_and_releases() {
    let (east, west, mut federator) = with_backup().await;
    let file = federator.routing().directory().join("backup.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    federator.await_log(&["audit", "export", "200"]).await;
    assert!(!federator.logs().contains(VALUE));
    lose_everything(&[&east, &west], &mut federator).await;

    // The nightly export finds nothing, and must leave the backup alone.
    ask(&federator, "export --output backup.json").await.exits(3);
    forget_requests(&[&east, &west]);
    let preview = ask(&federator, "restore backup.json --dry-run").await.exits(0);
    preview.shows(&["restore", "shop.openfaas-fn", "2", "east, west"]);
    ask(&federator, "restore backup.json").await.fails(&["--yes"]);
    assert_unwritten(&[&east, &west]);

    let restored = ask(&federator, "restore backup.json --yes").await.exits(0);
    assert!(!restored.shows(&["Restored 1 function"]).stdout.contains(VALUE));
    assert_eq!(roles(&federator).await, HISTORY);
    await_shop(&federator, "2").await;
    assert_eq!(west.function("shop-2").unwrap().spec["envVars"]["TOKEN"], VALUE);
    federator.await_log(&["audit", "restore", "shop", "east,west"]).await;
    assert!(!federator.logs().contains(VALUE));

    forget_requests(&[&east, &west]);
    ask(&federator, "restore backup.json --yes").await.exits(0).shows(&["1 is in place"]);
    assert_unwritten(&[&east, &west]);
}

#[tokio::test]
async fn a_restore_that_was_interrupted_serves_no_withdrawn_revision_and_goes_on() {
    let (east, west, mut federator) = with_backup().await;
    lose_everything(&[&east, &west], &mut federator).await;
    for backend in [&east, &west] {
        backend.intercept(|request| {
            let is_refused = String::from_utf8_lossy(&request.body).contains("example/shop:1");
            std::future::ready(is_refused.then(|| respond(500, &[], "it failed")))
        });
    }
    ask(&federator, "restore backup.json --yes").await.fails(&["1 function", "again"]);
    federator.restart().await;
    assert_eq!(roles(&federator).await, "3 withdrawn, 2 current");

    east.stop_intercepting();
    west.stop_intercepting();
    ask(&federator, "restore backup.json --yes").await.exits(0);
    assert_eq!(roles(&federator).await, HISTORY);
}

#[tokio::test]
async fn a_restore_neither_overwrites_nor_displaces_a_later_deploy() {
    for (tag, expected) in [
        ("1", "1 current, 3 withdrawn, 2 previous"),
        ("0.5", "0.5 current, 3 withdrawn, 2 previous, 1 spare"),
    ] {
        let (east, west, mut federator) = with_backup().await;
        lose_everything(&[&east, &west], &mut federator).await;
        federator.deploy(shop(tag).env("TOKEN", "later")).await.expect(202);
        ask(&federator, "restore backup.json --yes").await.exits(0);
        assert_eq!(roles(&federator).await, expected);
        let slot = federator.call("shop").await.expect(200).json()["name"].take();
        let copy = east.function(slot.as_str().unwrap()).unwrap();
        assert_eq!(copy.spec["envVars"]["TOKEN"], "later");
    }
}

#[tokio::test]
async fn a_removed_function_comes_back_only_if_it_is_named() {
    let (east, west, mut federator) = with_backup().await;
    federator.remove("shop").await.expect(202);
    ask(&federator, "restore backup.json --yes").await.exits(0).shows(&["skip", "shop", "removed"]);
    assert_eq!(east.function_names(), [""; 0]);
    federator.routing().write("next.json", read(&federator, "backup.json"));
    ask(&federator, "export --output next.json").await.exits(0);

    ask(&federator, "restore backup.json shop --yes").await.exits(0);
    federator.restart().await;
    assert_eq!(roles(&federator).await, HISTORY);
    east.await_listings(16).await;
    ask(&federator, "restore backup.json shop --yes").await.exits(0).shows(&["1 is in place"]);
    assert_eq!(west.function_names(), ["shop-1", "shop-2", "shop-3"]);
}

#[tokio::test]
async fn a_revision_that_comes_back_beside_running_ones_takes_no_calls_from_them() {
    let (_east, _west, federator) = two_regions(&with_revisions_on("east")).await;
    for spec in [shop("1").federation("alias", "stable"), shop("2"), shop("9")] {
        federator.deploy(spec).await.expect(202);
    }
    ask(&federator, "export --output backup.json").await.exits(0);
    federator.post("/system/federation/rollback/shop").await.expect(200);
    for spec in [shop("3").federation("alias", "stable"), shop("4").federation("canary", "20")] {
        federator.deploy(spec).await.expect(202);
    }
    for removed in ["shop-1", "shop-9"] {
        federator.remove(removed).await.expect(202);
    }
    ask(&federator, "restore backup.json shop --yes").await.exits(0).shows(&["calls that name it"]);
    assert_eq!(roles(&federator).await, "9 replaced, 1 replaced, 4 canary, 3 current, 2 previous");
    for (name, slot) in [("stable", "shop-3"), ("1", "shop-1")] {
        let reply = federator.post(&format!("/release/shop/{name}/")).await.expect(200);
        assert_eq!(reply.json()["name"], slot);
    }
    ask(&federator, "release shop 1").await.exits(0);
    await_shop(&federator, "1").await;
}

#[tokio::test]
async fn a_removed_revision_waits_for_a_rollout_to_end() {
    let (east, _west, federator) = with_backup().await;
    federator.edit(&format!("routes: [{{backends: [east, west], rollout: true}}]\n{TIMES}")).await;
    federator.deploy(shop("4")).await.expect(202);
    federator.remove("shop-1").await.expect(202);
    ask(&federator, "restore backup.json shop --yes").await.exits(0).shows(&["skip", "rollout"]);
    assert!(!east.has("shop-1") && roles(&federator).await.starts_with("4 on-trial"));
}

#[tokio::test]
async fn a_backup_recovers_from_a_lost_key() {
    let (_east, _west, mut federator) = with_backup().await;
    federator.deploy(function("late")).await.expect(202);
    ask(&federator, "export --output backup.json").await.exits(0);
    federator.deploy(function("late").env("NEW", "yes")).await.expect(202);
    federator.kill();
    federator.routing().write("federation-key", "another-key-for-tests-only-0123456789abc");
    federator.restart().await;
    federator.call("shop").await.expect(503);
    let before = read(&federator, "backup.json");
    let export = ask(&federator, "export --output backup.json").await.exits(3);
    assert!(export.stderr.contains("no key opens"), "{export:?}");
    assert_eq!(read(&federator, "backup.json"), before);

    let restored = ask(&federator, "restore backup.json --yes").await.exits(0);
    restored.shows(&["skip", "late", "name"]).shows(&["Restored 1 function"]);
    assert_eq!(roles(&federator).await, HISTORY);
    await_shop(&federator, "2").await;
    federator.call("late").await.expect(503);
    ask(&federator, "restore backup.json late --yes").await.exits(0);
    federator.call("late").await.expect(200);
    await_drift(&federator, &[]).await;
}

#[tokio::test]
async fn an_export_names_a_silent_backend_and_spares_the_earlier_backups() {
    let (east, west, federator) = with_backup().await;
    east.plant(function("stray"));
    for _ in 0..3 {
        let export = ask(&federator, "export --output backup.json --keep 2").await.exits(0);
        assert!(export.stderr.contains("lacks stray.openfaas-fn"), "{export:?}");
    }
    let whole = read(&federator, "backup.json");
    take_down(&west, &federator).await;
    let export = ask(&federator, "export --output backup.json --keep 2").await.exits(3);
    assert!(export.stderr.contains("west did not answer"), "{export:?}");
    assert_eq!(read(&federator, "backup.json"), whole);
    let exists =
        |suffix| federator.routing().directory().join(format!("backup.json.{suffix}")).exists();
    assert_eq!(["1", "2", "3", "partial"].map(exists), [true, true, false, true]);
    assert_eq!(ask(&federator, "export").await.exits(3).json()["silent"], json!(["west"]));
}

#[tokio::test]
async fn a_restore_keeps_owners_goes_by_todays_routes_and_lists_the_secrets_to_set() {
    const USERS: &str = "auth: {users: {admin: {password_file: admin-password, role: admin}, \
                         dev: {password_file: dev-password, role: deployer}}}";
    let routing =
        |to: &str| format!("{USERS}\nroutes: [{{match: {{users: dev}}, backends: [{to}]}}]");
    let (east, west, mut federator) = two_regions(&routing("east")).await;
    federator.write_secret("POST", "db", VALUE).await.expect(202);
    federator.login("dev").deploy(function("pay").field("secrets", ["db"])).await.expect(202);
    let backup = ask(&federator, "export").await.exits(0);
    assert_eq!(backup.json()["secrets"][0]["name"], "db");
    assert!(!backup.stdout.contains(VALUE));
    federator.routing().write("backup.json", backup.stdout);
    federator.edit(&routing("west")).await;
    lose_everything(&[&east, &west], &mut federator).await;

    ask(&federator, "restore backup.json --dry-run")
        .await
        .shows(&["secret set db -n openfaas-fn", "west"]);
    federator.write_secret("POST", "db", VALUE).await.expect(202);
    let mut command = as_user(&federator, "admin", "restore");
    command.arg(federator.routing().directory().join("backup.json"));
    on_terminal(&command, "y\n").await.exits(0).shows(&["Restored 1 function"]);
    assert_eq!((east.has("pay"), west.has("pay")), (false, true));
    assert_eq!(open_stamp(&stamp_on(&west, "pay"), "pay")["owner"], "dev");
}

#[tokio::test]
async fn a_rollout_that_has_ended_is_not_run_again() {
    let routing = format!("routes: [{{backends: [east], rollout: true}}]\n{TIMES}");
    let (east, west, mut federator) = two_regions(&routing).await;
    for tag in ["2", "1"] {
        federator.deploy(shop(tag)).await.expect(202);
    }
    federator
        .post("/system/federation/release/shop")
        .json(json!({"revision": "1"}))
        .await
        .expect(200);
    ask(&federator, "export --output backup.json").await.exits(0);
    lose_everything(&[&east, &west], &mut federator).await;
    ask(&federator, "restore backup.json --yes").await.exits(0);
    assert_eq!(roles(&federator).await, "1 current, 2 previous");
}

#[tokio::test]
async fn a_limited_admin_exports_and_restores_only_within_their_grant() {
    let routing = "auth: {users: {admin: {password_file: admin-password, role: admin}, \
                   keeper: {password_file: keeper-password, role: admin, backends: east}, \
                   dev: {password_file: dev-password, role: deployer}}}";
    let (east, west, mut federator) = two_regions(routing).await;
    federator.deploy(function("hush").on("east,west")).await.expect(202);
    federator.deploy(function("admins").on("east")).await.expect(202);
    federator.login("keeper").deploy(function("own")).await.expect(202);
    run(&mut as_user(&federator, "dev", "export")).await.fails(&["admin"]);
    let export = run(&mut as_user(&federator, "keeper", "export")).await.exits(0);
    assert!(!export.stdout.contains("hush") && !export.stdout.contains("west"), "{export:?}");
    ask(&federator, "export --output backup.json").await.exits(0);
    lose_everything(&[&east, &west], &mut federator).await;

    let restore = run(&mut as_user(&federator, "keeper", "restore backup.json --yes --json")).await;
    let report: Value = restore.exits(1).json();
    assert_eq!(
        findings(&report["findings"]),
        ["refuse admins -", "refuse hush -", "restore own -"]
    );
    assert_eq!((east.function_names(), west.function_names()), (vec!["own".to_owned()], vec![]));
}
