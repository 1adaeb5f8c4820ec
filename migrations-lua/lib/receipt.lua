-- Receipts: for each writer, the number of its last stored call, when that was, and the reply.
local receipt = {}

-- Returns the number, the reply, and the receipt as stored; nothing for a writer without one.
function receipt.read(key, writer)
  local stored = redis.call('HGET', key, writer)
  if not stored then return nil end
  local sequence, _, reply_at = struct.unpack('<dd', stored)
  return sequence, string.sub(stored, reply_at), stored
end

function receipt.write(key, writer, sequence, time, reply)
  redis.call('HSET', key, writer, struct.pack('<dd', sequence, time) .. reply)
end

function receipt.drop_before(key, time)
  local all = redis.call('HGETALL', key)
  for i = 1, #all, 2 do
    local _, written = struct.unpack('<dd', all[i + 1])
    if written < time then redis.call('HDEL', key, all[i]) end
  end
end

return receipt
