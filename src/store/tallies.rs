//! Breakdown tables, their values' sketches, and the journal that feeds them.
//!
//! A table is a hash: `through`, `losses`, and its rows as LZ4 blocks, in the field `rows` or in one for each part.

use lz4_flex::block::{compress_prepend_size, decompress_size_prepended};
use serde::Deserialize;
use serde_json::{Value, json};

use super::keys::{Key, Shard};
use super::script::{Call, Invocation, scripts};
use super::state::Guarded;
use super::{Destination, Result, Store, StoreError};
use crate::domain::breakdown::{Breakdown, RowName, Term};
use crate::domain::calendar::Month;
use crate::domain::journal::Journal;
use crate::domain::tally::{Losses, PARTS, Row, Tally, part_of};
use crate::domain::visit::Mark;

scripts!(CUT_JOURNAL = "cut_journal", FEED_SKETCHES = "feed_sketches", SAVE_TALLY = "save_tally");

/// A table of up to this size is stored in one field, since each field costs about a hundred bytes.
const SMALL_TABLE: usize = 32 * 1024;
/// Marks for one call. Adding one to a sparse sketch takes up to three microseconds.
const MARKS_PER_CALL: usize = 1000;
/// What a sketch costs a call, in marks.
const SKETCH_COST: usize = 3;

/// Some of a table's parts, a bit for each.
#[derive(Debug, Clone, Copy)]
pub struct Parts(u32);

impl Parts {
    pub const ALL: Self = Self(u32::MAX);

    pub fn holding<'a>(values: impl Iterator<Item = &'a str>) -> Self {
        Self(values.fold(0, |parts, value| parts | 1 << part_of(value)))
    }
}

/// A table that is missing is empty.
#[derive(Default)]
pub struct StoredTally {
    /// The journal's position that it has reached.
    pub through: u64,
    pub losses: Losses,
    /// They may hold other rows than those asked for.
    pub parts: Vec<Vec<u8>>,
}

/// A table that is being brought up to a journal's end.
pub struct Revision<'a> {
    pub to: &'a Destination<'a>,
    pub journal: &'a Journal<'a>,
    pub term: Term,
    pub breakdown: Breakdown,
    pub deadline: Option<i64>,
    pub was_through: u64,
}

/// The calls that feed a table's sketches, which is safe to repeat, and then replace it.
pub struct Saving {
    scripts: Vec<Invocation>,
    bytes: usize,
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
enum Step {
    Done,
    Conflict,
    /// Another fold has finished, or the journal is not the one that was read.
    Overtaken,
}

impl Store {
    pub async fn journal(&self, shard: &Shard) -> Result<Vec<u8>> {
        Ok(self.on_each::<Option<Vec<u8>>>(shard, &[Key::Journal], &["GET"]).await?.pop().flatten().unwrap_or_default())
    }

    /// The months that have not expired. A month's tables live and die with its sketch.
    pub async fn surviving_months(&self, shard: &Shard, months: impl IntoIterator<Item = Month>) -> Result<Vec<Month>> {
        let months = Vec::from_iter(months);
        let keys: Vec<Key> = months.iter().copied().map(Key::MonthSketch).collect();
        let exists: Vec<bool> = self.on_each(shard, &keys, &["EXISTS"]).await?;
        Ok(months.into_iter().zip(exists).filter_map(|(month, exists)| exists.then_some(month)).collect())
    }

    pub async fn tally(&self, shard: &Shard, term: Term, breakdown: Breakdown, parts: Parts) -> Result<StoredTally> {
        let (key, mut commands) = (shard.name(Key::Tally(term, breakdown)), redis::pipe());
        commands.cmd("HMGET").arg(&key).arg(&["through", "losses", "rows"]);
        commands.arg((0..PARTS).filter(|part| parts.0 >> part & 1 == 1).collect::<Vec<_>>());
        let (fields,): (Vec<redis::Value>,) = self.connections.query(&key, &commands).await?;
        let mut fields = fields
            .into_iter()
            .map(|field| if let redis::Value::BulkString(bytes) = field { Some(bytes) } else { None });
        let mut number = || {
            let digits =
                fields.next().flatten().map_or(Some(0), |digits| String::from_utf8(digits).ok()?.parse::<u128>().ok());
            digits.ok_or_else(|| StoreError::malformed(format!("{key} cannot be read")))
        };
        Ok(StoredTally {
            through: number()? as u64,
            losses: Losses(number()?),
            parts: fields.flatten().map(|part| expand(&part)).collect::<Result<_>>()?,
        })
    }

    /// The keys of a term's tables, each after those of its values' sketches.
    pub(super) async fn tally_keys(&self, shard: &Shard, term: Term) -> Result<Vec<Key>> {
        let tables: Vec<Key> = term.breakdowns().map(|breakdown| Key::Tally(term, breakdown)).collect();
        let (exists, mut keys) = (self.on_each::<bool>(shard, &tables, &["EXISTS"]).await?, Vec::new());
        for (breakdown, _) in term.breakdowns().zip(exists).filter(|(_, exists)| *exists) {
            for row in
                self.tally(shard, term, breakdown, Parts::ALL).await?.parts.iter().flat_map(|part| Row::decode(part))
            {
                let row = row?;
                keys.extend(row.has_sketch.then(|| Key::value_sketch(term, breakdown, row.name)));
            }
            keys.push(Key::Tally(term, breakdown));
        }
        Ok(keys)
    }

    /// Returns the bytes written, or `None` if another fold has changed the table meanwhile.
    pub async fn save_tally(&self, Saving { scripts, bytes }: Saving) -> Result<Option<usize>> {
        for script in scripts {
            match self.step(&script).await? {
                Step::Conflict => return Ok(None),
                Step::Overtaken => return Ok(Some(0)),
                Step::Done => {}
            }
        }
        Ok(Some(bytes))
    }

    /// Drops the entries that have been folded.
    pub async fn cut_journal(&self, to: &Destination<'_>, journal: &Journal<'_>) -> Result<()> {
        let mut call = Call::default();
        let plan = fold_plan(&mut call, to, journal);
        self.step(&call.finish(&CUT_JOURNAL, &plan)).await.map(drop)
    }

    async fn step(&self, script: &Invocation) -> Result<Step> {
        self.connections.invoke::<Guarded<Step>>(script).await?.allowed()
    }
}

fn expand(part: &[u8]) -> Result<Vec<u8>> {
    decompress_size_prepended(part).map_err(StoreError::malformed)
}

/// The sections that `lib/journal.lua` checks.
fn fold_plan(call: &mut Call, to: &Destination, journal: &Journal) -> Value {
    json!({
        "state": call.key(to.shard.key(Key::State)),
        "version": to.site.version,
        "journal": call.key(to.shard.key(Key::Journal)),
        "through": journal.end,
        "seal": call.bytes(&journal.seal.to_be_bytes()),
    })
}

impl Revision<'_> {
    pub fn saving(&self, tally: &Tally<'_>, adds: &[(RowName<'_>, Vec<Mark>)], dropped: &[RowName<'_>]) -> Saving {
        let (parts, mut scripts) = (tally.encode(), self.feedings(adds));
        let bytes = parts.iter().map(Vec::len).sum();
        scripts.push(self.replacement(parts, bytes, tally.losses, dropped));
        Saving { scripts, bytes }
    }

    fn plan(&self, call: &mut Call) -> Value {
        let mut plan = fold_plan(call, self.to, self.journal);
        plan["spread"] = self.to.shard.spread.into();
        if let Some(deadline) = self.deadline {
            plan["deadline"] = deadline.into();
        }
        plan["key"] = call.next_key().into();
        plan
    }

    fn declare_sketch(&self, call: &mut Call, name: RowName) {
        call.key(self.to.shard.key(Key::value_sketch(self.term, self.breakdown, name)));
    }

    fn feedings(&self, adds: &[(RowName, Vec<Mark>)]) -> Vec<Invocation> {
        let pieces = adds.iter().flat_map(|(name, marks)| marks.chunks(MARKS_PER_CALL / 2).map(|marks| (*name, marks)));
        let (mut pieces, mut scripts) = (pieces.peekable(), Vec::new());
        while pieces.peek().is_some() {
            let (mut call, mut counts, mut cost) = (Call::default(), Vec::new(), 0);
            let mut plan = self.plan(&mut call);
            while let Some((name, marks)) = pieces.next_if(|_| cost < MARKS_PER_CALL) {
                self.declare_sketch(&mut call, name);
                call.args(marks.iter().map(|mark| mark.element().0));
                counts.push(marks.len());
                cost += SKETCH_COST + marks.len();
            }
            plan["counts"] = counts.into();
            scripts.push(call.finish(&FEED_SKETCHES, &plan));
        }
        scripts
    }

    fn replacement(&self, parts: Vec<Vec<u8>>, bytes: usize, losses: Losses, dropped: &[RowName]) -> Invocation {
        let mut call = Call::default();
        let mut plan = self.plan(&mut call);
        plan["was_through"] = self.was_through.into();
        call.key(self.to.shard.key(Key::Tally(self.term, self.breakdown)));
        dropped.iter().for_each(|name| self.declare_sketch(&mut call, *name));

        let head = [("through", self.journal.end.to_string()), ("losses", losses.0.to_string())];
        let mut fields = Vec::from(head.map(|(name, value)| (name.to_owned(), value.into_bytes())));
        if bytes <= SMALL_TABLE {
            fields.push(("rows".to_owned(), compress_prepend_size(&parts.concat())));
        } else {
            fields.extend(
                parts.into_iter().enumerate().map(|(number, part)| (number.to_string(), compress_prepend_size(&part))),
            );
        }
        for (name, value) in fields {
            call.bytes(name.as_bytes());
            call.bytes(&value);
        }
        call.finish(&SAVE_TALLY, &plan)
    }
}
