-- A day's summary: a hash of plain numbers, and two rows of counters packed sixteen to a field.
--
-- Row `v` counts views by hour. Row `g` counts returning visitors by the gap since their previous visit, less one day.
-- Sixteen 32-bit counters are the most that a listpack value holds, and leave a reader few fields to fetch.
local summary = {}

-- Nil for a day that has no summary.
function summary.read(key)
  local tonumber, stored = tonumber, redis.call('HMGET', key,
    'base', 'visitors', 'new', 'exact_from', 'hours', 'table_until', 'table_next', 'table_size', 'list_whole')
  return stored[1] and {
    base = tonumber(stored[1]), visitors = tonumber(stored[2]) or 0, new = tonumber(stored[3]) or 0,
    exact_from = tonumber(stored[4]), hours = tonumber(stored[5]) or 0, table_until = tonumber(stored[6]),
    table = { next = tonumber(stored[7]) or 1, size = tonumber(stored[8]) or 0 }, list_whole = stored[9] == '1',
  } or nil
end

-- Adds to one counter of a row. `fields` collects the packed fields that have changed, to be saved together.
function summary.count(key, fields, row, index, amount)
  local slot = index % 16
  local name = string.format('%s%d', row, (index - slot) / 16)
  local packed = fields[name] or redis.call('HGET', key, name) or string.rep('\0', 64)
  local counter = struct.pack('<I4', struct.unpack('<I4', packed, 4 * slot + 1) + amount)
  fields[name] = string.sub(packed, 1, 4 * slot) .. counter .. string.sub(packed, 4 * slot + 5)
end

function summary.count_returns(key, fields, day, visitors_by_previous_day)
  for previous, visitors in pairs(visitors_by_previous_day) do
    summary.count(key, fields, 'g', day - previous - 1, visitors)
  end
end

return summary
