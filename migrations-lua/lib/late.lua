-- Visits that arrive after a later day's. Each changes what its visitor's next day follows, and so that day's summary.
local buckets = require('buckets')
local history = require('history')
local save = require('save')
local summary = require('summary')
local weeks = require('weeks')

local late = {}

-- Reads the visitors' records into `call.records`, and the days that they would change into `call.later`.
-- If the caller has not declared all of those days, returns them.
function late.prepare(plan, call)
  local declared, needed, seen, missing = {}, {}, {}, false
  for _, later in ipairs(plan.later or {}) do declared[later.day] = KEYS[later.key] end
  local keys, offset = buckets.pick(plan.history, call.tables.history.next, plan.visitors)
  local insert = weeks.inserter(plan.day)
  call.records, call.later = {}, {}
  for i = 1, plan.visitors.count do
    call.records[i] = redis.call('HGET', keys[offset + i], ARGV[plan.visitors.arg + i - 1])
    -- The day is not below the floor, so a record that ends after it is remembered.
    local last, _, after = call.records[i] and history.last(call.records[i]), nil, nil
    if last and last > plan.day then _, _, after = insert(call.records[i], last) end
    if after and not seen[after] then
      seen[after], needed[#needed + 1] = true, after
      missing = missing or not declared[after]
    end
  end
  if missing then return needed end
  for _, day in ipairs(needed) do
    local stored = summary.read(declared[day])
    call.later[day] = stored and { key = declared[day], new = stored.new, previous = {} }
  end
end

-- The visitor's day `after` used to follow `before`, or nothing, and now follows `day`.
function late.relink(call, before, day, after)
  local later = call.later[after]
  if not later then return end
  if before then later.previous[before] = (later.previous[before] or 0) - 1 else later.new = later.new - 1 end
  later.previous[day] = (later.previous[day] or 0) + 1
end

function late.save(plan, call)
  for day, later in pairs(call.later) do
    local fields = { new = later.new }
    summary.count_returns(later.key, fields, day, later.previous)
    save(later.key, fields)
  end
  -- Tells a reader that saw this shard's days in several calls that they may not agree.
  if next(call.later) then redis.call('HINCRBY', KEYS[plan.state], 'revisions', 1) end
end

return late
