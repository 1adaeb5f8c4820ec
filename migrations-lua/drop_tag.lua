#!lua flags=allow-oom
-- Drops a tag from a shard. Its members stay numbered until release.lua finds that they have no other.
--
-- Plan: state, version, tags, name, chunk, chunks; as for tag.lua.
-- Reply: done or stale { members, numbers }; outdated, unconfigured, paused.
local members = require('members')
local save = require('save')
local state = require('state')

local plan = cjson.decode(ARGV[1])
local state_key = KEYS[plan.state]

local refusal = state.refusal(state.read(state_key), plan.version)
if refusal then return refusal end
local fill = members.read(state_key)
if fill.numbers > plan.chunks * members.CHUNK then return members.reply('stale', fill) end

for key = plan.chunk, plan.chunk + plan.chunks - 1 do redis.call('DEL', KEYS[key]) end
redis.call('HDEL', KEYS[plan.tags], ARGV[plan.name])
save(state_key, { tag_serial = fill.serial + 1, untagged = fill.serial + 1 })
return members.reply('done', fill)
