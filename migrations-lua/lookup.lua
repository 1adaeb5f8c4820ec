#!lua flags=no-writes
-- Finds one visitor in today's table and in history.
--
-- Plan: state, summary, floor, visitors (one fingerprint), day_table, history.
-- Reply:
--   found { in_table, floor, days }   the days latest first, absent for a visitor who is not remembered
--   stale { day, history }            declare the buckets again from these values of `next`
--   outdated                          the shard is closed or missing
local buckets = require('buckets')
local history = require('history')
local state = require('state')
local summary = require('summary')
local weeks = require('weeks')

local plan = cjson.decode(ARGV[1])
local fingerprint = ARGV[plan.visitors.arg]

local fields = state.read(KEYS[plan.state])
if fields.closed or not fields.version then return cjson.encode({ status = 'outdated' }) end
local day = summary.read(KEYS[plan.summary])
local day_next, history_next = day and day.table.next or 1, fields.history.next
if not (buckets.fits(plan.day_table, day_next) and buckets.fits(plan.history, history_next)) then
  return cjson.encode({ status = 'stale', day = day_next, history = history_next })
end

local function find(picture, next)
  local keys, offset = buckets.pick(picture, next, plan.visitors)
  return redis.call('HGET', keys[offset + 1], fingerprint)
end

local floor = math.max(plan.floor, fields.floor)
local record = history.remembered(find(plan.history, history_next), floor)
return cjson.encode({
  status = 'found',
  in_table = find(plan.day_table, day_next) ~= false,
  floor = floor,
  days = record and weeks.days(record),
})
