#!lua flags=allow-oom
-- Raises a shard's floor, and clears what has fallen below it from a few buckets of history.
--
-- Plan:
--   state, version, floor
--   next, count, key       the table as the caller sees it, and the buckets to clear, from KEYS[key]
--   longest                records of more bytes than this are trimmed
--   cursor                 where the sweep goes on after these buckets; 0 once it is through
--   receipts, receipts_before   given with the last buckets: drops the receipts of writers that are gone
-- Reply:
--   done { next }          nothing was cleared unless `next` is the caller's
--   outdated, unconfigured, paused
local history = require('history')
local receipt = require('receipt')
local save = require('save')
local state = require('state')
local weeks = require('weeks')

local plan = cjson.decode(ARGV[1])

local fields = state.read(KEYS[plan.state])
local refusal = state.refusal(fields, plan.version)
if refusal then return refusal end
local next = fields.history.next
if next ~= plan.next then return cjson.encode({ status = 'done', next = next }) end

-- The floor rises first: a write must never trust history for a day whose visitors are gone from it.
local floor, forgotten = math.max(plan.floor, fields.floor), 0
save(KEYS[plan.state], { floor = floor })

for key = plan.key, plan.key + plan.count - 1 do
  local entries = redis.call('HGETALL', KEYS[key])
  for at = 1, #entries, 2 do
    local stored = entries[at + 1]
    if not history.remembered(stored, floor) then
      forgotten = forgotten + redis.call('HDEL', KEYS[key], entries[at])
    elseif #stored > plan.longest then
      redis.call('HSET', KEYS[key], entries[at], weeks.trim(stored, floor))
    end
  end
end
save(KEYS[plan.state], { history_size = fields.history.size - forgotten, sweep_cursor = plan.cursor })

if plan.receipts then receipt.drop_before(KEYS[plan.receipts], plan.receipts_before) end
return cjson.encode({ status = 'done', next = next })
