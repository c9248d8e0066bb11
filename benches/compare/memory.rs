//! The memory that idle connections and large bodies take.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::rig::{HUGE_BYTES, Rig, Setup, Size};

const IDLE_CONNECTIONS: usize = 10_000;

pub fn idle_connections(rig: &Rig) {
    let proxy = rig.federator(Size::SMALL, Setup::PLAIN).proxy;
    let before = proxy.process.resident_mib();
    let call = |_| {
        let mut stream = proxy.connect();
        ask(&mut stream, "GET", "", "");
        await_ok(&mut stream);
        stream
    };
    let held: Vec<TcpStream> = (0..IDLE_CONNECTIONS).map(call).collect();
    let each = || (proxy.process.resident_mib() - before) * 1024.0 / held.len() as f64;
    println!("\n{} connections, each idle after one call: {:.1} KiB each", held.len(), each());
    std::thread::sleep(Duration::from_secs(20));
    println!("  after 20 s: {:.1} KiB each", each());
}

pub fn streams(rig: &Rig) {
    let proxy = rig.federator(Size::SMALL, Setup::PLAIN).proxy;
    let before = proxy.process.resident_mib();

    let mut upload = proxy.connect();
    ask(&mut upload, "POST", "/upload", &format!("Content-Length: {HUGE_BYTES}\r\n"));
    io::copy(&mut io::repeat(b'x').take(HUGE_BYTES), &mut upload).unwrap();
    await_ok(&mut upload);

    for slow_reads in [0, 200] {
        let mut download = proxy.connect();
        ask(&mut download, "GET", "/huge", "Connection: close\r\n");
        let mut received = 0;
        for _ in 0..slow_reads {
            received += download.read(&mut [0; 4096]).unwrap() as u64;
            std::thread::sleep(Duration::from_millis(10));
        }
        received += io::copy(&mut download, &mut io::sink()).unwrap();
        assert!(received > HUGE_BYTES, "the download was cut at {received} bytes");
    }
    let added = proxy.process.peak_mib() - before;
    println!("\n1 GiB up, 1 GiB down, and a slow reader: {added:.1} MiB more at the peak");
}

pub fn ask(stream: &mut TcpStream, method: &str, suffix: &str, headers: &str) {
    let head =
        format!("{method} /function/function-0{suffix} HTTP/1.1\r\nHost: a\r\n{headers}\r\n");
    stream.write_all(head.as_bytes()).unwrap();
}

pub fn await_ok(stream: &mut TcpStream) {
    let mut start = [0; 4096];
    let length = stream.read(&mut start).unwrap();
    assert!(start.starts_with(b"HTTP/1.1 200"), "{}", String::from_utf8_lossy(&start[..length]));
}
