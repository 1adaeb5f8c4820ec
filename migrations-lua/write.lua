#!lua
-- Stores the visits of one shard and one day, wholly or not at all, and once however often the call is sent.
--
-- Plan (`store::write::Plan` describes each field):
--   state, receipts, months, summary   keys
--   writer, sequence, follows          the receipt
--   version, now, floor, remembers, retention, spread, day, ends, month
--   visitors, day_table, history       fingerprints that need a verdict, and their buckets
--   later                              summaries of later days, for late visits
--   ids                                event IDs and their buckets
--   views, sketches                    what the caller has already summed and folded
-- Reply:
--   stored { verdicts, tables }        a letter for each of `visitors`; see lib/decide.lua
--   stale { tables, ids_day }          declare the buckets again from these sizes
--   known { verdicts }                 take out the event IDs that have a verdict
--   later { days }                     declare these days' summaries
--   forgotten                          Redis lacks the call named in `follows`
--   superseded                         this writer has stored a later call
--   outdated, unconfigured, paused     see lib/state.lua
local apply = require('apply')
local decide = require('decide')
local guard = require('guard')
local receipt = require('receipt')

local plan = cjson.decode(ARGV[1])

local call, answer = guard(plan)
if not call then return type(answer) == 'string' and answer or cjson.encode(answer) end

local outcome = decide.outcome()
local decided, failure = pcall(function()
  decide.run(plan, call, outcome)
  apply.sketches(plan, call)
end)
if not decided then
  decide.undo(outcome)
  return redis.error_reply(type(failure) == 'table' and failure.err or failure)
end

apply.counts(plan, call, outcome)
local reply = cjson.encode({ status = 'stored', verdicts = table.concat(outcome.verdicts), tables = call.tables })
receipt.write(KEYS[plan.receipts], plan.writer, plan.sequence, call.now, reply)
return reply
