-- The write's first phase: reads all that could stop it, and changes no count.
--
-- Returns the `call` that the other phases work from, or nil and a reply that says what is needed.
local buckets = require('buckets')
local history = require('history')
local receipt = require('receipt')
local record = require('record')
local state = require('state')
local summary = require('summary')

local TABLE_FIELDS = { 'table_next', 'table_size' }

local function check_receipt(plan)
  local key = KEYS[plan.receipts]
  local sequence, reply, stored = receipt.read(key, plan.writer)
  if sequence == plan.sequence then
    -- Written again so that a WAIT on this connection covers the first attempt too.
    redis.call('HSET', key, plan.writer, stored)
    return reply
  end
  if sequence and sequence > plan.sequence then return { status = 'superseded' } end
  -- The writer leaves out visitors that it has stored before, which is right only if Redis still has those calls.
  if plan.follows and plan.follows ~= sequence then return { status = 'forgotten' } end
end

-- Finds the day's summary, or begins one if the day never had data. An expired day gets none.
local function open_day(plan, call)
  call.summary = summary.read(KEYS[plan.summary])
  if call.summary then return end
  local month = redis.call('HGET', KEYS[plan.months], plan.month.number)
  local base, days = math.max(plan.month.ends, call.now), 0
  if month then base, days = struct.unpack('<dI4', month) end
  if bit.band(days, plan.month.day_bit) ~= 0 then return end
  call.begins = { month = not month, month_base = base, month_days = days + plan.month.day_bit }
  call.summary = { base = math.max(plan.ends, call.now) }
end

-- Settles what can tell a first visit from a repeat: the day's table, history, both or neither.
local function choose_witnesses(plan, call)
  local day = call.summary
  if not day then return end
  local in_history = plan.remembers and plan.day >= call.floor
  call.table_until = day.base + plan.retention.table
  if not call.begins then
    call.table_until = math.min(call.table_until, day.table_until)
  elseif in_history and plan.ends + plan.retention.table <= call.now then
    call.table_until = 0
  end
  call.uses_table = call.now < call.table_until
  -- Without the table, history must hold every visit of the day so far.
  call.uses_history = in_history and (call.uses_table or (day.exact_from or plan.day) <= plan.day)
end

local function measure_tables(plan, call)
  local day, tables = call.summary or {}, {}
  tables.history = { next = call.state.history_next or 1, size = call.state.history_size or 0 }
  if call.uses_table then tables.day = { next = day.table_next or 1, size = day.table_size or 0 } end
  local fits = plan.visitors.count == 0
    or (not call.uses_table or buckets.fits(plan.day_table, tables.day.next))
    and (not call.uses_history or buckets.fits(plan.history, tables.history.next))
  call.tables = tables
  local ids = plan.ids
  if not ids then return fits end

  -- The day of arrival only rises, so that instances whose clocks differ look in the same two tables.
  call.ids_day = math.max(call.state.ids_day or 0, math.floor(call.now / 86400))
  if ids.day ~= call.ids_day then return false end
  for name, section in pairs({ ids = ids.current, old_ids = ids.previous }) do
    local fields = record.read(KEYS[section.home], TABLE_FIELDS)
    tables[name] = { next = fields.table_next or 1, size = fields.table_size or 0 }
    fits = fits and buckets.fits(section.buckets, tables[name].next)
  end
  return fits
end

-- The verdicts of the event IDs that are already stored, with a dash for each of the others.
local function known_ids(ids, tables)
  local keys, offset = buckets.pick(ids.current.buckets, tables.ids.next, ids.hashes)
  local old_keys, old_offset = buckets.pick(ids.previous.buckets, tables.old_ids.next, ids.hashes)
  local verdicts, any, has_old = {}, false, tables.old_ids.size > 0
  for i = 1, ids.hashes.count do
    local hash = ARGV[ids.hashes.arg + i - 1]
    local verdict = redis.call('HGET', keys[offset + i], hash)
      or has_old and redis.call('HGET', old_keys[old_offset + i], hash)
    verdicts[i], any = verdict or '-', any or verdict
  end
  return any and table.concat(verdicts)
end

-- A late visit changes the summary of that visitor's next day. Returns those days if any was not declared.
local function missing_later_days(plan, call)
  local declared, needed, seen, missing = {}, {}, {}, false
  for _, later in ipairs(plan.later) do declared[later.day] = KEYS[later.key] end
  local keys, offset = buckets.pick(plan.history, call.tables.history.next, plan.visitors)
  call.records, call.later = {}, {}
  for i = 1, plan.visitors.count do
    call.records[i] = redis.call('HGET', keys[offset + i], ARGV[plan.visitors.arg + i - 1])
    local remembered = history.remembered(call.records[i], call.floor)
    local _, after
    if remembered then _, _, after = history.insert(remembered, plan.day) end
    if after and not seen[after] then
      seen[after], needed[#needed + 1] = true, after
      missing = missing or not declared[after]
    end
  end
  if missing then return needed end
  for _, day in ipairs(needed) do
    local fields = summary.read(declared[day])
    call.later[day] = fields and { key = declared[day], new = fields.new or 0 }
  end
end

-- Notes which sketches exist, and fails on a key of another type while nothing has been written.
local function find_sketches(plan, call)
  local exists = {}
  local function find(key)
    if exists[key] ~= nil then return end
    local kind = redis.call('TYPE', KEYS[key]).ok
    if kind ~= 'string' and kind ~= 'none' then
      error(redis.error_reply('WRONGTYPE ' .. KEYS[key] .. ' is not a sketch'))
    end
    exists[key] = kind == 'string'
  end
  local sketches = plan.sketches
  if sketches then
    for _, group in ipairs(sketches.groups) do
      if group.minute then find(group.minute.key) end
      find(group.key)
    end
    find(sketches.day)
    find(sketches.month)
    find(sketches.all)
  end
  call.exists = exists
end

return function(plan)
  local answer = check_receipt(plan)
  if answer then return nil, answer end

  local call = { state = state.read(KEYS[plan.state]), redis_time = state.redis_time() }
  answer = state.refusal(call.state, plan.version, call.redis_time)
  if answer then return nil, answer end
  -- Keys die by Redis's clock, so a caller whose clock is behind must not trust them for longer.
  call.now = math.max(plan.now, call.redis_time)
  call.floor = math.max(plan.floor, call.state.floor)

  open_day(plan, call)
  choose_witnesses(plan, call)
  if not measure_tables(plan, call) then
    return nil, { status = 'stale', tables = call.tables, ids_day = call.ids_day }
  end

  local verdicts = plan.ids and known_ids(plan.ids, call.tables)
  if verdicts then return nil, { status = 'known', verdicts = verdicts } end

  if call.uses_history and plan.day < (call.state.last_day or plan.day) then
    local days = missing_later_days(plan, call)
    if days then return nil, { status = 'later', days = days } end
  end

  find_sketches(plan, call)
  return call
end
