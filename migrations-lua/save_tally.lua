#!lua flags=allow-oom
-- Replaces a breakdown table, if nobody has since it was read.
--
-- Plan:
--   state, version, journal, through, seal   see lib/journal.lua
--   key, was_through       the table, and the position that it had reached; later keys are sketches of dropped values
--   deadline, spread       absent for all time
--   The arguments after `seal` are the table's fields and values.
-- Reply: done, conflict, overtaken, outdated, unconfigured or paused.
local deadline = require('deadline')
local journal = require('journal')

local plan = cjson.decode(ARGV[1])
local refusal = journal.check(plan)
if refusal then return refusal end

local key = KEYS[plan.key]
if (tonumber(redis.call('HGET', key, 'through')) or 0) ~= plan.was_through then return '{"status":"conflict"}' end

-- Overwritten, and never deleted first: while its slot is being moved, Redis refuses to create a key, even mid-script.
local is_new = {}
for arg = plan.seal + 1, #ARGV, 2 do is_new[ARGV[arg]] = true end
local fields = redis.call('HKEYS', key)
redis.call('HSET', key, unpack(ARGV, plan.seal + 1))
for _, field in ipairs(fields) do
  if not is_new[field] then redis.call('HDEL', key, field) end
end
if plan.deadline then deadline.set(key, plan.deadline, plan.spread) end
for i = plan.key + 1, #KEYS do redis.call('DEL', KEYS[i]) end
return '{"status":"done"}'
