//! Headless Chromium, driven through chromedriver.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{Mutex, MutexGuard};

use crate::support::{DEADLINE, Endpoint, Process, eventually, eventually_eq, password};

/// Several browsers at once would starve a small machine.
static TURN: Mutex<()> = Mutex::const_new(());

/// A name for loopback, which the browser takes for another machine.
pub const REMOTE_HOST: &str = "federator.test";

const FLAGS: [&str; 11] = [
    "--host-resolver-rules=MAP federator.test 127.0.0.1",
    "--no-proxy-server",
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
    driver: Driver,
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
        // The tests' certificates are of their own making.
        let any_certificate = ("acceptInsecureCerts".to_owned(), json!(true));
        let client = ClientBuilder::new(HttpConnector::new())
            .capabilities([options, any_certificate].into_iter().collect())
            .connect(&format!("http://{}", driver.address))
            .await
            .unwrap();
        Self { client, driver, _turn: turn }
    }

    /// Opens `target`, and logs in.
    pub async fn open(&self, federator: &Endpoint, user: &str, target: &str) {
        self.go(&format!("{}{target}", federator.url())).await;
        self.log_in(user, &password(user)).await;
        self.await_words("#user", user).await;
    }

    pub async fn go(&self, url: &str) {
        self.client.goto(url).await.unwrap();
    }

    pub async fn reload(&self) {
        self.client.refresh().await.unwrap();
    }

    pub async fn log_in(&self, user: &str, password: &str) {
        self.await_texts("#login h2", &["Log in"]).await;
        for (selector, text) in [("#login-user", user), ("#login-password", password)] {
            let field = self.client.find(Locator::Css(selector)).await.unwrap();
            field.clear().await.unwrap();
            field.send_keys(text).await.unwrap();
        }
        self.click("#login button").await;
    }

    /// A window cannot be as narrow as a phone, so this sets the page's size instead.
    pub async fn resize(&self, width: u32, height: u32) {
        let params =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": params});
        let session = self.client.session_id().await.unwrap().unwrap();
        let driver = Endpoint::at(self.driver.address.parse().unwrap()).anonymous();
        driver
            .post(&format!("/session/{session}/goog/cdp/execute"))
            .json(command)
            .await
            .expect(200);
    }

    /// As switching tabs does. The driver can only reach the tab that is in front.
    pub async fn set_hidden(&self, is_hidden: bool) {
        self.evaluate(&format!(
            "Object.defineProperty(document, 'hidden', {{value: {is_hidden}, configurable: true}})
                && document.dispatchEvent(new Event('visibilitychange'))"
        ))
        .await;
    }

    /// Waits until all of the first element that matches is on the screen.
    pub async fn await_in_sight(&self, selector: &str) {
        let script = "const found = document.querySelector(arguments[0]);
            if (!found?.checkVisibility()) return false;
            const {top, left, bottom, right} = found.getBoundingClientRect();
            return top >= 0 && left >= 0 && bottom <= innerHeight && right <= innerWidth";
        eventually_eq(selector, true, async || {
            self.client.execute(script, vec![selector.into()]).await.unwrap()
        })
        .await;
    }

    /// Saves a picture in `SCREENSHOTS`, if that names a directory.
    pub async fn photograph(&self, name: &str) {
        if let Some(directory) = std::env::var_os("SCREENSHOTS") {
            let picture = self.client.screenshot().await.unwrap();
            std::fs::write(std::path::Path::new(&directory).join(format!("{name}.png")), picture)
                .unwrap();
        }
    }

    pub async fn evaluate(&self, expression: &str) -> Value {
        self.client.execute(&format!("return {expression}"), Vec::new()).await.unwrap()
    }

    /// The text of each visible element that matches, with its white space collapsed.
    pub async fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])]
            .filter((found) => found.checkVisibility())
            .map((found) => found.innerText.replace(/\\s+/g, ' ').trim())";
        // A page that is loading again has nothing to show.
        let texts = self.client.execute(script, vec![selector.into()]).await;
        texts.map_or_else(
            |error| vec![error.to_string()],
            |texts| serde_json::from_value(texts).unwrap(),
        )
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

    /// Finding and clicking are two requests to the driver, and the page may redraw between them.
    pub async fn click(&self, selector: &str) {
        eventually(&format!("a click on {selector}"), async || {
            let found = self.client.find(Locator::Css(selector)).await.unwrap();
            match found.click().await {
                Ok(()) => true,
                Err(error) if error.is_stale_element_reference() => false,
                Err(error) => panic!("{selector} cannot be clicked: {error}"),
            }
        })
        .await;
    }
}
