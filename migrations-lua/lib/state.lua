-- A shard's State, which every script that changes the shard consults first.
local record = require('record')

local state = {}

local FIELDS = {
  'version', 'closed', 'paused_until', 'floor', 'first_day', 'last_day', 'views', 'history_next', 'history_size',
  'ids_day',
}

function state.read(key)
  return record.read(key, FIELDS)
end

function state.redis_time()
  return tonumber(redis.call('TIME')[1])
end

-- Why a caller that holds this version of the site's settings may not change the shard, if it may not.
function state.refusal(fields, version, redis_time)
  if fields.closed then return { status = 'outdated' } end
  if (fields.version or 0) < version then return { status = 'unconfigured' } end
  if fields.version > version then return { status = 'outdated' } end
  if (fields.paused_until or 0) > redis_time then return { status = 'paused' } end
end

return state
