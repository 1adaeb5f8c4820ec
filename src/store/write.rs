//! The call to `write.lua`, which stores the visits of one shard and one day.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::keys::{Key, Retention, Shard, Table, ids_deadline, minute_deadline};
use super::script::{Args, Call, Invocation, scripts};
use super::table::{Fill, Layout, Picture};
use super::{Destination, Result, Store, StoreError};
use crate::domain::calendar::{Day, Span};
use crate::domain::list::ListEntry;
use crate::domain::settings::Settings;
use crate::domain::visit::{EventId, Fingerprint, Verdict};

scripts!(WRITE = "write");

/// Visits, folded and summed.
#[derive(Debug)]
pub struct Write {
    pub day: Day,
    /// Those who need a verdict, each once.
    pub visitors: Vec<Fingerprint>,
    /// Each event ID, once, and if its event is the first of one of `visitors`, which.
    pub ids: Vec<(EventId, Option<usize>)>,
    pub views_by_hour: [u32; Span::MAX_HOURS],
    pub sketches: Vec<SketchAdds>,
    /// The journal's entry for those that have labels.
    pub journal: Option<Vec<u8>>,
    /// On a site that keeps IDs, each visitor who has one, once.
    pub list: Vec<(Fingerprint, ListEntry)>,
    /// Some visit is not in `list`.
    pub has_unlisted: bool,
    /// The time of a beacon among the visits, unless the shard is known to have had one.
    pub first_beacon: Option<i64>,
    pub mark: Option<MarkMove>,
}

impl Write {
    pub fn new(day: Day) -> Self {
        Self {
            day,
            visitors: Vec::new(),
            ids: Vec::new(),
            views_by_hour: [0; Span::MAX_HOURS],
            sketches: Vec::new(),
            journal: None,
            list: Vec::new(),
            has_unlisted: false,
            first_beacon: None,
            mark: None,
        }
    }
}

/// Moves a file's import mark for the write's day. A mark that does not exist is empty.
#[derive(Debug)]
pub struct MarkMove {
    pub file: Vec<u8>,
    pub from: Vec<u8>,
    pub to: Vec<u8>,
}

/// Visitors for the sketches of one hour, and of one Unix minute if that is recent.
#[derive(Debug)]
pub struct SketchAdds {
    pub hour: u8,
    pub minute: Option<i64>,
    pub visitors: Vec<Fingerprint>,
}

/// Makes a call safe to send again.
#[derive(Debug, Serialize)]
pub struct Receipt {
    pub writer: String,
    pub sequence: u64,
    /// The call that the writer last saw stored, if this one relies on what the writer has stored before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows: Option<u64>,
    /// An earlier attempt failed, perhaps between two sketches, so an unchanged one says nothing of the next.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub after_failure: bool,
}

/// What a writer believes of a shard, in order to declare the right keys. The script corrects it.
#[derive(Debug, Default)]
pub struct Outlook {
    tables: HashMap<Table, Fill>,
    ids_day: Option<Day>,
    later_days: Vec<Day>,
}

impl Outlook {
    /// More than a writer uses at once. Forgetting a table costs one refused call.
    const MAX_TABLES: usize = 64;
    const MAX_LATER_DAYS: usize = 64;

    fn layout(&self, table: Table) -> Layout {
        self.tables.get(&table).copied().unwrap_or_default().layout
    }

    /// Tables that should be split, with whether that is urgent.
    pub fn to_split(&self) -> impl Iterator<Item = (Table, Layout, bool)> {
        let due = self.tables.iter().filter(|(_, fill)| fill.needs_split());
        due.map(|(table, fill)| (*table, fill.layout, fill.is_crowded()))
    }

    /// Notes the result of a split; `None` forgets the table until a write reports on it again.
    pub fn note_split(&mut self, table: Table, layout: Option<Layout>) {
        match (layout, self.tables.get_mut(&table)) {
            (Some(layout), Some(fill)) => fill.layout = layout,
            _ => drop(self.tables.remove(&table)),
        }
    }

    fn note(&mut self, day: Day, ids_day: Day, tables: Tables) {
        if self.tables.len() > Self::MAX_TABLES {
            self.tables.retain(|_, fill| fill.needs_split());
        }
        if tables.day.is_none() {
            self.tables.remove(&Table::Day(day));
        }
        let reported = [
            (Table::History, Some(tables.history)),
            (Table::Day(day), tables.day),
            (Table::List(day), tables.list),
            (Table::Ids(ids_day), tables.ids),
            (Table::Ids(ids_day - 1), tables.old_ids),
        ];
        self.tables.extend(reported.into_iter().filter_map(|(table, fill)| Some((table, fill?))));
    }
}

#[derive(Debug)]
pub enum Written {
    /// A verdict for each of the write's visitors, and the journal's length if the write added to it.
    Stored { verdicts: Vec<Verdict>, journal_bytes: usize },
    /// Nothing was stored, because some event IDs are known: a verdict for each of the write's that is.
    Known(Vec<Option<Verdict>>),
    /// Nothing was stored, because Redis has lost the call that this one follows.
    Forgotten,
    /// Nothing was stored, because a visitor has been erased since the call that this one follows.
    Erased,
    /// Nothing was stored, because the import mark is not where the write says.
    MarkMoved,
    /// Nothing was stored, because an import's day is no longer kept.
    DayExpired,
    /// Nothing was stored, because the shard is paused, closed, or under other settings.
    SiteChanged,
    /// Nothing was stored, because the shard's State is missing or behind.
    Unconfigured,
}

#[derive(Serialize)]
struct Plan<'a> {
    state: usize,
    receipts: usize,
    months: usize,
    summary: usize,
    #[serde(flatten)]
    receipt: &'a Receipt,
    version: u32,
    now: i64,
    floor: i32,
    table_life: i64,
    hour_life: i64,
    summary_life: i64,
    breakdown_life: i64,
    spread: u32,
    day: i32,
    /// When the day ends.
    ends: i64,
    month: i32,
    month_ends: i64,
    /// The day's bit among its month's days.
    day_bit: u32,
    keeps_history: bool,
    /// History will not tell this day's repeats for as long as `visitor_days` asks.
    needs_table: bool,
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
    file: usize,
    from: usize,
    to: usize,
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

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
enum Reply {
    Stored { verdicts: String, tables: Tables, journal: usize },
    Stale { tables: Tables, ids_day: Option<i32> },
    Known { verdicts: String },
    Later { days: Vec<i32> },
    Forgotten,
    Erased,
    Moved,
    Expired,
    Superseded,
    Outdated,
    Paused,
    Unconfigured,
}

#[derive(Deserialize)]
struct Tables {
    history: Fill,
    day: Option<Fill>,
    list: Option<Fill>,
    ids: Option<Fill>,
    old_ids: Option<Fill>,
}

impl Store {
    /// Sends a write, again as often as the script asks for other keys.
    pub async fn write(
        &self,
        to: &Destination<'_>,
        receipt: &Receipt,
        write: &Write,
        outlook: &mut Outlook,
    ) -> Result<Written> {
        loop {
            let ids_day = Day::utc(to.now).max(outlook.ids_day.unwrap_or(Day(0)));
            match self.connections.write(&plan(to, receipt, write, outlook, ids_day)).await? {
                Reply::Stored { verdicts, tables, journal } => {
                    outlook.note(write.day, ids_day, tables);
                    let verdicts: Vec<Verdict> = verdicts.bytes().filter_map(verdict).collect();
                    return if verdicts.len() == write.visitors.len() {
                        Ok(Written::Stored { verdicts, journal_bytes: journal })
                    } else {
                        Err(StoreError::malformed("a receipt is for another write"))
                    };
                }
                Reply::Stale { tables, ids_day: current } => {
                    outlook.note(write.day, ids_day, tables);
                    outlook.ids_day = current.map(Day).or(outlook.ids_day);
                }
                Reply::Later { days } => {
                    // Calls for one day tend to need the same few days, so some are kept.
                    let known = std::mem::replace(&mut outlook.later_days, days.into_iter().map(Day).collect());
                    let kept: Vec<Day> = known.into_iter().filter(|day| !outlook.later_days.contains(day)).collect();
                    let room = Outlook::MAX_LATER_DAYS.saturating_sub(outlook.later_days.len());
                    outlook.later_days.extend(kept.into_iter().take(room));
                }
                Reply::Known { verdicts } => return Ok(Written::Known(verdicts.bytes().map(verdict).collect())),
                Reply::Forgotten => return Ok(Written::Forgotten),
                Reply::Erased => return Ok(Written::Erased),
                Reply::Moved => return Ok(Written::MarkMoved),
                Reply::Expired => return Ok(Written::DayExpired),
                Reply::Outdated | Reply::Paused => return Ok(Written::SiteChanged),
                Reply::Unconfigured => return Ok(Written::Unconfigured),
                Reply::Superseded => return Err(StoreError::malformed("a receipt is ahead of its writer")),
            }
        }
    }

    /// Whether a write that failed in this way might have been stored all the same, or might yet be.
    pub fn may_have_stored(&self, error: &StoreError) -> bool {
        match error {
            StoreError::Unreachable(_) => false,
            StoreError::Refused { .. } => self.connections.resends(),
            _ => true,
        }
    }
}

fn verdict(letter: u8) -> Option<Verdict> {
    match letter {
        b'r' => Some(Verdict::Repeat),
        b'n' => Some(Verdict::New),
        b'b' => Some(Verdict::Returning),
        b'f' => Some(Verdict::First),
        b'?' => Some(Verdict::Unknown),
        _ => None,
    }
}

fn plan(to: &Destination, receipt: &Receipt, write: &Write, outlook: &Outlook, ids_day: Day) -> Invocation {
    let (Destination { site, shard, now }, day) = (*to, write.day);
    let (month, retention, mut call) = (day.month(), Retention::of(&site.settings), Call::default());
    let fingerprints = || write.visitors.iter().map(|visitor| visitor.0);
    let later_days = outlook.later_days.iter().filter(|later| **later > day);
    let (Settings { history_days, visitor_days, .. }, ends) = (&site.settings, site.zone().span(day).ends);
    let has_table = outlook.tables.contains_key(&Table::Day(day));
    let declare = |call: &mut Call, table| outlook.layout(table).declare(call, shard, table, fingerprints());
    let plan = Plan {
        state: call.key(shard.key(Key::State)),
        receipts: call.key(shard.key(Key::Receipts)),
        months: call.key(shard.key(Key::Months)),
        summary: call.key(shard.key(Key::Summary(day))),
        receipt,
        version: site.version,
        now,
        floor: site.floor(now).0,
        table_life: retention.table,
        hour_life: retention.hour,
        summary_life: retention.summary,
        breakdown_life: retention.breakdown,
        spread: shard.spread,
        day: day.0,
        ends,
        month: month.0,
        month_ends: site.zone().span(month.days().to).ends,
        day_bit: 1 << (day.0 - month.days().from.0),
        visitors: call.args(fingerprints()),
        keeps_history: *history_days > 0,
        needs_table: history_days < visitor_days && now < ends + retention.table,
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
            file: call.bytes(&mark.file),
            from: call.bytes(&mark.from),
            to: call.bytes(&mark.to),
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
