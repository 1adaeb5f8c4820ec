//! The address of the client behind any trusted proxies.

use std::net::IpAddr;
use std::sync::Once;

use axum::http::{HeaderMap, HeaderName};

use crate::domain::network::{AddressRange, is_public, is_trusted, parse_address};

static FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

/// Headers in which CDNs name their own client.
const CDN_HEADERS: [&str; 7] = [
    "cf-connecting-ip",
    "true-client-ip",
    "fastly-client-ip",
    "cloudfront-viewer-address",
    "x-azure-clientip",
    "ali-cdn-real-ip",
    "eo-connecting-ip",
];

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
    pub fn client(&self, peer: Peer, headers: &HeaderMap) -> IpAddr {
        static HINT: Once = Once::new();
        let client = self.nearest_untrusted(peer, headers);
        if !HINT.is_completed()
            && let Some(sign) = self.sign_of_cdn(client, headers)
        {
            HINT.call_once(|| {
                tracing::warn!(
                    "a beacon came through what looks like a CDN or proxy that is not trusted (it sent {sign}), so \
                     its address was taken for the visitor's; if it is yours, add its ranges to \
                     UVCOUNT_TRUSTED_PROXIES, or, behind a trusted proxy, name its header in UVCOUNT_CLIENT_IP_HEADER"
                );
            });
        }
        client
    }

    /// The header by which the hop that was taken for the client says that it speaks for somebody else.
    fn sign_of_cdn(&self, client: IpAddr, headers: &HeaderMap) -> Option<&'static str> {
        // One pass over the few names of a request costs less than a look-up for each CDN.
        let named = headers.keys().find_map(|name| CDN_HEADERS.into_iter().find(|known| name.as_str() == *known));
        if let Some(name) = named {
            return (parse(headers[name].as_bytes()).is_some_and(|address| address != client)).then_some(name);
        }
        // A company's own proxy forwards private addresses, and is rightly the client.
        let is_forwarding =
            self.header.is_none() && forwarded(headers).any(|hop| hop != client && is_public(hop) && !self.trusts(hop));
        is_forwarding.then_some("x-forwarded-for")
    }

    fn nearest_untrusted(&self, Peer(peer): Peer, headers: &HeaderMap) -> IpAddr {
        let mut client = peer.to_canonical();
        if !self.trusts(client) {
            return client;
        }
        if let Some(address) = self.header.as_ref().and_then(|name| parse(headers.get(name)?.as_bytes())) {
            return address;
        }
        // Each proxy appends its own peer. Left of the first that is not trusted, anything may be made up.
        for hop in forwarded(headers) {
            client = hop;
            if !self.trusts(hop) {
                break;
            }
        }
        client
    }

    fn trusts(&self, address: IpAddr) -> bool {
        is_trusted(self.trusted.as_deref(), address)
    }
}

fn parse(bytes: &[u8]) -> Option<IpAddr> {
    parse_address(std::str::from_utf8(bytes).ok()?)
}

/// The hops of `X-Forwarded-For`, nearest first, up to any that is no address.
fn forwarded(headers: &HeaderMap) -> impl Iterator<Item = IpAddr> {
    let lines = headers.get_all(&FORWARDED_FOR).into_iter().rev();
    lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b',')).map_while(parse)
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

    #[test]
    fn a_hop_that_speaks_for_somebody_else_looks_like_a_cdn() {
        const FORWARDED: &str = "x-forwarded-for";
        const CLOUDFLARE: &str = "cf-connecting-ip";
        let (chain, visitor) = ((FORWARDED, "203.0.113.7, 198.51.100.1"), (CLOUDFLARE, "203.0.113.7"));
        let default = Proxies::default();
        let ranges = ["10.0.0.0/8", "198.51.100.0/24"].map(|range| range.parse().unwrap());
        let by_range = Proxies { trusted: Some(ranges.into()), header: None };
        let by_header = Proxies { trusted: None, header: Some(HeaderName::from_static(CLOUDFLARE)) };
        for (proxies, peer, lines, sign) in [
            (&default, "10.0.0.2", &[chain, visitor][..], Some(CLOUDFLARE)),
            (&default, "10.0.0.2", &[chain], Some(FORWARDED)),
            (&default, "198.51.100.1", &[(FORWARDED, "203.0.113.7")], Some(FORWARDED)),
            (&by_header, "198.51.100.1", &[visitor], Some(CLOUDFLARE)),
            (&by_header, "10.0.0.2", &[chain, visitor], None),
            (&by_range, "10.0.0.2", &[chain, visitor], None),
            (&by_range, "10.0.0.2", &[chain], None),
            (&default, "10.0.0.2", &[(FORWARDED, "192.168.1.5, 203.0.113.7, 10.0.0.1")], None),
            (&default, "203.0.113.7", &[], None),
        ] {
            let headers = lines.iter().map(|(name, line)| (name.parse().unwrap(), line.parse().unwrap())).collect();
            let client = proxies.client(Peer(peer.parse().unwrap()), &headers);
            assert_eq!(proxies.sign_of_cdn(client, &headers), sign, "{peer} {lines:?}");
        }
    }
}
