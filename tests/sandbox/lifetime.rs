//! Starting and ending, and that nothing is left behind.

use std::fs;
use std::net::TcpListener;

use rustix::process::Signal;

use super::{Sandbox, Scratch, await_ended, is_running, printed_endpoint, script};
use crate::support::{Process, basic, binary, eventually};

#[tokio::test]
async fn without_a_password_file_it_makes_a_password() {
    let mut process = Process::spawn(binary().args(["sandbox", "--listen", "127.0.0.1:0"]));
    let sandbox = printed_endpoint(&mut process).await;
    let password = process.await_printed("password: ").await;
    assert!(password.len() >= 16);
    sandbox.get("/system/functions").await.expect(401);
    sandbox.authorized(&basic("admin", &password)).get("/system/functions").await.expect(200);
}

#[tokio::test]
async fn a_bad_start_is_one_line() {
    let scratch = Scratch::new();
    fs::write(scratch.file("empty"), "\n").unwrap();
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = holder.local_addr().unwrap();
    for (case, arguments, cause) in [
        // The port is taken, so that even a broken guard opens nothing.
        ("public address", format!("--listen 0.0.0.0:{}", taken.port()), "loopback"),
        ("port taken", format!("--listen {taken}"), "cannot listen"),
        ("empty password", "--listen 127.0.0.1:0 --password-file empty".into(), "empty"),
        ("missing password file", "--listen 127.0.0.1:0 --password-file absent".into(), "absent"),
        ("invalid namespace", "--listen 127.0.0.1:0 --namespace No_Good".into(), "No_Good"),
    ] {
        println!("case: {case}");
        let mut command = binary();
        command.current_dir(scratch.file("")).arg("sandbox").args(arguments.split(' '));
        let mut process = Process::spawn(&mut command);
        assert_eq!(process.exit_code().await, Some(1), "{arguments}");
        let error = process.stderr();
        assert!(error.contains(cause) && error.lines().count() == 1, "{arguments}: {error}");
    }
}

#[tokio::test]
async fn exec_timeout_kills_the_whole_group() {
    let sandbox = Sandbox::start().await;
    sandbox.deploy(sandbox.scratch.sleeper("slow").env("exec_timeout", "2s")).await.expect(202);
    assert_eq!(sandbox.call("slow").await.expect(408).text(), "Killed process.\n");
    await_ended(&sandbox.scratch.sleepers().await).await;
    assert_eq!(sandbox.scratch.leftovers(), [""; 0]);
}

#[tokio::test]
async fn a_caller_who_hangs_up_ends_the_call() {
    let sandbox = Sandbox::start().await;
    sandbox.deploy(sandbox.scratch.sleeper("slow")).await.expect(202);
    let call = sandbox.call("slow").spawn();
    let pids = sandbox.scratch.sleepers().await;
    assert!(pids.iter().copied().all(is_running));
    drop(call);
    await_ended(&pids).await;
    eventually("its directory to go", async || sandbox.scratch.leftovers().is_empty()).await;
}

#[tokio::test]
async fn what_a_finished_call_leaves_is_removed() {
    let untidy = script("untidy", "touch file ~/other; sleep 100 >/dev/null 2>&1 & echo $!");
    let sandbox = Sandbox::with(untidy).await;
    let background = sandbox.call("untidy").await.expect(200).text().trim().parse().unwrap();
    await_ended(&[background]).await;
    assert_eq!(sandbox.scratch.leftovers(), [""; 0]);
}

#[tokio::test]
async fn a_signal_ends_it_with_its_processes_and_files() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let mut sandbox = Sandbox::start().await;
        sandbox.deploy(sandbox.scratch.sleeper("slow")).await.expect(202);
        let call = tokio::spawn(sandbox.call("slow").try_send());
        let pids = sandbox.scratch.sleepers().await;

        sandbox.process.signal(signal);
        assert_eq!(sandbox.process.exit_code().await, Some(0), "{signal:?}");
        assert!(call.await.unwrap().is_err());
        await_ended(&pids).await;
        assert_eq!(sandbox.scratch.leftovers(), [""; 0]);
    }
}
