//! The example picker, on the demo.

use crate::programs::program::ROOT;
use crate::support::*;

#[tokio::test]
#[ignore = "needs python3"]
async fn the_example_picker_runs_on_the_demo() {
    let mut demo = Process::spawn(binary().args(["demo", "--listen", "127.0.0.1:0"]));
    let login = basic("admin", &demo.await_printed("password: ").await);
    let federator = Endpoint::at(demo.await_printed("listening on http://").await.parse().unwrap())
        .authorized(&login);
    let choose =
        function("choose").field("envProcess", format!("python3 {ROOT}/examples/picker/choose.py"));
    federator.deploy(choose).await.expect(202);
    for tag in ["1.0.0", "2.0.0-beta"] {
        let greet = function("greet").tag(tag).field("envProcess", format!("echo {tag}"));
        federator
            .deploy(greet.federation("revisions", "true").federation("picker", "choose"))
            .await
            .expect(202);
    }
    assert_eq!(federator.call("greet").await.text(), "1.0.0\n");
    eventually("a pick", async || {
        let reply = federator.call("greet?near=west").header("x-plan", "beta").await;
        reply.text() == "2.0.0-beta\n" && reply.backend() == "west"
    })
    .await;
    demo.signal(rustix::process::Signal::TERM);
    demo.exit_code().await;
}
