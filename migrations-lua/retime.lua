#!lua flags=allow-oom
-- Moves the deadlines of some keys after a retention has changed.
--
-- Plan:
--   state, version, now, spread
--   group { summary, field, deadline, last }         for keys that a day trusts until the time in `field`
--   group { next, next_field }                       for a table's: its layout, and the field that holds it
--   keys [{ key, deadline, number }]                 `number` is a bucket's, and 0 for any other key
-- Reply:
--   done { next }          nothing was moved unless `next` is the caller's
--   gone                   the day has expired
--   outdated, unconfigured, paused
local deadline = require('deadline')
local save = require('save')
local state = require('state')

local plan = cjson.decode(ARGV[1])

local refusal = state.refusal(state.read(KEYS[plan.state]), plan.version)
if refusal then return refusal end

local group, target = plan.group, nil
if group then
  local key = KEYS[group.summary]
  if redis.call('EXISTS', key) == 0 then return '{"status":"gone"}' end
  local next = group.next and (tonumber(redis.call('HGET', key, group.next_field)) or 1)
  if next ~= group.next then return cjson.encode({ status = 'done', next = next }) end
  -- The time of trust falls before any key is touched, rises only after all have been, and does not rise once it has
  -- passed, since visits may have gone by unrecorded.
  local trusted = math.min(tonumber(redis.call('HGET', key, group.field)), group.deadline)
  target = math.max(plan.now, state.redis_time()) < trusted and group.deadline or trusted
  save(key, { [group.field] = group.last and target or trusted })
end

for _, entry in ipairs(plan.keys) do
  deadline.move(KEYS[entry.key], target or entry.deadline, plan.spread + entry.number)
end
return cjson.encode({ status = 'done', next = group and group.next or 1 })
