#!lua
-- Stores the visits of one shard and one day, wholly or not at all, and once however often the call is sent.
--
-- Plan (`store::write::plan` describes each field):
--   state, receipts, summary           keys
--   writer, sequence, follows, after_failure   the receipt
--   version, now, floor, spread, no_history    the site's settings, which go on in ARGV[2]; see lib/dates.lua
--   day, ends                          the day
--   visitors, day_table, history       fingerprints that need a verdict, and their buckets
--   later                              summaries of later days, for late visits
--   ids                                event IDs and their buckets
--   views, sketches                    what the caller has already summed and folded
--   journal                            the visits that have labels
--   list                               sealed IDs and times, on a site that keeps IDs
--   mark, first_beacon                 the rows that an import stores with this call; the time of a beacon in it
-- Reply:
--   stored { verdicts, tables, journal }   a letter for each of `visitors`; see lib/decide.lua
--   stale { tables, ids_day }          declare the buckets again from these sizes
--   known { verdicts }                 take out the event IDs that have a verdict
--   later { days }                     declare these days' summaries
--   forgotten                          Redis lacks the call named in `follows`
--   erased                             a visitor has been erased since that call
--   taken, expired                     another import has the mark's number; the day is no longer kept
--   superseded                         this writer has stored a later call
--   outdated, unconfigured, paused     see lib/state.lua
local plan = cjson.decode(ARGV[1])

local call, answer = require('guard')(plan)
if not call then return answer end

local decide = require('decide')
local outcome, journal_bytes = decide.outcome(), 0
local decided, failure = pcall(function()
  decide.run(plan, call, outcome)
  outcome.hours = plan.sketches and require('sketches')(plan, call)
  if call.tables.list then require('list').enter(plan, call, outcome) end
  if plan.journal then
    local journal = require('journal')
    journal_bytes = journal.append(KEYS[plan.journal[1]], ARGV[plan.journal[2]])
  end
end)
if not decided then
  decide.undo(plan, call, outcome)
  return redis.error_reply(type(failure) == 'table' and failure.err or failure)
end

local apply = require('apply')
apply(plan, call, outcome)

-- By hand, since cjson formats each number as a float.
local tables = ''
for name, fill in pairs(call.tables) do
  tables = string.format('%s,"%s":{"next":%d,"size":%d}', tables, name, fill.next, fill.size)
end
local reply = string.format('{"status":"stored","verdicts":"%s","journal":%d,"tables":{%s}}',
  table.concat(outcome.verdicts), journal_bytes, string.sub(tables, 2))
local receipt = require('receipt')
receipt.write(KEYS[plan.receipts], plan.writer, plan.sequence, call.now, call.state.erasures, reply)
return reply
