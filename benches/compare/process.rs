//! A pinned child process, and what the kernel has counted of it.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// Each proxy has a core to itself. The origin and the load take the others.
#[derive(Clone, Copy)]
pub enum Cores {
    Proxy,
    Others,
}

pub struct Process(Child);

pub fn pinned(cores: Cores, program: &str) -> Command {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        first.parse::<u32>().unwrap()..=last.parse().unwrap()
    };
    let allowed = status_field("self", "Cpus_allowed_list:");
    let all: Vec<String> =
        allowed.split(',').flat_map(range).map(|core| core.to_string()).collect();
    let (last, others) = all.split_last().filter(|(_, rest)| !rest.is_empty()).expect("two cores");
    let list = match cores {
        Cores::Proxy => last.clone(),
        Cores::Others => others.join(","),
    };
    let mut command = Command::new("taskset");
    let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap_or_default());
    command.args(["-c", &list, program]).env("PATH", path).stdin(Stdio::null());
    command
}

impl Process {
    /// Returns once it listens on `port`.
    pub fn serving(command: &mut Command, port: u16) -> Self {
        let mut process = Self(command.stdout(Stdio::null()).spawn().unwrap());
        wait_until("it to serve", || {
            assert_eq!(process.0.try_wait().unwrap(), None, "{command:?} has ended");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        process
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// Of all its threads, in user space and in the kernel.
    pub fn cpu_seconds(&self) -> f64 {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0.id())).unwrap();
        let texts = threads
            .filter_map(|entry| fs::read_to_string(entry.ok()?.path().join("schedstat")).ok());
        texts.map(|text| text.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9).sum()
    }

    pub fn resident_mib(&self) -> f64 {
        self.mib("VmRSS:")
    }

    pub fn peak_mib(&self) -> f64 {
        self.mib("VmHWM:")
    }

    fn mib(&self, field: &str) -> f64 {
        let value = status_field(&self.0.id().to_string(), field);
        value.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn status_field(process: &str, field: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix(field)).unwrap().trim().to_owned()
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// The whole answer, if it is a 200.
pub fn get(port: u16, path: &str) -> Option<String> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).ok()?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: bench\r\n\r\n").as_bytes()).ok()?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).ok()?;
    (answer.split(' ').nth(1) == Some("200")).then_some(answer)
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "waited too long for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
