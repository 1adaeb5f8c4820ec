-- Event IDs, each with its first verdict, in a table for each day of arrival.
local buckets = require('buckets')
local save = require('save')

local ids = {}

-- Notes the sizes of today's and yesterday's tables, and returns whether the caller declared the right buckets.
function ids.measure(plan, call)
  -- The day only rises, so that instances whose clocks differ look in the same two tables.
  call.ids_day = math.max(tonumber(redis.call('HGET', KEYS[plan.state], 'ids_day')) or 0, math.floor(call.now / 86400))
  local fits = plan.ids.day == call.ids_day
  if not fits then return false end
  for name, section in pairs({ ids = plan.ids.current, old_ids = plan.ids.previous }) do
    local stored = redis.call('HMGET', KEYS[section.home], 'table_next', 'table_size')
    call.tables[name] = { next = tonumber(stored[1]) or 1, size = tonumber(stored[2]) or 0 }
    fits = fits and buckets.fits(section.buckets, call.tables[name].next)
  end
  return fits
end

-- If any ID is stored already, a verdict for each, with a dash for those that are not.
function ids.known(plan, call)
  local hashes, tables = plan.ids.hashes, call.tables
  local keys, offset = buckets.pick(plan.ids.current.buckets, tables.ids.next, hashes)
  local old_keys, old_offset = buckets.pick(plan.ids.previous.buckets, tables.old_ids.next, hashes)
  local verdicts, any, has_old = {}, false, tables.old_ids.size > 0
  for i = 1, hashes.count do
    local hash = ARGV[hashes.arg + i - 1]
    local verdict = redis.call('HGET', keys[offset + i], hash)
      or has_old and redis.call('HGET', old_keys[old_offset + i], hash)
    verdicts[i], any = verdict or '-', any or verdict
  end
  if not any then return nil end
  -- These will be acknowledged. Writing something makes a WAIT on this connection cover their first storing.
  redis.call('HINCRBY', KEYS[plan.state], 'duplicates_found', 1)
  return table.concat(verdicts)
end

function ids.save(plan, call, verdicts)
  local section, table = plan.ids, call.tables.ids
  local keys, offset = buckets.pick(section.current.buckets, table.next, section.hashes)
  for i, visitor in ipairs(section.visitors) do
    redis.call('HSET', keys[offset + i], ARGV[section.hashes.arg + i - 1], verdicts[visitor] or 'r')
  end
  local home, begins = KEYS[section.current.home], table.size == 0
  table.size = table.size + section.hashes.count
  save(home, { table_size = table.size })
  if begins then
    local deadline = require('deadline')
    deadline.set(home, section.deadline, plan.spread)
    deadline.set(keys[offset + 1], section.deadline, plan.spread + 1)
    save(KEYS[plan.state], { ids_day = call.ids_day })
  end
end

return ids
