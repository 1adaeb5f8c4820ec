-- Saves a table's fields into a hash, with one command. Numbers are whole.
return function(key, fields)
  local flat, count = { false, false, false, false, false, false, false, false }, 0
  for name, value in pairs(fields) do
    -- Redis 7.0 would format a number as a float, at several times the cost.
    flat[count + 1], flat[count + 2] = name, type(value) == 'number' and string.format('%d', value) or value
    count = count + 2
  end
  if count > 0 then redis.call('HSET', key, unpack(flat, 1, count)) end
end
