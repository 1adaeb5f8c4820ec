//! Tells people's browsers from crawlers and HTTP libraries, by general rules about user agents.
//!
//! A crawler says what it does, or how to reach its owner. A browser starts with one of a few words and names its
//! platform. Whatever does neither is taken for a program that somebody's app or server uses.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use foldhash::quality::RandomState;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    Browser,
    /// An HTTP library, an app, or no user agent at all.
    Library,
    Crawler,
}

/// Real user agents are far shorter; the rest of a longer one is not searched.
const SEARCHED_BYTES: usize = 1024;

const CRAWLER_WORDS: &[&str] = &[
    "bot",
    "crawl",
    "spider",
    "slurp",
    "scrap",
    "scanner",
    "archiver",
    "indexer",
    "fetcher",
    "monitor",
    "checker",
    "validator",
    "uptime",
    "preview",
    "headless",
    "phantomjs",
    "selenium",
    "puppeteer",
    "playwright",
    "lighthouse",
    "pagespeed",
    "pingdom",
    "gtmetrix",
    "synthetic",
    "prerender",
    "screenshot",
    "externalhit",
    "externalagent",
    "http://",
    "https://",
    "www.",
    "mailto:",
    "google-",
    "-google",
    "googleother",
    "chatgpt-user",
    "claude-user",
    "perplexity-user",
];

/// Words that hold a crawler's word and belong to people: a make of phone, and an app.
const HARMLESS_WORDS: &[&str] = &["cubot", "botim"];

static WORDS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .match_kind(aho_corasick::MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::DFA))
        .build(CRAWLER_WORDS.iter().chain(HARMLESS_WORDS))
        .expect("the words are few and short")
});

type Answer = Cell<Option<(u64, Agent)>>;

thread_local! {
    /// Recent answers, by hash. A few hundred user agents make nearly all traffic.
    static RECENT: (RandomState, [Answer; 512]) = (RandomState::default(), [const { Cell::new(None) }; 512]);
}

pub fn classify(user_agent: &[u8]) -> Agent {
    let text = user_agent[..user_agent.len().min(SEARCHED_BYTES)].trim_ascii();
    RECENT.with(|(hasher, recent)| {
        let hash = hasher.hash_one(text);
        let slot = &recent[hash as usize % recent.len()];
        let agent = slot.get().filter(|(known, _)| *known == hash).map_or_else(|| examine(text), |(_, agent)| agent);
        slot.set(Some((hash, agent)));
        agent
    })
}

fn examine(text: &[u8]) -> Agent {
    if WORDS.find_iter(text).any(|found| found.pattern().as_usize() < CRAWLER_WORDS.len()) {
        return Agent::Crawler;
    }
    let starts_as_browser =
        [&b"Mozilla/"[..], b"Opera/", b"UCWEB/", b"MQQBrowser/"].iter().any(|word| text.starts_with(word));
    if starts_as_browser && text.contains(&b'(') { Agent::Browser } else { Agent::Library }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agents_are_sorted_by_what_they_say_of_themselves() {
        for (agent, kind) in [
            ("Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0", Agent::Browser),
            ("Mozilla/5.0 (Linux; Android 13; CUBOT P80) AppleWebKit/537.36 Chrome/120.0 Mobile", Agent::Browser),
            ("Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) MicroMessenger/8.0.54", Agent::Browser),
            ("Mozilla/5.0 (compatible; Googlebot/2.1)", Agent::Crawler),
            ("Mozilla/5.0 (X11; Linux x86_64) HeadlessChrome/140.0", Agent::Crawler),
            ("Somebody/1.0 (+https://example.com/about)", Agent::Crawler),
            ("curl/8.5.0", Agent::Library),
            ("okhttp/4.12.0", Agent::Library),
            ("", Agent::Library),
        ] {
            assert_eq!(classify(agent.as_bytes()), kind, "{agent}");
        }
    }
}
