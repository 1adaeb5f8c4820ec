-- Receipts: for each writer, the number of its last stored call, when that was, and the reply.
local receipt = {}

-- Returns the number and the receipt; nothing for a writer without one.
function receipt.read(key, writer)
  local stored = redis.call('HGET', key, writer)
  return stored and struct.unpack('<d', stored) or nil, stored
end

function receipt.reply(stored)
  return string.sub(stored, 17)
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
