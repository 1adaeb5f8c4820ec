//! A shard's tags: a bitmap for each, in chunks, over the numbers that `migrations-lua/lib/members.lua` hands out.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::keys::{Key, Shard, Table};
use super::script::{Call, Invocation, scripts};
use super::state::State;
use super::table::Fill;
use super::{Destination, Result, Store, StoreError};
use crate::domain::tag::{Bitmap, Member, Tag};
use crate::domain::visit::{Fingerprint, SealedId};

scripts!(DROP_TAG = "drop_tag", RELEASE = "release", TAG = "tag");

/// 8 KiB a key.
const CHUNK_BITS: u32 = 65_536;
const CHUNKS_PER_CALL: usize = 128;
/// At up to four commands each.
const VISITORS_PER_CALL: usize = 250;

/// What a caller believes of the members, in order to declare the right keys.
#[derive(Default, Deserialize)]
struct Numbering {
    members: Fill,
    numbers: u64,
}

#[derive(Deserialize)]
struct Reply {
    status: String,
    #[serde(flatten)]
    numbering: Numbering,
}

pub(super) fn chunk_of(tag: &Tag, number: u32) -> Key {
    Key::TagChunk(tag.id(), number / CHUNK_BITS)
}

/// A bitmap's keys for this many numbers.
pub(super) fn chunks(tag: &Tag, numbers: u64) -> impl Iterator<Item = Key> + use<> {
    let id = tag.id();
    (0..numbers.div_ceil(CHUNK_BITS.into()) as u32).map(move |chunk| Key::TagChunk(id, chunk))
}

impl Store {
    pub async fn tag_sizes(&self, shard: &Shard) -> Result<BTreeMap<Tag, u64>> {
        let sizes: Vec<BTreeMap<String, u64>> = self.on_each(shard, &[Key::Tags], &["HGETALL"]).await?;
        let parse = |(name, size): (String, u64)| Ok((name.parse().map_err(StoreError::malformed)?, size));
        sizes.into_iter().flatten().map(parse).collect()
    }

    /// Adds a tag's members to `bitmap`.
    pub async fn merge_tag(&self, shard: &Shard, state: &State, tag: &Tag, bitmap: &mut Bitmap) -> Result<()> {
        let mut first_word = 0;
        for keys in Vec::from_iter(chunks(tag, state.numbers)).chunks(CHUNKS_PER_CALL) {
            for chunk in self.on_each::<Option<Vec<u8>>>(shard, keys, &["GET"]).await? {
                chunk.iter().for_each(|chunk| bitmap.merge(first_word, chunk));
                first_word += CHUNK_BITS as usize / 64;
            }
        }
        Ok(())
    }

    /// A visitor's number and all of the shard's tags, if the visitor is a member.
    pub(super) async fn membership(&self, shard: &Shard, visitor: Fingerprint) -> Result<Option<(u32, Vec<Tag>)>> {
        let entry = self.scan(shard, Table::Members).find(&[visitor]).await?.pop().flatten();
        let Some(member) = entry.as_deref().and_then(Member::decode) else { return Ok(None) };
        Ok(Some((member.number, self.tag_sizes(shard).await?.into_keys().collect())))
    }

    pub async fn tags_of(&self, shard: &Shard, visitor: Fingerprint) -> Result<Vec<Tag>> {
        let Some((number, tags)) = self.membership(shard, visitor).await?.filter(|(_, tags)| !tags.is_empty()) else {
            return Ok(Vec::new());
        };
        let mut commands = redis::pipe();
        for tag in &tags {
            commands.getbit(shard.name(chunk_of(tag, number)), (number % CHUNK_BITS) as usize);
        }
        let bits: Vec<bool> = self.connections.query(&shard.name(Key::Tags), &commands).await?;
        Ok(tags.into_iter().zip(bits).filter_map(|(tag, has)| has.then_some(tag)).collect())
    }

    /// Gives visitors a tag, or takes it from them. When `adding` nobody, it only creates the tag.
    pub async fn tag(
        &self,
        to: &Destination<'_>,
        tag: &Tag,
        adding: bool,
        visitors: &[(Fingerprint, Option<SealedId>)],
    ) -> Result<()> {
        let mut numbering = Numbering::default();
        for visitors in visitors.chunks(VISITORS_PER_CALL).chain((adding && visitors.is_empty()).then_some(visitors)) {
            let plan = |numbering: &Numbering| {
                let (mut call, mut plan) = members_plan(to, numbering, visitors.iter().map(|(visitor, _)| *visitor));
                declare_tag(&mut call, &mut plan, to.shard, tag, numbering.numbers + visitors.len() as u64);
                plan["adding"] = adding.into();
                plan["sealed"] =
                    call.each(visitors.iter().map(|(_, id)| id.as_ref().map_or(&[][..], |id| &id.0))).into();
                call.finish(&TAG, &plan)
            };
            self.change_members(&mut numbering, plan).await?;
            if numbering.members.needs_split()
                && let Some(layout) = self.split(to.site, to.shard, Table::Members, numbering.members.layout).await?
            {
                numbering.members.layout = layout;
            }
        }
        Ok(())
    }

    pub async fn drop_tag(&self, to: &Destination<'_>, tag: &Tag) -> Result<()> {
        let plan = |numbering: &Numbering| {
            let (mut call, mut plan) = members_plan(to, numbering, std::iter::empty());
            declare_tag(&mut call, &mut plan, to.shard, tag, numbering.numbers);
            call.finish(&DROP_TAG, &plan)
        };
        self.change_members(&mut Numbering::default(), plan).await
    }

    /// Removes the members who have no tag left, so that nothing of them stays.
    pub(super) async fn release_members(&self, to: &Destination<'_>, state: &State) -> Result<()> {
        let Some(serial) = state.release_due else { return Ok(()) };
        let mut tagged = Bitmap::default();
        for tag in self.tag_sizes(to.shard).await?.keys() {
            self.merge_tag(to.shard, state, tag, &mut tagged).await?;
        }
        let (mut members, mut numbering, mut last) = (self.scan(to.shard, Table::Members), Numbering::default(), false);
        while !last {
            let mut untagged = Vec::new();
            let take = |visitor, entry: &[u8]| {
                untagged.extend(Member::decode(entry).filter(|member| !tagged.has(member.number)).map(|_| visitor));
            };
            last = !members.entries(take).await?;
            for visitors in untagged.chunks(VISITORS_PER_CALL).chain(last.then_some(&[][..])) {
                let plan = |numbering: &Numbering| {
                    let (call, mut plan) = members_plan(to, numbering, visitors.iter().copied());
                    (plan["serial"], plan["last"]) = (serial.into(), last.into());
                    call.finish(&RELEASE, &plan)
                };
                self.change_members(&mut numbering, plan).await?;
            }
        }
        Ok(())
    }

    /// Runs a script, again as often as it asks for other keys.
    async fn change_members(&self, numbering: &mut Numbering, plan: impl Fn(&Numbering) -> Invocation) -> Result<()> {
        loop {
            let reply: Reply = self.change(&plan(numbering)).await?;
            *numbering = reply.numbering;
            if reply.status == "done" {
                return Ok(());
            }
        }
    }
}

fn members_plan(
    to: &Destination<'_>,
    numbering: &Numbering,
    visitors: impl Iterator<Item = Fingerprint> + Clone,
) -> (Call, Value) {
    let (mut call, fields) = (Call::default(), visitors.map(|visitor| visitor.0));
    let plan = json!({
        "state": call.key(to.shard.key(Key::State)),
        "version": to.site.version,
        "visitors": call.args(fields.clone()),
        "buckets": numbering.members.layout.declare(&mut call, to.shard, Table::Members, fields),
    });
    (call, plan)
}

fn declare_tag(call: &mut Call, plan: &mut Value, shard: &Shard, tag: &Tag, numbers: u64) {
    plan["tags"] = call.key(shard.key(Key::Tags)).into();
    plan["name"] = call.bytes(tag.as_str().as_bytes()).into();
    plan["chunk"] = call.next_key().into();
    plan["chunks"] = chunks(tag, numbers).map(|chunk| call.key(shard.key(chunk))).fold(0, |count, _| count + 1).into();
}
