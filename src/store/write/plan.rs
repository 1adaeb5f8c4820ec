//! Turns a write into the keys, arguments and plan that `write.lua` takes.

use serde::Serialize;

use super::{Outlook, Receipt, SketchAdds, WRITE, Write};
use crate::domain::calendar::Day;
use crate::domain::settings::Settings;
use crate::store::Destination;
use crate::store::keys::{Key, Retention, Shard, Table, ids_deadline, minute_deadline};
use crate::store::script::{Args, Call, Invocation};
use crate::store::table::Picture;

#[derive(Serialize)]
struct Plan<'a> {
    state: usize,
    receipts: usize,
    summary: usize,
    #[serde(flatten)]
    receipt: &'a Receipt,
    version: u32,
    now: i64,
    floor: i32,
    spread: u32,
    day: i32,
    /// When the day ends.
    ends: i64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    no_history: bool,
    visitors: Args,
    /// Each of these two is declared only if the day is thought to use it.
    #[serde(skip_serializing_if = "Option::is_none")]
    day_table: Option<Picture>,
    #[serde(skip_serializing_if = "Option::is_none")]
    history: Option<Picture>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    later: Vec<LaterDay>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ids: Option<IdsPlan>,
    /// An hour and its views, then the next.
    views: Vec<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sketches: Option<SketchPlan>,
    /// Its key, and the argument to append.
    #[serde(skip_serializing_if = "Option::is_none")]
    journal: Option<[usize; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    list: Option<ListPlan>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_beacon: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mark: Option<MarkPlan>,
}

/// What `lib/dates.lua` decodes, when a call needs it.
#[derive(Serialize)]
struct Dates {
    months: usize,
    month: i32,
    month_ends: i64,
    /// The day's bit among its month's days.
    day_bit: u32,
    /// History will not tell this day's repeats for as long as `visitor_days` asks.
    needs_table: bool,
    table_life: i64,
    hour_life: i64,
    summary_life: i64,
    breakdown_life: i64,
}

#[derive(Serialize)]
struct ListPlan {
    whole: bool,
    visitors: Args,
    buckets: Picture,
    entries: usize,
}

#[derive(Serialize)]
struct MarkPlan {
    key: usize,
    number: usize,
    rows: usize,
}

#[derive(Serialize)]
struct LaterDay {
    day: i32,
    key: usize,
}

#[derive(Serialize)]
struct IdsPlan {
    day: i32,
    deadline: i64,
    hashes: Args,
    /// For each ID, the Lua position of the visitor whose verdict it gets, or 0 for a repeat.
    visitors: Vec<usize>,
    current: IdsTable,
    previous: IdsTable,
}

#[derive(Serialize)]
struct IdsTable {
    home: usize,
    buckets: Picture,
}

#[derive(Serialize)]
struct SketchPlan {
    groups: Vec<SketchGroup>,
    day: usize,
    month: usize,
    all: usize,
}

#[derive(Serialize)]
struct SketchGroup {
    hour: u8,
    key: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    minute: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    minute_until: Option<i64>,
    #[serde(flatten)]
    visitors: Args,
}

pub(super) fn plan(to: &Destination, receipt: &Receipt, write: &Write, outlook: &Outlook, ids_day: Day) -> Invocation {
    let (Destination { site, shard, now }, day) = (*to, write.day);
    let (month, retention, mut call) = (day.month(), Retention::of(&site.settings), Call::default());
    let fingerprints = || write.visitors.iter().map(|visitor| visitor.0);
    let later_days = outlook.later_days.iter().filter(|later| **later > day);
    let (Settings { history_days, visitor_days, .. }, ends) = (&site.settings, site.zone().span(day).ends);
    let has_table = outlook.has(Table::Day(day));
    let declare = |call: &mut Call, table| outlook.layout(table).declare(call, shard, table, fingerprints());
    let dates = Dates {
        months: call.key(shard.key(Key::Months)),
        month: month.0,
        month_ends: site.zone().span(month.days().to).ends,
        day_bit: 1 << (day.0 - month.days().from.0),
        needs_table: history_days < visitor_days && now < ends + retention.table,
        table_life: retention.table,
        hour_life: retention.hour,
        summary_life: retention.summary,
        breakdown_life: retention.breakdown,
    };
    call.bytes(&serde_json::to_vec(&dates).expect("dates are plain data"));
    let plan = Plan {
        state: call.key(shard.key(Key::State)),
        receipts: call.key(shard.key(Key::Receipts)),
        summary: call.key(shard.key(Key::Summary(day))),
        receipt,
        version: site.version,
        now,
        floor: site.floor(now).0,
        spread: shard.spread,
        day: day.0,
        ends,
        visitors: call.args(fingerprints()),
        no_history: *history_days == 0,
        day_table: has_table.then(|| declare(&mut call, Table::Day(day))),
        history: (*history_days > 0 || !has_table).then(|| declare(&mut call, Table::History)),
        later: later_days
            .map(|later| LaterDay { day: later.0, key: call.key(shard.key(Key::Summary(*later))) })
            .collect(),
        ids: (!write.ids.is_empty()).then(|| plan_ids(&mut call, shard, write, outlook, ids_day)),
        views: (0..).zip(write.views_by_hour).filter(|(_, views)| *views > 0).flat_map(<[u32; 2]>::from).collect(),
        sketches: (!write.sketches.is_empty()).then(|| plan_sketches(&mut call, shard, write)),
        journal: write.journal.as_ref().map(|entry| [call.key(shard.key(Key::Journal)), call.bytes(entry)]),
        list: (!write.list.is_empty()).then(|| plan_list(&mut call, shard, write, outlook)),
        first_beacon: write.first_beacon,
        mark: write.mark.as_ref().map(|mark| MarkPlan {
            key: call.key(shard.key(Key::Imports(day))),
            number: mark.number,
            rows: call.bytes(&mark.rows),
        }),
    };
    call.finish(&WRITE, &plan)
}

fn plan_ids(call: &mut Call, shard: &Shard, write: &Write, outlook: &Outlook, arrival: Day) -> IdsPlan {
    let hashes = || write.ids.iter().map(|(id, _)| id.0);
    let mut table = |day: Day| IdsTable {
        home: call.key(shard.key(Key::IdsHome(day))),
        buckets: outlook.layout(Table::Ids(day)).declare(call, shard, Table::Ids(day), hashes()),
    };
    IdsPlan {
        day: arrival.0,
        deadline: ids_deadline(arrival),
        current: table(arrival),
        previous: table(arrival - 1),
        hashes: call.args(hashes()),
        visitors: write.ids.iter().map(|(_, visitor)| visitor.map_or(0, |index| index + 1)).collect(),
    }
}

fn plan_list(call: &mut Call, shard: &Shard, write: &Write, outlook: &Outlook) -> ListPlan {
    let (table, fingerprints) = (Table::List(write.day), || write.list.iter().map(|(visitor, _)| visitor.0));
    ListPlan {
        whole: !write.has_unlisted,
        visitors: call.args(fingerprints()),
        buckets: outlook.layout(table).declare(call, shard, table, fingerprints()),
        entries: call.each(write.list.iter().map(|(_, entry)| entry.encode())),
    }
}

fn plan_sketches(call: &mut Call, shard: &Shard, write: &Write) -> SketchPlan {
    let group = |adds: &SketchAdds| SketchGroup {
        hour: adds.hour,
        key: call.key(shard.key(Key::HourSketch(write.day, adds.hour))),
        minute: adds.minute.map(|minute| call.key(shard.key(Key::MinuteSketch(minute)))),
        minute_until: adds.minute.map(minute_deadline),
        visitors: call.args(adds.visitors.iter().map(|visitor| visitor.0)),
    };
    SketchPlan {
        groups: write.sketches.iter().map(group).collect(),
        day: call.key(shard.key(Key::DaySketch(write.day))),
        month: call.key(shard.key(Key::MonthSketch(write.day.month()))),
        all: call.key(shard.key(Key::AllTimeSketch)),
    }
}
