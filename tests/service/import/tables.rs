//! Tables and JSON as programs and people save them.

use super::*;

const CLEAN: &str = "user_id,timestamp,group\n42,2025-03-01 09:05:00,New York\n007,2025-03-13 21:30:00,\n";

#[tokio::test]
async fn every_export_gives_the_rows_of_a_clean_file() {
    let desk = Desk::new();
    assert_has!(desk.save("clean", CLEAN).import("clean").await, {"counted": 2, "visitors": 2});
    let utf16 = format!("\u{feff}{}", CLEAN.replace(',', "\t").replace('\n', "\r\n"));
    desk.finds_the_same(2, "", Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes))).await;
    desk.finds_the_same(2, "--encoding gbk ", encoding_rs::GBK.encode(&CLEAN.replace("user_id", "用户ID")).0).await;
    desk.refuses("variant", "--encoding").await;
    desk.save("latin", b"user,date,event\na,2025-03-01,caf\xe9\n").refuses("latin", "--encoding").await;
    desk.finds_the_same(2, "--visitor 1 --time 2 --group 3 ", CLEAN.split_once('\n').unwrap().1).await;
    desk.finds_the_same(1, "--visitor 1 --time 2 ", " 007 20250313213000  1  11.77\n").await;
    desk.finds_the_same(2, "--visitor who --time When ", CLEAN.replace("user_id,timestamp", "Who,when")).await;
    for text in [
        "\u{feff}sep=;\rUser activity by day;;\r;;\rUser ID;Timestamp;Group\r42;01.03.2025 09:05;New York\r;;\r=\"007\";13.03.2025 21:30;\rTotal;;2",
        "Date,Time,CustomerId,Group,\n3/1/2025,9:05 AM,42.0,New York,\n3/13/2025,9:30 PM,007,NaN,\n",
        "user, note, time, group\n42, \"a, \"\"b\"\"\nc\", 2025/3/1 9:05, \"New York\"\n007, \"5\\\" nail\", 2025/3/13 21:30\n",
        "note,user,time,group\n\"open,42,2025-03-01 09:05,New York\n5 inches\",007,2025-03-13 21:30,\n",
        "user,time,group\n42,2025-03-01 09:05,New York\ngroup,time,user\n,2025-03-13 21:30,007\n",
        " user_id |       created_at       |  group\n---------+------------------------+----------\n 42      | 2025-03-01 10:05:00+01 | New York\n 007     | 2025-03-13 21:30:00+00 |\n(2 rows)\n",
        "+-----+---------------------+----------+\n| uid | ts                  | group    |\n+-----+---------------------+----------+\n| 42  | 2025-03-01 09:05:00 | New York |\n| 007 | 2025-03-13 21:30:00 | NULL     |\n+-----+---------------------+----------+\n2 rows in set (0.00 sec)\n",
        "┌─────┬────────────┬──────────┐\n│ uid │     ts     │  group   │\n├─────┼────────────┼──────────┤\n│ 42  │ 1740819900 │ New York │\n│ 007 │ 1741901400 │          │\n└─────┴────────────┴──────────┘\n",
        "group     Customer ID  Order Date\n--------  -----------  -------------------\nNew York  42           2025-03-01 09:05:00\n          007          2025-03-13 21:30:00\n",
        "  user_id           timestamp     group\n0      42 2025-03-01 09:05:00  New York\n1     007 2025-03-13 21:30:00       NaN\n\n[2 rows x 3 columns]\n",
        "  user_id           timestamp    group\n1      42 2025-03-01 09:05:00 New York\n2     007 2025-03-13 21:30:00         \n",
        "\"user\" \"time\" \"group\"\n\"1\" \"42\" 2025-03-01 09:05:00 \"New York\"\n\"2\" \"007\" 2025-03-13 21:30:00 NA\n",
        "\"user,time,group\"\n\"4.2e+01,2025-03-01 09:05,\"\"New York\"\"\"\n\"'007','2025-03-13 21:30',\"\n",
        "user\ttime\tgroup\n1\t42\t2025-03-01 09:05:00\tNew York\n2\t007\t2025-03-13 21:30:00\tNA\n",
        "{\"userId\": \"007\", \"timestamp\": \"2025-03-13 21:30:00 UTC\", \"n\": NaN,}\n{\"userId\": 42, \"timestamp\": 1740819900000, \"group\": \"New York\"}",
        "[{\"user\":{\"id\":42},\"time\":{\"$date\":\"2025-03-01T09:05:00Z\"},\"group\":\"New York\"},{\"user\":{\"id\":\"007\"},\"time\":1741901400}]",
        "{\n \"count\": 2,\n \"data\": [\n  {\"user\": 42, \"time\": 1740819900, \"group\": \"New York\"},\n  {\"user\": \"007\", \"time\": 1741901400}\n ],\n \"next\": {\"page\": 2}\n}\n",
    ] {
        desk.finds_the_same(2, "", text).await;
    }
}

#[tokio::test]
async fn every_spelling_of_a_time_gives_one_instant() {
    let desk = Desk::new();
    let spellings = "2025-03-13T21:05:00|2025/3/13 21:05|20250313210500|202503132105|20250313 21:05|13/03/2025 21:05|13.3.2025 21.05|\
        3/13/2025 9:05:00 p.m.|13-MAR-25 09.05.00.000000 PM|March 13th, 2025 at 9:05 PM|Thu, 13 Mar 2025 20:05:00 GMT|\
        Thu Mar 13 21:05:00 CET 2025|Thu Mar 13 2025 15:05:00 GMT-0500 (Central Daylight Time)|2025-03-13 20:05:00.123456 UTC|\
        2025-03-14 05:05:00 Asia/Tokyo|2025-03-14 01:35:00 +05:30|2025年3月13日 下午9:05|２０２５/３/１３ ２１：０５|45729.87847222|\
        1741896300|1741896300123|1741896300123456|1741896300123456789|1.7418963E9";
    let table = |time: &dyn Fn(&str) -> &str| {
        let rows = spellings.split('|').enumerate().map(|(user, spelling)| format!("{user}\t{}\n", time(spelling)));
        "user\ttime\n".to_owned() + &rows.collect::<String>()
    };
    desk.save("clean", table(&|_| "2025-03-13T20:05:00Z")).import("clean --timezone Europe/Paris").await;
    desk.finds_the_same(24, "", table(&|spelling| spelling)).await;
}

#[tokio::test]
async fn the_order_of_a_date_is_taken_from_the_whole_file_or_asked_for() {
    let (desk, unclear) = (Desk::new(), "user,date\n".to_owned() + &"a,01/02/2025\n".repeat(3000));
    desk.save("dates", &unclear).refuses("dates", "line 2 can be read in more than one order").await;
    assert_has!(desk.import("dates --dry-run --date-order mdy").await, {"from": "2025-01-02"});
    assert_has!(desk.save("dates", unclear.clone() + ",13/02/2025\n").import("dates --dry-run").await, {"from": "2025-02-01"});
    desk.save("dates", unclear + "a,13/02/2025\na,02/13/2025\n").refuses("dates", "--date-order").await;
    assert_has!(desk.import("dates --date-order dmy").await, {"from": "2025-02-01", "to": "2025-02-13", "unreadable": 1});
}

#[tokio::test]
async fn amounts_are_summed_however_they_are_shown() {
    let desk = Desk::new();
    let table = |amounts: &[&str]| {
        "user;date;amount\n".to_owned()
            + &amounts.iter().map(|amount| format!("a;2025-03-01;{amount}\n")).collect::<String>()
    };
    desk.save("orders", table(&["1234", "1234567.5", "-0.25", ""]))
        .refuses("orders --amount amount", "--event-name")
        .await;
    desk.import("orders --event-name order").await;
    assert_has!(desk.program.serve().await.read("uv?period=2025&event=order").await, {"count": 4, "amount": 1235801.25});
    for amounts in [["$1,234", "USD 12,34,567.50", "($.25)", "-"], ["1.234 €", "1 234 567,50", "0,25-", "NULL"]] {
        desk.finds_the_same(4, "--event-name order ", table(&amounts)).await;
    }
    desk.save("orders", table(&["1,234"])).refuses("orders --event-name order", "--decimal-mark").await;
    desk.finds_the_same(1, "--event-name order --decimal-mark point ", table(&["1,234"])).await;
}

#[tokio::test]
async fn unknown_columns_are_listed_with_the_flag_to_use() {
    let desk = Desk::new();
    for text in [
        "Sales, 2025\n\nwho,when,n\na,20250301,1\nb,20250301,1\n",
        " who   when   n\n a 20250301 1\n",
        "{\"who\":1,\"when\":2,\"n\":3}",
    ] {
        desk.save("file", text).refuses("file", "the columns are \"who\", \"when\", \"n\"; give --visitor").await;
        desk.refuses("file --visitor who", "give --time").await;
        desk.refuses("file --visitor who --time wen", "no column is named \"wen\"").await;
    }
    desk.save("file", "user\na\n").refuses("file", "the columns are \"user\"; give --time").await;
    desk.save("file", r#"{"user":{"0":1},"date":{"0":1740819900000}}"#).refuses("file", "orient=\"records\"").await;
}

#[tokio::test]
async fn a_bad_row_costs_only_itself() {
    let desk = Desk::new();
    let rows = "user,date\nNULL,2025-03-01\n1.23457E+15,2025-03-01\na,2025-02-30\na,2999-01-01\na,0001-01-01\nDoe,2025-03-01,x\na,\nb,2025-03-01\n";
    let summary = desk.save("csv", rows).import("csv").await;
    let reasons = summary["files"][0]["unreadable"].as_object().unwrap().iter();
    let reasons: Vec<String> = reasons.map(|(reason, lines)| format!("{reason} {}", lines["first_lines"])).collect();
    assert_eq!(
        reasons.join(", "),
        "future_time [5], invalid_field [3], invalid_time [4,6], missing_time [8], missing_visitor [2], too_many_cells [7]"
    );
    assert_has!(summary, {"counted": 1});

    let object = "{\"user\": \"c\", \"date\": \"2025-03-02\"}\n";
    let summary = desk.save("json", [object, "{\"user\":\n", object, "oops\n", object].concat()).import("json").await;
    assert_has!(summary["files"][0]["unreadable"]["malformed_json"], {"first_lines": [2, 4]});
    assert_has!(summary, {"counted": 3});
}

#[tokio::test]
async fn filler_before_a_header_is_passed_over() {
    let desk = Desk::new();
    assert_has!(desk.save("padded", "Orders\n\0uid;date\n7;2025-03-01\n").import("padded").await, {"counted": 1});
}
