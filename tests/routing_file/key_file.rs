//! The key file that `serve` creates when the routing file names none.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::support::*;

/// A federator that is yet to start, and the place of its key file, which does not exist.
fn without_key_file(east: &Backend, routing: &str) -> (Launch, PathBuf) {
    let launch = Federator::with(&[east], routing);
    let path = launch.directory().join("federation-key");
    std::fs::remove_file(&path).unwrap();
    (launch, path)
}

#[tokio::test]
async fn serve_creates_it_once_for_its_owner_alone() {
    let east = Backend::gateway("east");
    let (launch, path) = without_key_file(&east, "");
    let mut federator = launch.start().await;
    federator.await_log(&["created the key file", "Every federator", "same file"]).await;
    let key = std::fs::read_to_string(&path).unwrap();
    assert_eq!(std::fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!federator.logs().contains(key.trim()));

    federator.deploy(function("echo")).await.expect(202);
    federator.restart().await;
    federator.call("echo").await.expect(200);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), key);
}

#[tokio::test]
async fn federators_that_start_at_once_share_one() {
    let east = Backend::gateway("east");
    let (first, _) = without_key_file(&east, "");
    let shared_file = first.directory().join("routes.yaml");
    let second =
        Federator::with(&[], "").env("FAAS_FEDERATED_CONFIG", shared_file.to_str().unwrap());
    let (first, second) = tokio::join!(first.start(), second.start());
    first.deploy(function("echo")).await.expect(202);
    second.call("echo").await.expect(200);
}

#[tokio::test]
async fn a_running_federator_puts_it_back_if_it_goes() {
    let east = Backend::gateway("east");
    let (launch, path) = without_key_file(&east, "");
    let federator = launch.start().await;
    federator.deploy(function("echo")).await.expect(202);
    let key = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(&path).unwrap();
    federator.await_log(&["federation-key was missing", "written again"]).await;
    assert_eq!(std::fs::read_to_string(&path).unwrap(), key);
    federator.call("echo").await.expect(200);
}

#[tokio::test]
async fn a_named_key_is_never_copied_into_it() {
    let east = Backend::gateway("east");
    let (launch, path) = without_key_file(&east, "key_file: mounted");
    let federator = launch.file("mounted", KEY).start().await;
    federator.spoil(federator.routing().render("")).await;
    federator.await_log(&["rejected", "federation-key", "no such file"]).await;
    assert!(!path.exists());
}

#[tokio::test]
async fn neither_check_nor_a_refused_start_creates_it() {
    let east = Backend::gateway("east");
    let (launch, path) = without_key_file(&east, "");
    let checked = launch.command().args(["check", "routes.yaml"]).output().unwrap();
    assert!(checked.status.success() && !path.exists());
    assert!(String::from_utf8_lossy(&checked.stderr).contains("`serve` creates one"));

    for routing in ["default: [nowhere]", "key_file: federation-key"] {
        let (launch, path) = without_key_file(&east, routing);
        assert_eq!(launch.spawn().exit_code().await, Some(1), "{routing}");
        assert!(!path.exists(), "{routing}");
    }
}

#[tokio::test]
async fn where_it_cannot_be_created_serve_gives_the_command() {
    // Not even root can create a file there.
    let mut command = binary();
    command.current_dir("/proc").env("providers", "http://127.0.0.1:1").arg("serve");
    let mut process = Process::spawn(&mut command);
    assert_eq!(process.exit_code().await, Some(1));
    assert!(process.stderr().contains("faas-federated keygen > federation-key"));
}
