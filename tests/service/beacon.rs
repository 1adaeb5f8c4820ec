use serde_json::json;
use uvcount::server::Options;

use crate::assert_has;
use crate::support::redis::Redis;
use crate::support::service::{Service, options};

const BEACON: &str = "/v1/sites/default/beacon";

#[tokio::test]
async fn a_beacon_needs_no_token_and_is_stored_before_its_reply() {
    let service = Service::start().await;
    let browser = service.header("authorization", "").header("content-type", "text/plain");
    for event in [json!({"visitor": "a"}), json!({"visitor": " a "}), json!({"visitor": "A", "event": "like"})] {
        browser.beacon(event).await.expect(204);
    }
    browser.send("POST", "/v1/sites/DEFAULT/beacon?_=1", "").await.expect(204);
    assert_has!(service.uv("today").await, {"visitors": 3, "exact": true, "new": 3, "returning": 0, "views": 3});
}

#[tokio::test]
async fn without_an_id_a_visitor_is_an_address_and_a_user_agent() {
    let service = Service::start().await;
    let from = |address: &str| service.header("x-forwarded-for", address);
    for (number, placeholder) in ["", "undefined", "null", "[object Object]"].into_iter().enumerate() {
        from(&format!("203.0.113.{number}")).beacon(json!({"visitor": placeholder})).await.expect(204);
    }
    assert_has!(service.uv("today").await, {"visitors": 4});

    for address in ["::ffff:203.0.113.1", "2001:db8:0:1::1", "2001:db8:0:1:ffff::2", "2001:db8:0:2::1"] {
        from(address).beacon(json!({})).await.expect(204);
    }
    from("203.0.113.1").header("user-agent", "Mozilla/5.0 (iPhone) Safari/604.1").beacon(json!({})).await.expect(204);
    assert_has!(service.uv("today").await, {"visitors": 7, "views": 9});
}

#[tokio::test]
async fn crawlers_prefetches_and_nameless_programs_are_left_out() {
    let service = Service::start().await;
    service.configure(json!({"ignore": ["198.51.100.0/24"]})).await;
    for (header, value, visitor, reason) in [
        ("user-agent", "Mozilla/5.0 (compatible; Googlebot/2.1)", Some("a"), "bot"),
        ("user-agent", "curl/8.5.0", None, "bot"),
        ("user-agent", "", None, "bot"),
        ("sec-purpose", "prefetch;prerender", Some("a"), "prefetch"),
        ("x-forwarded-for", "198.51.100.7", Some("a"), "ignored_address"),
    ] {
        let reply = service.header(header, value).beacon(json!({"visitor": visitor})).await.expect(200);
        assert_eq!(reply, json!({"counted": false, "reason": reason}));
    }
    service.header("user-agent", "curl/8.5.0").beacon(json!({"visitor": "b"})).await.expect(204);
    assert_has!(service.uv("today").await, {"visitors": 1, "views": 1});
    assert_eq!(service.metric(r#"uvcount_events_total{outcome="bot",site="default"}"#).await, Some(3.0));
}

#[tokio::test]
async fn a_site_chooses_which_hosts_may_send_beacons_or_none() {
    let service = Service::start().await;
    service.configure(json!({"origins": ["https://Shop.example/", "*.bücher.example"]})).await;
    for (origin, url, status) in [
        ("https://shop.example:8443", None, 204),
        ("https://www.xn--bcher-kva.example", None, 204),
        ("https://xn--bcher-kva.example", None, 204),
        ("null", Some("https://shop.example/cart"), 204),
        ("https://notshop.example", Some("https://shop.example/cart"), 200),
        ("https://evilxn--bcher-kva.example", None, 200),
        ("", None, 200),
    ] {
        assert_eq!(service.header("origin", origin).beacon(json!({"url": url})).await.status, status, "{origin}");
    }
    service.configure(json!({"beacon": false})).await;
    service.beacon(json!({})).await.refused(403, "beacon_off", "takes no beacons");
    assert_has!(service.uv("today").await, {"views": 4});
}

#[tokio::test]
async fn a_beacon_with_credentials_passes_a_browsers_checks() {
    let service = Service::start().await;
    let page = service.header("origin", "https://shop.example");
    let asking =
        page.header("access-control-request-method", "POST").header("access-control-request-headers", "content-type");
    let preflight = asking.send("OPTIONS", BEACON, "").await;
    assert_eq!((preflight.status, preflight.header("access-control-allow-headers")), (200, Some("content-type")));
    for reply in [preflight, page.beacon(json!({})).await] {
        assert_eq!(reply.header("access-control-allow-origin"), Some("https://shop.example"));
        assert_eq!(reply.header("access-control-allow-credentials"), Some("true"));
    }
    assert_eq!(page.get("/v1/sites/default/uv").await.header("access-control-allow-origin"), None);
}

#[tokio::test]
async fn the_pixel_counts_and_is_never_cached() {
    let service = Service::start().await;
    let pixel = service.get(&format!("{BEACON}?visitor=007&props.plan=pro&_=123")).await;
    assert!(pixel.text.starts_with("GIF89a"));
    assert_eq!((pixel.status, pixel.header("cache-control")), (200, Some("no-store")));
    service.send("HEAD", &format!("{BEACON}?visitor=checker"), "").await.expect(200);
    service.get(&format!("{BEACON}?visitorId=7")).await.refused(400, "unknown_field", "visitorId");
    assert_has!(service.read("visitors/007").await, {"seen_today": true});
    assert_has!(service.uv("today").await, {"visitors": 1, "views": 1});
}

#[tokio::test]
async fn a_bad_beacon_is_refused_by_name_but_odd_text_never_costs_the_visit() {
    let service = Service::start().await;
    service.beacon(json!({"visitorId": "a"})).await.refused(400, "unknown_field", "visitorId");
    service.beacon(json!({"time": "2015-01-01"})).await.refused(400, "unknown_field", "time");
    service.beacon(json!({"visitor": "x".repeat(257)})).await.refused(400, "invalid_field", "256 bytes");
    service.beacon(json!([{"visitor": "a"}])).await.refused(400, "invalid_event", "object");
    service.beacon(json!({"url": "x".repeat(65_536)})).await.refused(413, "too_large", "64 KiB");
    service.send("POST", BEACON, "visitor=a").await.refused(400, "malformed_json", "line 1");
    service.send("POST", &format!("{BEACON}?visitor=a"), "{}").await.refused(400, "unknown_parameter", "visitor");
    service.send("POST", "/v1/sites/nowhere/beacon", "{}").await.refused(404, "unknown_site", "nowhere");

    service.beacon(json!({"url": format!("/{}", "é".repeat(20_000)), "referrer": "http://[%"})).await.expect(204);
    service.send("POST", BEACON, &b"{\"url\": \"/caf\xe9\\ud83d\", \"time\": null}"[..]).await.expect(204);
    assert_has!(service.uv("today").await, {"views": 2});
}

#[tokio::test]
async fn one_public_address_is_limited_for_the_rest_of_its_minute() {
    let service = Service::on(Redis::shared(), Options { rate_limit: 3, ..options() }).await;
    let sender = service.header("x-forwarded-for", "203.0.113.7");
    for _ in 0..3 {
        sender.beacon(json!({})).await.expect(204);
    }
    service.pass(20);
    let refusal = sender.beacon(json!({})).await;
    assert_eq!(refusal.header("retry-after"), Some("40"));
    refusal.refused(429, "rate_limited", "3 beacons");
    service.header("x-forwarded-for", "203.0.113.8").beacon(json!({})).await.expect(204);
    service.pass(40);
    sender.beacon(json!({})).await.expect(204);
}
