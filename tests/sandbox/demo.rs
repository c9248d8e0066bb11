//! `demo`, used as its own guide says.

use std::io::{PipeWriter, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use super::{Scratch, await_ended, printed_endpoint};
use crate::support::{Endpoint, Process, basic, binary, eventually, eventually_eq};

struct Demo {
    process: Process,
    federator: Endpoint,
    keys: PipeWriter,
    scratch: Scratch,
}

impl Demo {
    async fn start() -> Self {
        Self::by(binary().args(["demo", "--listen", "127.0.0.1:0"])).await
    }

    async fn by(command: &mut Command) -> Self {
        let scratch = Scratch::new();
        let (keyboard, keys) = std::io::pipe().unwrap();
        let mut process =
            Process::spawn(command.env("TMPDIR", scratch.temporary()).stdin(keyboard));
        process.await_printed("Type `stop").await;
        let password = process.await_printed("password: ").await;
        let federator = printed_endpoint(&mut process).await.authorized(&basic("admin", &password));
        Self { process, federator, keys, scratch }
    }

    /// Runs the printed line that holds `words` in a shell. Returns its exit code and output.
    async fn run_printed(&self, words: &str) -> (Option<i32>, String) {
        let guide = self.process.stdout();
        let line = guide.lines().find(|line| line.starts_with("  ") && line.contains(words));
        let mut shell = Process::spawn(Command::new("sh").args(["-c", line.unwrap()]));
        (shell.exit_code().await, shell.stdout())
    }

    async fn enter(&mut self, line: &str, answer: &str) {
        writeln!(self.keys, "{line}").unwrap();
        self.process.await_printed(answer).await;
    }

    async fn hello(&self) -> String {
        self.federator.anonymous().get("/function/hello").await.expect(200).text()
    }
}

#[tokio::test]
async fn calls_leave_a_stopped_sandbox_and_return() {
    let mut demo = Demo::start().await;
    assert_eq!(demo.hello().await, "Hello from east\n");
    demo.federator.get("/ui/").await.expect(200);
    demo.federator.anonymous().get("/system/functions").await.expect(401);
    eventually_eq("status", Some(0), async || demo.run_printed(" status ").await.0).await;

    demo.enter("stop east", "east is stopped").await;
    assert_eq!(demo.hello().await, "Hello from west\n");
    eventually("status to name east", async || {
        let (code, output) = demo.run_printed(" status ").await;
        code == Some(3) && output.starts_with("east is down")
    })
    .await;

    demo.enter("stop north", "Type `stop` or `start`").await;
    demo.enter("start east", "east is running").await;
    demo.federator.await_served_by("hello", "east").await;
}

#[tokio::test]
async fn the_printed_lines_preview_and_apply_a_route_change() {
    let demo = Demo::start().await;
    let (code, explanation) = demo.run_printed(" explain ").await;
    assert!(code == Some(0) && explanation.contains("by route hello"), "{explanation}");
    let (code, plan) = demo.run_printed(" plan ").await;
    assert!(code == Some(3) && plan.contains("calls go to west, in place of east"), "{plan}");
    assert_eq!(demo.hello().await, "Hello from east\n");

    assert_eq!(demo.run_printed("cp ").await.0, Some(0));
    eventually_eq("hello", "Hello from west\n", async || demo.hello().await).await;
    assert_eq!(demo.run_printed(" plan ").await.0, Some(0));
}

#[tokio::test]
async fn ctrl_c_leaves_nothing_behind() {
    let mut demo = Demo::start().await;
    demo.federator.deploy(demo.scratch.sleeper("slow")).await.expect(202);
    let _call = tokio::spawn(demo.federator.call("slow").try_send());
    let pids = demo.scratch.sleepers().await;

    demo.process.signal(Signal::INT);
    assert_eq!(demo.process.exit_code().await, Some(0));
    await_ended(&pids).await;
    assert_eq!(demo.scratch.leftovers(), [""; 0]);
    assert!(TcpStream::connect(demo.federator.address).is_err());
}

#[tokio::test]
async fn a_taken_port_is_one_line_and_leaves_nothing_behind() {
    let (scratch, holder) = (Scratch::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let taken = holder.local_addr().unwrap().to_string();
    let mut command = binary();
    command.args(["demo", "--listen", &taken]).env("TMPDIR", scratch.temporary());
    let mut process = Process::spawn(&mut command);
    assert_eq!(process.exit_code().await, Some(1));
    let logs = process.stderr();
    let last = logs.lines().last().unwrap();
    assert!(last.starts_with("error: ") && last.contains(&taken), "{logs}");
    assert_eq!(scratch.leftovers(), [""; 0]);
}

/// Ends a process that is not the test's own child.
struct Job(Pid);

impl Drop for Job {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::KILL);
    }
}

#[tokio::test]
async fn it_serves_as_a_background_job_of_a_terminal() {
    let job = r#"set -m; "$DEMO" demo --listen 127.0.0.1:0 & echo "job $!"; read line"#;
    let mut terminal = Command::new("script");
    terminal.args(["-qec", job, "/dev/null"]).env("SHELL", "/bin/sh");
    let mut demo = Demo::by(terminal.env("DEMO", binary().get_program())).await;
    let _job =
        Job(Pid::from_raw(demo.process.await_printed("job ").await.parse().unwrap()).unwrap());
    for _ in 0..3 {
        assert_eq!(demo.hello().await, "Hello from east\n");
    }
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn with_nats_a_queued_call_outlives_both_sandboxes() {
    let mut demo = Demo::start().await;
    demo.enter("stop east", "east is stopped").await;
    demo.enter("stop west", "west is stopped").await;
    demo.federator.post("/async-function/hello").await.expect(202);
    demo.enter("start west", "west is running").await;
    let calls = async || demo.federator.describe("hello").await.json()["invocationCount"].clone();
    eventually_eq("the call to run", 1.0, calls).await;
}
