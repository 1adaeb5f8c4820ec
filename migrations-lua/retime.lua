#!lua flags=allow-oom
-- Moves the deadlines of some keys after a retention has changed.
--
-- Plan:
--   state, version, now, spread
--   table { summary, next, deadline, buckets [{ key, number }], last }   some buckets of a day's table
--   keys [{ key, deadline }]                                             keys that stand alone
-- Reply:
--   done { next }          nothing was moved unless `next` is the caller's
--   outdated, unconfigured, paused
local deadline = require('deadline')
local save = require('save')
local state = require('state')
local summary = require('summary')

local plan = cjson.decode(ARGV[1])

local refusal = state.refusal(state.read(KEYS[plan.state]), plan.version)
if refusal then return refusal end

local table = plan.table
local day = table and summary.read(KEYS[table.summary])
if day then
  local next = day.table.next
  if next ~= table.next then return cjson.encode({ status = 'done', next = next }) end
  -- Writes trust a table until `table_until`. That falls before any bucket is touched, rises only after all have
  -- been, and does not rise once it has passed, since visits may have gone by unrecorded.
  local trusted = math.min(day.table_until, table.deadline)
  local target = math.max(plan.now, state.redis_time()) < trusted and table.deadline or trusted
  save(KEYS[table.summary], { table_until = table.last and target or trusted })
  for _, bucket in ipairs(table.buckets) do deadline.move(KEYS[bucket.key], target, plan.spread + bucket.number) end
end

for _, entry in ipairs(plan.keys) do deadline.move(KEYS[entry.key], entry.deadline, plan.spread) end
return cjson.encode({ status = 'done', next = table and table.next or 1 })
