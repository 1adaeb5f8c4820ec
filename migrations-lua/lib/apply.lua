-- The write's third phase: sketches, counts, deadlines and event IDs.
local buckets = require('buckets')
local deadline = require('deadline')
local record = require('record')
local summary = require('summary')

local apply = {}

-- Adds to a sketch that exists, or that this call begins by naming its deadline. An expired sketch stays away.
-- Returns false if the sketch had the visitors already: then so has each coarser one.
local function add_to_sketch(plan, call, key, begins_until, values, from, to)
  local begins = not call.exists[key]
  if begins and (begins_until or 0) <= call.now then return true end
  local changed = redis.call('PFADD', KEYS[key], unpack(values, from, to)) == 1
  if begins then
    deadline.set(KEYS[key], begins_until, plan.spread)
    call.exists[key] = true
  end
  return changed
end

-- Minute feeds hour, hour feeds day, day feeds month and month feeds all time.
function apply.sketches(plan, call)
  local sketches, day, retention = plan.sketches, call.summary, plan.retention
  if not sketches then return end
  local changed_from, changed_to
  call.hours = day and day.hours or 0
  for _, group in ipairs(sketches.groups) do
    local from, to = group.visitors.arg, group.visitors.arg + group.visitors.count - 1
    local minute, hour_bit = group.minute, bit.lshift(1, group.hour)
    local hour_until = day and bit.band(call.hours, hour_bit) == 0 and day.base + retention.hour
    if (not minute or add_to_sketch(plan, call, minute.key, minute.deadline, ARGV, from, to))
      and add_to_sketch(plan, call, group.key, hour_until, ARGV, from, to) then
      changed_from, changed_to = changed_from or from, to
    end
    call.hours = bit.bor(call.hours, hour_bit)
  end
  if not changed_from then return end

  local begins = call.begins
  local day_until = begins and day.base + retention.summary
  local month_until = begins and begins.month and begins.month_base + retention.summary
  if add_to_sketch(plan, call, sketches.day, day_until, ARGV, changed_from, changed_to)
    and add_to_sketch(plan, call, sketches.month, month_until, ARGV, changed_from, changed_to) then
    redis.call('PFADD', KEYS[sketches.all], unpack(ARGV, changed_from, changed_to))
  end
end

local function count_gaps(counts, day, previous)
  for earlier, visitors in pairs(previous) do summary.count(counts, 'g', day - earlier - 1, visitors) end
  return counts
end

-- The first day of the longest range that this day's visits can be part of exactly, or nil if they set no limit.
local function exact_from(plan, call, outcome)
  if outcome.visitors + outcome.unsure == 0 then return nil end
  if not call.uses_history then return math.max(call.floor, plan.day + 1) end
  -- Nobody has been forgotten until a day with data falls below the floor.
  if (call.state.first_day or plan.day) < call.floor then return call.floor end
end

local function save_day(plan, call, outcome)
  local day, key, changes = call.summary, KEYS[plan.summary], {}
  if outcome.visitors > 0 then changes.visitors = (day.visitors or 0) + outcome.visitors end
  if outcome.new > 0 then changes.new = (day.new or 0) + outcome.new end
  if outcome.unsure > 0 then changes.unsure = (day.unsure or 0) + outcome.unsure end
  local limit = exact_from(plan, call, outcome)
  if limit and (not day.exact_from or limit > day.exact_from) then changes.exact_from = limit end
  if call.hours and call.hours ~= day.hours then changes.hours = call.hours end
  if call.table_until ~= day.table_until then changes.table_until = call.table_until end
  if call.begins then changes.base = day.base end

  if outcome.added_to_table > 0 then
    local table = call.tables.day
    if table.size == 0 then deadline.set(KEYS[plan.day_table.key], call.table_until, plan.spread + 1) end
    table.size = table.size + outcome.added_to_table
    changes.table_size = table.size
  end

  local counts = count_gaps({}, plan.day, outcome.previous)
  for _, hour in ipairs(plan.views) do summary.count(counts, 'v', hour[1], hour[2]) end
  summary.save(key, changes, counts)

  local begins = call.begins
  if begins then
    deadline.set(key, day.base + plan.retention.summary, plan.spread)
    redis.call('HSET', KEYS[plan.months], plan.month.number, struct.pack('<dI4', begins.month_base, begins.month_days))
  end
end

local function save_later_days(call, outcome)
  for day, change in pairs(outcome.later) do
    local later = call.later[day]
    if later then summary.save(later.key, { new = later.new + change.new }, count_gaps({}, day, change.previous)) end
  end
end

local function save_ids(plan, call, outcome)
  local ids, table = plan.ids, call.tables.ids
  local keys, offset = buckets.pick(ids.current.buckets, table.next, ids.hashes)
  for i, visitor in ipairs(ids.visitors) do
    redis.call('HSET', keys[offset + i], ARGV[ids.hashes.arg + i - 1], outcome.verdicts[visitor] or 'r')
  end
  local home, begins = KEYS[ids.current.home], table.size == 0
  table.size = table.size + ids.hashes.count
  record.save(home, { table_size = table.size })
  if begins then
    deadline.set(home, ids.deadline, plan.spread)
    deadline.set(keys[offset + 1], ids.deadline, plan.spread + 1)
  end
end

local function save_state(plan, call, outcome)
  local state, changes, views = call.state, {}, 0
  for _, hour in ipairs(plan.views) do views = views + hour[2] end
  if views > 0 then changes.views = (state.views or 0) + views end
  if call.floor > state.floor then changes.floor = call.floor end
  if not state.first_day or plan.day < state.first_day then changes.first_day = plan.day end
  if not state.last_day or plan.day > state.last_day then changes.last_day = plan.day end
  if plan.ids and call.ids_day ~= state.ids_day then changes.ids_day = call.ids_day end
  if outcome.added_to_history > 0 then
    call.tables.history.size = call.tables.history.size + outcome.added_to_history
    changes.history_size = call.tables.history.size
  end
  record.save(KEYS[plan.state], changes)
  -- Tells a reader that saw this shard's days in several calls that they may not agree.
  if next(outcome.later) then redis.call('HINCRBY', KEYS[plan.state], 'revisions', 1) end
end

-- Touches only keys that the guard has read, so it cannot fail halfway.
function apply.counts(plan, call, outcome)
  if call.summary then save_day(plan, call, outcome) end
  save_later_days(call, outcome)
  if plan.ids then save_ids(plan, call, outcome) end
  save_state(plan, call, outcome)
end

return apply
