//! The address of the client behind any trusted proxies.

use std::net::IpAddr;

use axum::http::{HeaderMap, HeaderName};

use crate::domain::network::{AddressRange, is_public, parse_address};

/// The other end of the connection that a request came on.
#[derive(Debug, Clone, Copy)]
pub struct Peer(pub IpAddr);

#[derive(Debug, Clone, Default)]
pub struct Proxies {
    /// `None` trusts loopback and private addresses.
    pub trusted: Option<Vec<AddressRange>>,
    /// A header that a trusted proxy sets to the client's address.
    pub header: Option<HeaderName>,
}

impl Proxies {
    pub fn client(&self, Peer(peer): Peer, headers: &HeaderMap) -> IpAddr {
        let mut client = peer.to_canonical();
        if !self.trusts(client) {
            return client;
        }
        let parse = |bytes: &[u8]| parse_address(std::str::from_utf8(bytes).ok()?);
        if let Some(address) = self.header.as_ref().and_then(|name| parse(headers.get(name)?.as_bytes())) {
            return address;
        }
        // Each proxy appends its own peer. Left of the first that is not trusted, anything may be made up.
        let lines = headers.get_all("x-forwarded-for").into_iter().rev();
        for hop in lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b',')).map_while(parse) {
            client = hop;
            if !self.trusts(hop) {
                break;
            }
        }
        client
    }

    fn trusts(&self, address: IpAddr) -> bool {
        self.trusted.as_ref().map_or(!is_public(address), |ranges| ranges.iter().any(|range| range.contains(address)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_client_is_the_nearest_hop_that_is_not_trusted() {
        for (peer, lines, client) in [
            ("10.0.0.2", &["192.0.2.9, 203.0.113.7, 10.0.0.1"][..], "203.0.113.7"),
            ("198.51.100.1", &["203.0.113.7"], "198.51.100.1"),
            ("::ffff:10.0.0.2", &["192.0.2.9", "203.0.113.7:4711", "10.0.0.1"], "203.0.113.7"),
            ("::1", &["[2001:db8::7]:443"], "2001:db8::7"),
            ("::1", &["2001:db8::7:443"], "2001:db8::7:443"),
            ("10.0.0.2", &["192.0.2.9, unknown, 10.0.0.1"], "10.0.0.1"),
            ("10.0.0.2", &[], "10.0.0.2"),
        ] {
            let mut headers = HeaderMap::new();
            for line in lines {
                headers.append("x-forwarded-for", line.parse().unwrap());
            }
            assert_eq!(Proxies::default().client(Peer(peer.parse().unwrap()), &headers).to_string(), client);
        }
    }
}
