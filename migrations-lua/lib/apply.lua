-- The write's third phase: counts, deadlines and event IDs. It touches only keys that the guard has read, so it cannot
-- fail halfway.
local save = require('save')
local summary = require('summary')

-- The first day of the longest range that these visits can be part of exactly, or nil if they set no limit.
local function exact_from(plan, call, outcome)
  if outcome.visitors == 0 and not outcome.unsure then return nil end
  if not call.uses_history then return math.max(call.floor, plan.day + 1) end
  -- Nobody has been forgotten until a day with data falls below the floor.
  if (call.state.first_day or plan.day) < call.floor then return call.floor end
end

local function save_day(plan, call, outcome)
  local day, key, changes = call.summary, KEYS[plan.summary], {}
  if outcome.visitors > 0 then changes.visitors = day.visitors + outcome.visitors end
  if outcome.new > 0 then changes.new = day.new + outcome.new end
  local limit = exact_from(plan, call, outcome)
  if limit and (not day.exact_from or limit > day.exact_from) then changes.exact_from = limit end
  if outcome.hours and outcome.hours ~= day.hours then changes.hours = outcome.hours end
  if call.table_until ~= day.table_until then changes.table_until = call.table_until end
  local begins, dates = call.begins, call.begins and require('dates')
  if begins then changes.base, changes.breakdowns_until = day.base, day.base + dates.breakdown_life end

  if (outcome.added_to_table or 0) > 0 then
    if day.table.size == 0 then require('deadline').set(KEYS[plan.day_table.key], call.table_until, plan.spread + 1) end
    day.table.size = day.table.size + outcome.added_to_table
    changes.table_size = day.table.size
  end

  if call.tables.list then require('list').count(call, outcome, changes) end
  local list_whole = (call.begins or day.list_whole) and call.tables.list and plan.list.whole or false
  if list_whole ~= (day.list_whole or false) then changes.list_whole = list_whole and 1 or 0 end

  summary.count_returns(key, changes, plan.day, outcome.previous)
  for i = 1, #plan.views, 2 do summary.count(key, changes, 'v', plan.views[i], plan.views[i + 1]) end
  save(key, changes)
  if outcome.unsure then redis.call('HINCRBY', key, 'unsure', outcome.unsure) end

  if begins then
    require('deadline').set(key, day.base + dates.summary_life, plan.spread)
    redis.call('HSET', KEYS[dates.months], dates.month, struct.pack('<dI4', begins.month_base, begins.month_days))
  end
end

local function save_state(plan, call, outcome)
  local state, changes, views = call.state, {}, 0
  for i = 2, #plan.views, 2 do views = views + plan.views[i] end
  if views > 0 then changes.views = state.views + views end
  if call.floor > state.floor then changes.floor = call.floor end
  if not state.first_day or plan.day < state.first_day then changes.first_day = plan.day end
  if not state.last_day or plan.day > state.last_day then changes.last_day = plan.day end
  if outcome.added_to_history > 0 then
    state.history.size = state.history.size + outcome.added_to_history
    changes.history_size = state.history.size
  end
  save(KEYS[plan.state], changes)
  if plan.first_beacon then redis.call('HSETNX', KEYS[plan.state], 'first_beacon', plan.first_beacon) end
end

return function(plan, call, outcome)
  if call.summary then save_day(plan, call, outcome) end
  if call.later then require('late').save(plan, call) end
  if plan.ids then require('ids').save(plan, call, outcome.verdicts) end
  if plan.mark then require('mark').save(plan, call) end
  save_state(plan, call, outcome)
end
