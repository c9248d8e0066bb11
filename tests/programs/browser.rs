//! Headless Chromium, driven through chromedriver.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{Mutex, MutexGuard};

use crate::support::{DEADLINE, Endpoint, Process, eventually_eq, password};

/// Several browsers at once would starve a small machine.
static TURN: Mutex<()> = Mutex::const_new(());

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1400,1000",
];

pub struct Browser {
    client: Client,
    _driver: Driver,
    _turn: MutexGuard<'static, ()>,
}

struct Driver {
    address: String,
    _process: Process,
    _profiles: TempDir,
}

impl Drop for Driver {
    /// Killing chromedriver alone would leave its browser running.
    fn drop(&mut self) {
        let _ = TcpStream::connect(&self.address).and_then(|mut stream| {
            stream.set_read_timeout(Some(DEADLINE))?;
            write!(stream, "GET /shutdown HTTP/1.1\r\nHost: {}\r\n\r\n", self.address)?;
            stream.read(&mut [0])
        });
    }
}

impl Browser {
    pub async fn start() -> Self {
        let turn = TURN.lock().await;
        let profiles = TempDir::new().unwrap();
        let mut command = Command::new("chromedriver");
        // Given port 0, it picks one that is free for IPv6, and exits if that is taken for IPv4.
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        command.arg(format!("--port={free}")).env("TMPDIR", profiles.path());
        let mut process = Process::spawn(&mut command);
        let port = process.await_printed("ChromeDriver was started successfully on port ").await;
        let address = format!("127.0.0.1:{}", port.trim_end_matches('.'));
        let driver = Driver { address, _process: process, _profiles: profiles };

        let mut flags = FLAGS.to_vec();
        if rustix::process::geteuid().is_root() {
            flags.push("--no-sandbox");
        }
        let options = ("goog:chromeOptions".to_owned(), json!({"args": flags}));
        let client = ClientBuilder::new(HttpConnector::new())
            .capabilities([options].into_iter().collect())
            .connect(&format!("http://{}", driver.address))
            .await
            .unwrap();
        Self { client, _driver: driver, _turn: turn }
    }

    /// Opens `target` with the user's login in the URL.
    pub async fn open(&self, federator: &Endpoint, user: &str, target: &str) {
        let url = format!("http://{user}:{}@{}{target}", password(user), federator.address);
        self.client.goto(&url).await.unwrap();
    }

    pub async fn evaluate(&self, expression: &str) -> Value {
        self.client.execute(&format!("return {expression}"), Vec::new()).await.unwrap()
    }

    /// The text of each visible element that matches, with its white space collapsed.
    pub async fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])]
            .filter((found) => found.checkVisibility())
            .map((found) => found.innerText.replace(/\\s+/g, ' ').trim())";
        let texts = self.client.execute(script, vec![selector.into()]).await.unwrap();
        serde_json::from_value(texts).unwrap()
    }

    pub async fn await_texts(&self, selector: &str, expected: &[&str]) {
        eventually_eq(selector, expected, async || self.texts(selector).await).await;
    }

    /// Waits until what matches shows these words, among others.
    pub async fn await_words(&self, selector: &str, words: &str) {
        eventually_eq(selector, words, async || {
            let text = self.texts(selector).await.join(" ");
            if text.contains(words) { words.to_owned() } else { text }
        })
        .await;
    }

    /// Types into whatever has the focus.
    pub async fn press(&self, keys: &str) {
        self.client.active_element().await.unwrap().send_keys(keys).await.unwrap();
    }

    pub async fn click(&self, selector: &str) {
        self.client.find(Locator::Css(selector)).await.unwrap().click().await.unwrap();
    }
}
