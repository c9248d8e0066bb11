//! The key `trusted_proxies`.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::source::error::{Diagnostic, shown};
use crate::source::format::Names;
use crate::source::yaml::Text;

pub(super) fn all(given: &Names) -> Result<Vec<IpNet>, Diagnostic> {
    given.as_slice().iter().map(range).collect()
}

fn range(text: &Text) -> Result<IpNet, Diagnostic> {
    let single = || text.parse().ok().map(|address: IpAddr| address.to_canonical().into());
    text.parse().ok().or_else(single).ok_or_else(|| {
        text.diagnostic(format!("{} is no address, and no range such as 10.0.0.0/8", shown(text)))
    })
}
