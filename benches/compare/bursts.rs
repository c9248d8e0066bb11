//! A burst of calls to a TLS backend that is 80 ms away.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use crate::median;
use crate::memory::{ask, await_ok};
use crate::rig::{Proxy, Rig, Setup};

const ROUND_TRIP: Duration = Duration::from_millis(80);
const CALLS: usize = 50;
const ROUNDS: usize = 5;
/// The federator needs a moment after its start to learn how long the origin keeps a connection.
const SETTLING: Duration = Duration::from_secs(3);

pub fn run(rig: &Rig) {
    let setup = Setup { link: Some(distant(rig.origin_tls_port)), ..Setup::PLAIN };
    let mut bursts: Vec<(String, Vec<Vec<f64>>)> = Vec::new();
    for _ in 0..ROUNDS {
        // Each proxy is new, so that it holds only what one earlier call has left it.
        let proxies = rig.proxies(setup);
        sleep(SETTLING);
        bursts.resize(proxies.len(), Default::default());
        for (proxy, (name, rounds)) in proxies.iter().zip(&mut bursts) {
            burst(proxy, 1);
            name.clone_from(&proxy.name);
            rounds.push(burst(proxy, CALLS));
        }
    }
    println!(
        "\n{CALLS} calls at once over 80 ms: median ms, slowest ms, and calls that took a second round trip"
    );
    for (name, rounds) in bursts {
        let usual = median(rounds.iter().map(|times| median(times.clone())));
        let slowest = median(rounds.iter().map(|times| times.iter().copied().fold(0.0, f64::max)));
        let is_late = |millis: &&f64| **millis > 2e3 * ROUND_TRIP.as_secs_f64();
        let late = median(rounds.iter().map(|times| times.iter().filter(is_late).count() as f64));
        println!("  {name:<16}{usual:>9.0}{slowest:>9.0}{late:>9.0}");
    }
}

/// Each call's time, in milliseconds.
fn burst(proxy: &Proxy, count: usize) -> Vec<f64> {
    let streams: Vec<TcpStream> = (0..count).map(|_| proxy.connect()).collect();
    let call = |mut stream: TcpStream| {
        thread::spawn(move || {
            let began = Instant::now();
            ask(&mut stream, "GET", "", "");
            await_ok(&mut stream);
            began.elapsed().as_secs_f64() * 1e3
        })
    };
    let calls: Vec<_> = streams.into_iter().map(call).collect();
    calls.into_iter().map(|call| call.join().unwrap()).collect()
}

/// A port that passes bytes on to `target` late. A new connection first waits out TCP's handshake.
fn distant(target: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            thread::spawn(move || {
                sleep(ROUND_TRIP);
                let far = TcpStream::connect(("127.0.0.1", target))?;
                let (near_copy, far_copy) = (near.try_clone()?, far.try_clone()?);
                thread::spawn(move || delay(far_copy, near_copy));
                delay(near, far)
            });
        }
    });
    port
}

fn delay(mut from: TcpStream, mut to: TcpStream) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, in_flight) = mpsc::sync_channel::<(Instant, Vec<u8>)>(1_024);
    thread::spawn(move || {
        for (arrival, bytes) in in_flight {
            sleep(arrival.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)?;
        }
        to.shutdown(Shutdown::Write)
    });
    let mut buffer = vec![0; 64 << 10];
    while let length @ 1.. = from.read(&mut buffer)? {
        sender
            .send((Instant::now() + ROUND_TRIP / 2, buffer[..length].to_vec()))
            .map_err(io::Error::other)?;
    }
    Ok(())
}
