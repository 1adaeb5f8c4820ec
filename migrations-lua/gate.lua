#!lua flags=allow-oom
-- Stops or resumes the writes to a shard.
--
-- Plan:
--   state
--   action   `pause_if_empty`, which lapses by itself after `seconds`; `resume`; or `close`, which is final
-- Reply: done, or has_data.
local state = require('state')

local plan = cjson.decode(ARGV[1])
local key = KEYS[plan.state]

if plan.action == 'close' then
  redis.call('HSET', key, 'closed', 1)
elseif plan.action == 'resume' then
  -- A pause with another holder is a backup's; see pause.lua.
  if redis.call('HGET', key, 'paused_by') == '0' then redis.call('HDEL', key, 'paused_until', 'paused_by') end
elseif state.read(key).first_day then
  return cjson.encode({ status = 'has_data' })
else
  redis.call('HSET', key, 'paused_until', state.redis_time() + plan.seconds, 'paused_by', 0)
end
return cjson.encode({ status = 'done' })
