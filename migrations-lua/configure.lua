#!lua flags=allow-oom
-- Creates a shard's State, or brings it up to a version of the site's settings.
--
-- Plan: state, version, floor.
-- Reply: done.
local save = require('save')
local state = require('state')

local plan = cjson.decode(ARGV[1])
local key = KEYS[plan.state]

local fields = state.read(key)
if not fields.closed and (fields.version or 0) < plan.version then
  local floor = plan.floor
  -- Below the old floor visitors have been forgotten, unless there were none.
  if fields.first_day and fields.first_day < fields.floor then floor = math.max(floor, fields.floor) end
  save(key, { version = plan.version, floor = floor })
end
return cjson.encode({ status = 'done' })
