-- When keys die. A key outlives its deadline by one to sixty minutes: the minute keeps it from vanishing under a
-- caller that still trusts it, and the rest spreads the work of freeing many keys with the same deadline.
local deadline = {}

-- `spread` is any number that differs between keys: the shard's own, plus the bucket's for a table.
local function grace(spread)
  return 60 + spread % 3540
end

function deadline.set(key, at, spread)
  redis.call('EXPIREAT', key, at + grace(spread), 'NX')
end

function deadline.move(key, at, spread)
  redis.call('EXPIREAT', key, at + grace(spread))
end

-- The deadline that a key was given, or nil for a key that has none or is missing.
function deadline.of(key, spread)
  local dies = redis.call('EXPIRETIME', key)
  return dies > 0 and dies - grace(spread) or nil
end

return deadline
