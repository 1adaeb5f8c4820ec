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

local dies = deadline.of(key, plan.spread) or plan.deadline
for i = plan.key, #KEYS do redis.call('DEL', KEYS[i]) end
redis.call('HSET', key, unpack(ARGV, plan.seal + 1))
if dies then deadline.set(key, dies, plan.spread) end
return '{"status":"done"}'
