-- The write's second phase: puts each visitor in the day's table and in history, and learns from that who they are.
--
-- A verdict is one letter: `r` a repeat; `n` first today, and new; `b` first today, and back from an earlier day;
-- `f` first today, where history cannot say more; `?` where nothing can tell.
local buckets = require('buckets')
local history = require('history')

local decide = {}

local function add(counts, key, amount)
  counts[key] = (counts[key] or 0) + amount
end

-- What `decide.run` fills in. `written` lists key, field and earlier value (or false) for `decide.undo`.
function decide.outcome()
  return {
    verdicts = {}, written = {}, visitors = 0, new = 0, unsure = 0, added_to_table = 0, added_to_history = 0,
    previous = {}, later = {},
  }
end

-- The visitor's next day used to follow `before`, or nothing, and now follows `day`.
local function relink(outcome, before, day, after)
  local later = outcome.later[after] or { new = 0, previous = {} }
  outcome.later[after] = later
  if before then add(later.previous, before, -1) else later.new = later.new - 1 end
  add(later.previous, day, 1)
end

-- Returns a function that enters the day in visitor i's history and gives the verdict.
local function historian(plan, call, outcome)
  local keys, offset = buckets.pick(plan.history, call.tables.history.next, plan.visitors)
  local day, floor, records, written, redis_call = plan.day, call.floor, call.records, outcome.written, redis.call
  local first_record = history.new(day)
  -- Trying HSETNX first saves a command on a stranger and wastes one on anyone else, so it follows the majority.
  local strangers = 0

  return function(i, fingerprint)
    local key = keys[offset + i]
    local stored, created
    if records then
      stored = records[i]
    else
      created = strangers > 0 and redis_call('HSETNX', key, fingerprint, first_record) == 1
      stored = not created and redis_call('HGET', key, fingerprint)
    end
    strangers = strangers + (stored and -1 or 1)

    local updated, before, after = first_record, nil, nil
    if stored and history.remembered(stored, floor) then
      updated, before, after = history.insert(stored, day)
      if not updated then return 'r' end
    end
    if not created then redis_call('HSET', key, fingerprint, updated) end
    local count = #written
    written[count + 1], written[count + 2], written[count + 3] = key, fingerprint, stored

    if not stored then outcome.added_to_history = outcome.added_to_history + 1 end
    if after then relink(outcome, before, day, after) end
    outcome.visitors = outcome.visitors + 1
    if before then
      add(outcome.previous, before, 1)
      return 'b'
    end
    outcome.new = outcome.new + 1
    return 'n'
  end
end

function decide.run(plan, call, outcome)
  if plan.visitors.count == 0 then return end
  local judge = call.uses_history and historian(plan, call, outcome) or function()
    local tally = call.uses_table and 'visitors' or 'unsure'
    outcome[tally] = outcome[tally] + 1
    return call.uses_table and 'f' or '?'
  end
  local verdicts, written = outcome.verdicts, outcome.written
  local redis_call, argv, arg = redis.call, ARGV, plan.visitors.arg
  if not call.uses_table then
    for i = 1, plan.visitors.count do verdicts[i] = judge(i, argv[arg + i - 1]) end
    return
  end

  local keys, offset = buckets.pick(plan.day_table, call.tables.day.next, plan.visitors)
  for i = 1, plan.visitors.count do
    local key, fingerprint = keys[offset + i], argv[arg + i - 1]
    if redis_call('HSETNX', key, fingerprint, '') == 0 then
      verdicts[i] = 'r'
    else
      local count = #written
      written[count + 1], written[count + 2], written[count + 3] = key, fingerprint, false
      outcome.added_to_table = outcome.added_to_table + 1
      verdicts[i] = judge(i, fingerprint)
    end
  end
end

-- Redis never rolls a script back, and checking each bucket's type beforehand would double the cost of a visit.
function decide.undo(outcome)
  local written = outcome.written
  for i = 1, #written, 3 do
    if written[i + 2] then
      redis.call('HSET', written[i], written[i + 1], written[i + 2])
    else
      redis.call('HDEL', written[i], written[i + 1])
    end
  end
end

return decide
