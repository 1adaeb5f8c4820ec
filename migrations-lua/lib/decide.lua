-- The write's second phase: puts each visitor in the day's table and in history, and learns from that who they are.
--
-- A verdict is one letter: `r` a repeat; `n` first today, and new; `b` first today, and back from an earlier day;
-- `f` first today, where history cannot say more; `?` where nothing can tell.
local buckets = require('buckets')
local history = require('history')

local decide = {}

-- What `decide.run` fills in. `in_table` and `in_history` mark, by visitor, what `decide.undo` would have to take back.
function decide.outcome()
  return { verdicts = {}, in_table = {}, in_history = {}, previous = {}, visitors = 0, new = 0, added_to_history = 0 }
end

local function enter_table(plan, call, outcome)
  local keys, offset = buckets.pick(plan.day_table, call.tables.day.next, plan.visitors)
  local verdicts, in_table, redis_call, argv = outcome.verdicts, outcome.in_table, redis.call, ARGV
  local before_first, visitors = plan.visitors.arg - 1, 0
  for i = 1, plan.visitors.count do
    local key = keys[offset + i]
    if redis_call('HSETNX', key, argv[before_first + i], '') == 1 then
      verdicts[i], in_table[i], visitors = 'f', key, visitors + 1
    else
      verdicts[i], in_table[i] = 'r', false
    end
  end
  outcome.visitors, outcome.added_to_table = visitors, visitors
end

-- Adds the day to the record of a visitor who has one. Returns the record, unless the day was in it, and the verdict.
local function extend(plan, call, outcome, stored)
  local last = history.last(stored)
  if last < call.floor then return history.new(plan.day), 'n' end
  if last == plan.day then return nil, 'r' end
  call.insert = call.insert or require('weeks').inserter(plan.day)
  local record, before, after = call.insert(stored, last)
  if not record then return nil, 'r' end
  if after then require('late').relink(call, before, plan.day, after) end
  if before then outcome.previous[before] = (outcome.previous[before] or 0) + 1 end
  return record, before and 'b' or 'n'
end

local function enter_history(plan, call, outcome)
  local keys, offset = buckets.pick(plan.history, call.tables.history.next, plan.visitors)
  local verdicts, in_history, records, redis_call = outcome.verdicts, outcome.in_history, call.records, redis.call
  local argv, before_first, first_record = ARGV, plan.visitors.arg - 1, history.new(plan.day)
  local visitors, new, strangers, known = 0, 0, 0, 0
  for i = 1, plan.visitors.count do
    if verdicts[i] ~= 'r' then
      local key, fingerprint, verdict = keys[offset + i], argv[before_first + i], 'n'
      -- Trying HSETNX first saves a command on a stranger and wastes one on anyone else, so it follows the majority.
      if not records and strangers >= known and redis_call('HSETNX', key, fingerprint, first_record) == 1 then
        in_history[i], strangers = '', strangers + 1
      else
        local stored, record = records and records[i], first_record
        if not records then stored = redis_call('HGET', key, fingerprint) end
        if stored then record, verdict = extend(plan, call, outcome, stored) end
        if record then redis_call('HSET', key, fingerprint, record) end
        in_history[i] = stored or ''
        if stored then known = known + 1 else strangers = strangers + 1 end
      end
      verdicts[i] = verdict
      if verdict ~= 'r' then visitors = visitors + 1 end
      if verdict == 'n' then new = new + 1 end
    end
  end
  outcome.visitors, outcome.new, outcome.added_to_history = visitors, new, strangers
end

function decide.run(plan, call, outcome)
  if plan.visitors.count == 0 then return end
  if call.tables.day then enter_table(plan, call, outcome) end
  if call.uses_history then enter_history(plan, call, outcome) end
  if not call.tables.day and not call.uses_history then
    for i = 1, plan.visitors.count do outcome.verdicts[i] = '?' end
    outcome.unsure = plan.visitors.count
  end
end

-- Redis never rolls a script back, and checking each bucket's type beforehand would double the cost of a visit.
function decide.undo(plan, call, outcome)
  for i, key in pairs(outcome.in_table) do
    if key then redis.call('HDEL', key, ARGV[plan.visitors.arg + i - 1]) end
  end
  if call.tables.list then require('list').undo(outcome) end
  if not call.uses_history then return end
  local keys, offset = buckets.pick(plan.history, call.tables.history.next, plan.visitors)
  for i, stored in pairs(outcome.in_history) do
    local key, fingerprint = keys[offset + i], ARGV[plan.visitors.arg + i - 1]
    if stored == '' then redis.call('HDEL', key, fingerprint) else redis.call('HSET', key, fingerprint, stored) end
  end
end

return decide
