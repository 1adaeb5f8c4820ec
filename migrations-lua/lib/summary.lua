-- A day's summary: a hash of plain numbers, and two rows of counters packed sixteen to a field.
--
-- Row `v` counts views by hour. Row `g` counts returning visitors by the gap since their previous visit, less one day.
-- Sixteen 32-bit counters are the most that a listpack value holds; packed, a month is read in a fifth of the time.
local record = require('record')

local summary = {}

local FIELDS = { 'base', 'visitors', 'new', 'unsure', 'exact_from', 'hours', 'table_until', 'table_next', 'table_size' }
local PACKED = '<I4I4I4I4I4I4I4I4I4I4I4I4I4I4I4I4'
local ZEROS = string.rep('\0', 64)

-- Nil for a day that has no summary.
function summary.read(key)
  local fields = record.read(key, FIELDS)
  return fields.base and fields or nil
end

-- Notes, in `counts`, an amount to add to one counter of a row.
function summary.count(counts, row, index, amount)
  local slot = index % 16
  local name = string.format('%s%d', row, (index - slot) / 16)
  local amounts = counts[name] or {}
  amounts[slot + 1] = (amounts[slot + 1] or 0) + amount
  counts[name] = amounts
end

-- Writes the changed fields, and adds `counts` to the rows.
function summary.save(key, changes, counts)
  local names = {}
  for name in pairs(counts) do names[#names + 1] = name end
  local stored = names[1] and redis.call('HMGET', key, unpack(names))
  for i, name in ipairs(names) do
    local counters = { struct.unpack(PACKED, stored[i] or ZEROS) }
    for slot, amount in pairs(counts[name]) do counters[slot] = counters[slot] + amount end
    changes[name] = struct.pack(PACKED, unpack(counters, 1, 16))
  end
  record.save(key, changes)
end

return summary
