-- A shard's journal of labelled visits: one string, whose first eight bytes hold the position of the rest.
-- Its entries are opaque here; `domain::journal` describes them.
local journal = {}

-- Returns the journal's length.
function journal.append(key, entry)
  local length = redis.call('APPEND', key, entry)
  if length == #entry then redis.call('SET', key, struct.pack('<d', 0) .. entry) end
  return length
end

-- Checks the sections that each step of a fold has: state, version, journal, and the position `through` with the
-- argument `seal` that the journal ended in when it was read. Returns a refusal, or nil and that position's offset.
function journal.check(plan)
  local state = require('state')
  local refusal = state.refusal(state.read(KEYS[plan.state]), plan.version)
  if refusal then return refusal end
  local key = KEYS[plan.journal]
  local start = redis.call('GETRANGE', key, 0, 7)
  local offset = #start == 8 and 8 + plan.through - struct.unpack('<d', start) or 0
  if offset < 16 or redis.call('GETRANGE', key, offset - 8, offset - 1) ~= ARGV[plan.seal] then
    return '{"status":"overtaken"}'
  end
  return nil, offset
end

return journal
