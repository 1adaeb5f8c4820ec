-- The write's first phase: reads all that could stop it, and changes no count.
--
-- Returns the `call` that the other phases work from, or nil and a reply that says what is needed.
local buckets = require('buckets')
local receipt = require('receipt')
local state = require('state')
local summary = require('summary')

local function check_receipt(plan, fields)
  local key = KEYS[plan.receipts]
  local sequence, erasures, stored = receipt.read(key, plan.writer)
  if sequence == plan.sequence then
    -- Written again so that a WAIT on this connection covers the first attempt too.
    redis.call('HSET', key, plan.writer, stored)
    return receipt.reply(stored)
  end
  if sequence and sequence > plan.sequence then return '{"status":"superseded"}' end
  -- The writer leaves out visitors that it has stored before, which is right only if Redis still has them all.
  if plan.follows and plan.follows ~= sequence then return '{"status":"forgotten"}' end
  if plan.follows and erasures ~= fields.erasures then return '{"status":"erased"}' end
end

-- Begins a summary, if the day never had data. An expired day gets none.
local function begin_day(plan, call)
  local dates = require('dates')
  local month = redis.call('HGET', KEYS[dates.months], dates.month)
  local base, days = math.max(dates.month_ends, call.now), 0
  if month then base, days = struct.unpack('<dI4', month) end
  if bit.band(days, dates.day_bit) ~= 0 then return end
  call.begins = { month = not month, month_base = base, month_days = days + dates.day_bit }
  return { base = math.max(plan.ends, call.now), visitors = 0, new = 0, hours = 0, table = { next = 1, size = 0 } }
end

-- Settles what can tell a first visit from a repeat: the day's table, history, both or neither.
local function choose_witnesses(plan, call, day)
  -- A day that began without a table goes on with history, even if the site has since stopped keeping that.
  local in_history = (not plan.no_history or day.table_until == 0) and plan.day >= call.floor
  if day.table_until == 0 or call.begins and in_history and not require('dates').needs_table then
    call.table_until = 0
  else
    call.table_until = math.min(day.base + require('dates').table_life, day.table_until or math.huge)
  end
  if call.now < call.table_until then call.tables.day = day.table end
  -- Without the table, history must hold every visit of the day so far.
  call.uses_history = in_history and (call.tables.day or (day.exact_from or plan.day) <= plan.day)
end

return function(plan)
  local fields = state.read(KEYS[plan.state])
  local answer = check_receipt(plan, fields) or state.refusal(fields, plan.version)
  if answer then return nil, answer end

  local tables = { history = fields.history }
  local call = {
    state = fields,
    tables = tables,
    -- Keys die by Redis's clock, so a caller whose clock is behind must not trust them for longer.
    now = math.max(plan.now, state.redis_time()),
    floor = math.max(plan.floor, fields.floor),
    summary = summary.read(KEYS[plan.summary]),
  }
  call.summary = call.summary or begin_day(plan, call)
  if call.summary then choose_witnesses(plan, call, call.summary) end
  answer = plan.mark and require('mark').refusal(plan, call)
  if answer then return nil, answer end

  local fits = plan.visitors.count == 0
    or (not tables.day or buckets.fits(plan.day_table, tables.day.next))
    and (not call.uses_history or buckets.fits(plan.history, tables.history.next))
  if plan.ids then fits = require('ids').measure(plan, call) and fits end
  if plan.list and call.summary then fits = require('list').measure(plan, call) and fits end
  if not fits then return nil, cjson.encode({ status = 'stale', tables = tables, ids_day = call.ids_day }) end

  local verdicts = plan.ids and require('ids').known(plan, call)
  if verdicts then return nil, cjson.encode({ status = 'known', verdicts = verdicts }) end

  local days = call.uses_history and plan.day < (fields.last_day or plan.day) and require('late').prepare(plan, call)
  if days then return nil, cjson.encode({ status = 'later', days = days }) end
  return call
end
