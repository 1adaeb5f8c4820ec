#!lua flags=allow-oom
-- Drops the part of a journal that every table has taken in.
--
-- Plan: state, version, journal, through, seal; see lib/journal.lua.
-- Reply: done, overtaken, outdated, unconfigured or paused.
local journal = require('journal')

local plan = cjson.decode(ARGV[1])
local refusal, offset = journal.check(plan)
if refusal then return refusal end

local key = KEYS[plan.journal]
redis.call('SET', key, struct.pack('<d', plan.through) .. redis.call('GETRANGE', key, offset, -1))
return '{"status":"done"}'
