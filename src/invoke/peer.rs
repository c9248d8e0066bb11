//! Whom a request comes from: the connection's other end, and the client behind trusted proxies.

use std::net::{IpAddr, SocketAddr};

use http::{HeaderMap, HeaderName, HeaderValue};
use ipnet::IpNet;

use crate::model::digest;
use crate::openfaas::header;

/// It is made once for a connection, and again for each request that a trusted proxy passes on.
pub struct Peer {
    ip: IpAddr,
    /// The address of the connection's other end, which is added to `X-Forwarded-For`.
    pub address: HeaderValue,
    /// The client's address, for logs.
    pub client: HeaderValue,
    /// Identifies the client for `limits`: a digest of the IPv4 address, or of the IPv6 /64, since
    /// one IPv6 host can use any address in its /64.
    pub network: u64,
    pub scheme: HeaderValue,
}

impl Peer {
    pub fn new(ip: IpAddr, is_encrypted: bool) -> Self {
        let ip = ip.to_canonical();
        let address = text_of(ip);
        let scheme = HeaderValue::from_static(if is_encrypted { "https" } else { "http" });
        Self { ip, client: address.clone(), address, network: network_of(ip), scheme }
    }

    /// Applies `trusted_proxies` to a request. A trusted peer's request gets a peer of its own, with
    /// its client. Any other peer's request loses its forwarding headers.
    pub fn apply_trusted_proxies(&self, proxies: &[IpNet], headers: &mut HeaderMap) -> Box<Self> {
        let is_trusted = |ip: IpAddr| proxies.iter().any(|range| range.contains(&ip));
        if !is_trusted(self.ip) {
            let claims: Vec<HeaderName> =
                headers.keys().filter(|name| is_forwarding(name)).cloned().collect();
            for name in claims {
                headers.remove(name);
            }
        }
        // Each proxy adds its own peer at the end. What stands before the first stranger is hearsay.
        let lines = headers.get_all(&header::FORWARDED_FOR).into_iter().rev();
        let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','));
        let mut client = self.ip;
        while is_trusted(client)
            && let Some(hop) = hops.next().and_then(parse_hop)
        {
            client = hop;
        }
        let (address, scheme) = (self.address.clone(), self.scheme.clone());
        Box::new(Self {
            ip: self.ip,
            address,
            client: text_of(client),
            network: network_of(client),
            scheme,
        })
    }
}

/// Some proxies write a port after the address.
fn parse_hop(entry: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(entry).ok()?.trim();
    let with_port = || text.parse().ok().map(|socket: SocketAddr| socket.ip());
    text.trim_matches(['[', ']'])
        .parse()
        .ok()
        .or_else(with_port)
        .map(|ip: IpAddr| ip.to_canonical())
}

/// A function that gets its headers as environment variables cannot tell `_` from `-`.
fn is_forwarding(name: &HeaderName) -> bool {
    let name = name.as_str();
    if !name.starts_with('x') {
        return name == "forwarded";
    }
    let name = name.replace('_', "-");
    name.starts_with("x-forwarded-") || name == "x-real-ip"
}

fn network_of(ip: IpAddr) -> u64 {
    match ip {
        IpAddr::V4(address) => digest(address),
        IpAddr::V6(address) => digest(address.to_bits() >> 64),
    }
}

fn text_of(ip: IpAddr) -> HeaderValue {
    HeaderValue::try_from(ip.to_string()).unwrap_or(HeaderValue::from_static("unknown"))
}
