-- A hash whose fields are numbers, read with one command and saved with one.
local record = {}

-- The named fields as a table; a field that is absent is nil.
function record.read(key, names)
  local values, fields = redis.call('HMGET', key, unpack(names)), {}
  for i = 1, #names do
    fields[names[i]] = values[i] and tonumber(values[i]) or nil
  end
  return fields
end

function record.save(key, changes)
  local flat, count = {}, 0
  for name, value in pairs(changes) do
    flat[count + 1], flat[count + 2] = name, value
    count = count + 2
  end
  if count > 0 then redis.call('HSET', key, unpack(flat)) end
end

return record
