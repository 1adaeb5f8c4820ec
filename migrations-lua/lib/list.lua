-- A day's list, on a site that keeps IDs: a table from fingerprint to entry. An entry is the first second of that day
-- in which the visitor was seen (3 bytes), when that visit arrived (6), the last such second (3), and the sealed ID.
--
-- The plan's `list` has `visitors`, their `buckets`, and their entries from ARGV[entries].
local buckets = require('buckets')
local deadline = require('deadline')

local list = {}

-- Notes the list's size, unless it has expired, and returns whether the caller declared the right buckets.
function list.measure(plan, call)
  local stored = redis.call('HMGET', KEYS[plan.summary], 'list_until', 'list_next', 'list_size')
  call.list_until = math.min(tonumber(stored[1]) or math.huge, call.summary.base + require('dates').table_life)
  if call.list_until <= call.now then return true end
  call.tables.list = { next = tonumber(stored[2]) or 1, size = tonumber(stored[3]) or 0 }
  return buckets.fits(plan.list.buckets, call.tables.list.next)
end

local function widen(stored, entry)
  local first, _, last = struct.unpack('>I3c6I3', stored)
  local other_first, _, other_last = struct.unpack('>I3c6I3', entry)
  if first <= other_first and last >= other_last then return nil end
  local earlier, later = first <= other_first and stored or entry, last >= other_last and stored or entry
  return string.sub(earlier, 1, 9) .. string.sub(later, 10)
end

function list.enter(plan, call, outcome)
  local visitors, changes = plan.list.visitors, {}
  local keys, offset = buckets.pick(plan.list.buckets, call.tables.list.next, visitors)
  outcome.list_changes, outcome.added_to_list = changes, 0
  for i = 1, visitors.count do
    local key, fingerprint, entry = keys[offset + i], ARGV[visitors.arg + i - 1], ARGV[plan.list.entries + i - 1]
    -- As in history, the command that is tried first follows the majority so far.
    local is_added = 2 * outcome.added_to_list >= i - 1 and redis.call('HSETNX', key, fingerprint, entry) == 1
    local stored = not is_added and redis.call('HGET', key, fingerprint)
    if stored then entry = widen(stored, entry) else outcome.added_to_list = outcome.added_to_list + 1 end
    if entry and not is_added then redis.call('HSET', key, fingerprint, entry) end
    if entry then changes[#changes + 1] = { key, fingerprint, stored } end
  end
  if call.tables.list.size == 0 then deadline.set(keys[offset + 1], call.list_until, plan.spread + 1) end
end

function list.undo(outcome)
  for _, change in ipairs(outcome.list_changes or {}) do
    local key, fingerprint, stored = unpack(change)
    if stored then redis.call('HSET', key, fingerprint, stored) else redis.call('HDEL', key, fingerprint) end
  end
end

-- Adds the list's fields to the `changes` of the day's summary.
function list.count(call, outcome, changes)
  local fill = call.tables.list
  if outcome.added_to_list == 0 then return end
  fill.size = fill.size + outcome.added_to_list
  changes.list_size, changes.list_until = fill.size, call.list_until
end

return list
