#!lua flags=allow-oom
-- Adds visitors to the sketches of some breakdown values. Safe to send twice.
--
-- Plan:
--   state, version, journal, through, seal   see lib/journal.lua
--   key, counts            the sketches, from KEYS[key], and how many of the arguments after `seal` each takes
--   deadline, spread       absent for all time
-- Reply: done, overtaken, outdated, unconfigured or paused.
local deadline = require('deadline')
local journal = require('journal')

local plan = cjson.decode(ARGV[1])
local refusal = journal.check(plan)
if refusal then return refusal end

local arg = plan.seal + 1
for i, count in ipairs(plan.counts) do
  local key = KEYS[plan.key + i - 1]
  if redis.call('PFADD', key, unpack(ARGV, arg, arg + count - 1)) == 1 and plan.deadline then
    deadline.set(key, plan.deadline, plan.spread + i)
  end
  arg = arg + count
end
return '{"status":"done"}'
