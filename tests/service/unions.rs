use serde_json::{Value, json};

use crate::assert_has;
use crate::support::service::Service;

#[track_caller]
fn assert_near(answer: &Value, visitors: u64) {
    assert!(answer["visitors"].as_u64().unwrap().abs_diff(visitors) <= visitors / 40, "{answer}");
}

#[tokio::test]
async fn a_person_on_several_sites_is_counted_once_whatever_their_shards() {
    let service = Service::start().await;
    service.visits(0..5000, Value::Null).await;
    for (id, shards, first) in [("same", 4, 3000), ("other", 7, 4000), ("empty", 4, 9000)] {
        service.create(json!({"id": id, "shards": shards})).await.expect(201);
        let events: Value = (first..9000).map(|visitor| json!({"visitor": visitor})).collect();
        service.send("POST", &format!("/v1/sites/{id}/events"), events.to_string()).await.expect(200);
    }
    let union = async |sites: &str| service.get(&format!("/v1/uv?period=month&sites={sites}")).await;
    for (sites, views, error) in [("default,same,SAME", 11_000, 0.0041), ("default,same,other", 16_000, 0.0081)] {
        let answer = union(sites).await.expect(200);
        assert_near(&answer, 9000);
        assert_eq!((&answer["views"], &answer["estimate"]["standard_error"]), (&json!(views), &json!(error)));
    }
    assert_has!(union("default,empty").await.expect(200), {"visitors": 5000});
    union("default,nowhere").await.refused(404, "unknown_site", "nowhere");
    union("").await.refused(400, "invalid_parameter", "sites");
}

#[tokio::test]
async fn regions_merge_their_sketches_and_a_wrong_one_is_refused_by_name() {
    let (east, west) = (Service::start().await, Service::start().await);
    east.visits(0..9000, Value::Null).await;
    west.visits(6000..12_000, Value::Null).await;
    let (ours, theirs) = (east.read("sketch").await, west.read("sketch").await);
    let merge = async |other: Value| east.send("POST", "/v1/uv", json!([ours, other]).to_string()).await;
    let merged = merge(theirs.clone()).await.expect(200);
    assert_near(&merged, 12_000);
    assert_has!(merged, {"views": 15_000, "exact": false});

    merge(west.read("sketch?period=week").await).await.refused(422, "mismatched_period", "sketch 2");
    let stranger = west
        .program()
        .env("UVCOUNT_PREFIX", "stranger")
        .env("UVCOUNT_SECRET", "another-secret-0123456789")
        .serve()
        .await;
    merge(stranger.read("sketch").await).await.refused(422, "foreign_sketch", "another secret");
    merge(json!({"site": "a"})).await.refused(400, "malformed_sketch", "sketch 2");

    let sound = theirs["sketches"][0].as_str().unwrap();
    let overfull = format!("{}////{}", &sound[..100], &sound[104..]);
    // The third is sparse, with runs that pass the last register.
    for damaged in ["?", &sound[..400], "SFlMTAEAAAAAAAAAAAAAAH//f/+D", &overfull] {
        let mut sketch = theirs.clone();
        sketch["sketches"][3] = damaged.into();
        merge(sketch).await.refused(422, "malformed_sketch", "sketches[3]");
    }
}
