-- The usual recipe: counts one event.
--
-- Keys: one of the day's hashes, one of the day's HyperLogLogs. Argument: the visitor's ID.
-- Reply: 1 for the visitor's first event of the day, else 0.
local hash, sketch, visitor = KEYS[1], KEYS[2], ARGV[1]
local LIFE = 35 * 86400

local is_first = redis.call('HSETNX', hash, visitor, 1)
if is_first == 1 then
  redis.call('PFADD', sketch, visitor)
  if redis.call('HLEN', hash) == 1 then
    redis.call('EXPIRE', hash, LIFE)
    redis.call('EXPIRE', sketch, LIFE)
  end
end
return is_first
