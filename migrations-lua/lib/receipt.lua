-- Receipts: for each writer, the number of its last stored call, when that was, the shard's count of erasures
-- by then, and the reply.
local receipt = {}

-- Returns the number, the count of erasures and the receipt; nothing for a writer without one.
function receipt.read(key, writer)
  local stored = redis.call('HGET', key, writer)
  if not stored then return end
  local sequence, _, erasures = struct.unpack('<ddd', stored)
  return sequence, erasures, stored
end

function receipt.reply(stored)
  return string.sub(stored, 25)
end

function receipt.write(key, writer, sequence, time, erasures, reply)
  redis.call('HSET', key, writer, struct.pack('<ddd', sequence, time, erasures) .. reply)
end

function receipt.drop_before(key, time)
  local all = redis.call('HGETALL', key)
  for i = 1, #all, 2 do
    local _, written = struct.unpack('<dd', all[i + 1])
    if written < time then redis.call('HDEL', key, all[i]) end
  end
end

return receipt
