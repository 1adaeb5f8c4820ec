//! Reads a page's address. Every spelling of one page must give one name, since totals cannot be repaired later.

use std::borrow::Cow;
use std::fmt::Write;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::domain::breakdown::cut;
use crate::domain::composed;
use crate::domain::network::split_plain;

/// Stands for the host of a bare path.
const NO_HOST: &str = "invalid";

pub enum Address<'a> {
    /// In a spelling that a parser would not change.
    Plain {
        host: Option<&'a str>,
        path: &'a str,
        query: &'a str,
    },
    Parsed(Url),
}

impl<'a> Address<'a> {
    /// Takes a whole URL, one without its scheme, or a path. Any text is some page.
    pub fn parse(text: &'a str) -> Self {
        let text = text.trim();
        Self::plain(text).unwrap_or_else(|| Self::parsed(text))
    }

    fn plain(text: &'a str) -> Option<Self> {
        let (host, rest) = match split_plain(text) {
            Some((host, rest)) => (Some(host), rest),
            None => (None, Some(text).filter(|text| text.starts_with('/') && !text.starts_with("//"))?),
        };
        let length =
            rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+'..=b'/' | b'_')).count();
        let (path, query) = rest.split_at(length);
        let query = if query.is_empty() { query } else { query.strip_prefix('?')? };
        let is_plain = !path.contains("/.") && query.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#');
        is_plain.then_some(Self::Plain { host, path, query })
    }

    fn parsed(text: &str) -> Self {
        let has_host = |rest: &str| rest.split_once('/').is_some_and(|(first, _)| looks_like_host(first));
        let whole = match text.strip_prefix("//").unwrap_or(text) {
            rest if has_host(rest) => Url::parse(&format!("http://{rest}")).ok(),
            _ if text.starts_with('/') => None,
            _ => Url::parse(text).ok().filter(|url| !url.cannot_be_a_base()),
        };
        let as_path = || Url::parse(&format!("http://{NO_HOST}/{}", text.strip_prefix('/').unwrap_or(text)));
        Self::Parsed(whole.unwrap_or_else(|| as_path().expect("any text is a path")))
    }

    pub fn host(&self) -> Option<&str> {
        let host = match self {
            Self::Plain { host, .. } => *host,
            Self::Parsed(url) => url.host_str(),
        };
        host.filter(|host| *host != NO_HOST)
    }

    /// The path without query, anchor or trailing slash. A hash route such as `#/cart` is part of it.
    pub fn page(&self) -> String {
        let mut page = match self {
            Self::Plain { path, .. } => path.trim_end_matches('/').to_owned(),
            Self::Parsed(url) => decode(url.path().trim_end_matches('/')).into_owned(),
        };
        if page.is_empty() {
            page.push('/');
        }
        let route = self.route().map(|route| route.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/'));
        if let Some(route) = route.filter(|route| !route.is_empty()) {
            page = format!("{page}#{}", decode(route));
        }
        page.truncate(cut(&page).trim_end_matches('/').len().max(1));
        page
    }

    /// The query's parameters, and then the hash route's.
    pub fn parameters(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        let in_route = self.fragment().and_then(|fragment| fragment.split_once('?')).map_or("", |(_, query)| query);
        let query = match self {
            Self::Plain { query, .. } => query,
            Self::Parsed(url) => url.query().unwrap_or_default(),
        };
        form_urlencoded::parse(query.as_bytes()).chain(form_urlencoded::parse(in_route.as_bytes()))
    }

    fn fragment(&self) -> Option<&str> {
        if let Self::Parsed(url) = self { url.fragment() } else { None }
    }

    fn route(&self) -> Option<&str> {
        self.fragment().map(|fragment| fragment.trim_start_matches('!')).filter(|route| route.starts_with('/'))
    }
}

fn looks_like_host(text: &str) -> bool {
    let name = text.split(':').next().unwrap_or_default().to_ascii_lowercase();
    name == "localhost"
        || name.parse::<std::net::Ipv4Addr>().is_ok()
        || psl::domain(name.as_bytes()).is_some_and(|domain| domain.suffix().is_known())
}

/// Decodes escapes, but for those of a slash, which would make another path, and those that are not UTF-8.
fn decode(path: &str) -> Cow<'_, str> {
    if !path.contains('%') {
        return path.into();
    }
    let decode_piece = |piece: &str| {
        let mut text = String::new();
        for chunk in Cow::from(percent_decode_str(piece)).utf8_chunks() {
            text.push_str(chunk.valid());
            chunk.invalid().iter().for_each(|byte| write!(text, "%{byte:02X}").expect("a String takes any write"));
        }
        text
    };
    composed(path.replace("%2f", "%2F").split("%2F").map(decode_piece).collect::<Vec<_>>().join("%2F"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_reading_agrees_with_the_parser() {
        let starts =
            ["", "/", "http://a.example", "https://b", "https://xn--bcher-kva.de", "http://1.0x7f", "http://a."];
        let pieces =
            ["", "/", "/a", ".", "..", "-_+,", "?", "q=%41+b", "&", "#/x", "%2e", "\\", " b", ":80", "'", "@c", "A"];
        let mut quick = 0;
        for number in 0..starts.len() * pieces.len().pow(3) {
            let piece = |place| pieces[number / starts.len() / pieces.len().pow(place) % pieces.len()];
            let text = [starts[number % starts.len()], piece(0), piece(1), piece(2)].concat();
            let Some(plain) = Address::plain(&text) else { continue };
            let parsed = Address::parsed(&text);
            assert_eq!((plain.host(), plain.page()), (parsed.host(), parsed.page()), "{text}");
            assert!(plain.parameters().eq(parsed.parameters()), "{text}");
            quick += 1;
        }
        assert!(quick > 500, "{quick}");
    }

    #[test]
    fn every_spelling_of_a_page_gives_one_name() {
        for (page, spellings) in [
            ("/", &["/", "", "https://a.example", "https://a.example/?q=1#top", "/#/", "example.com/"][..]),
            (
                "/docs",
                &[
                    "/docs/",
                    "docs",
                    "HTTP://A.example:80/x/../docs//",
                    "//example.com/docs",
                    "localhost:3000/docs",
                    "/docs#a",
                ],
            ),
            ("/#/cart", &["/#/cart?utm_source=mail", "https://a.example#!/cart/", "/?x=1#/cart#top"]),
            ("/文章 1", &["/文章 1", "/%E6%96%87%e7%ab%a0%201/"]),
            ("/café", &["/cafe\u{301}", "/cafe%CC%81", "/caf%C3%A9"]),
            ("/a%2Fb/caf%E9/100%", &["/a%2fb/caf%e9/100%", "/a%2Fb/caf%E9/100%25"]),
            ("/v1.2/index.html", &["v1.2/index.html"]),
            ("/home", &["app://main/home"]),
        ] {
            for spelling in spellings {
                assert_eq!(Address::parse(spelling).page(), page, "{spelling}");
            }
        }
        assert_eq!(Address::parse(&"é".repeat(500)).page(), format!("/{}", "é".repeat(127)));
    }
}
