-- The members of tags: a table from fingerprint to the visitor's number, which is their place in every tag's bitmap.
--
-- An entry is that number and the serial of the last call that tagged the visitor, four bytes each, and on a site that
-- keeps IDs the sealed ID. Numbers are handed out in order, and never used again.
local members = {}

-- The bits in one key of a bitmap.
members.CHUNK = 65536

function members.read(state_key)
  local stored = redis.call('HMGET', state_key, 'members_next', 'members_size', 'numbers', 'tag_serial')
  return {
    next = tonumber(stored[1]) or 1, size = tonumber(stored[2]) or 0,
    numbers = tonumber(stored[3]) or 0, serial = tonumber(stored[4]) or 0,
  }
end

function members.reply(status, fill)
  return cjson.encode({ status = status, members = { next = fill.next, size = fill.size }, numbers = fill.numbers })
end

-- Sets or clears a number's bit in the key of its chunk, and returns by how much that changes the tag's size.
function members.set(key, number, is_tagged)
  local offset = number % members.CHUNK
  if is_tagged then return 1 - redis.call('SETBIT', key, offset, 1) end
  -- Looked at first, since clearing a bit would make a chunk that is missing.
  return redis.call('GETBIT', key, offset) == 1 and -redis.call('SETBIT', key, offset, 0) or 0
end

return members
