-- Import marks: for each file, how far its visits of a day are stored. They are opaque here, and move by
-- compare-and-set in the call that stores those visits, so no row is counted twice.
local deadline = require('deadline')

local mark = {}

local function kept_until(call)
  return call.summary and call.summary.base + require('dates').summary_life or 0
end

-- Marks expire with their day, after which nothing could tell a second import from the first.
function mark.refusal(plan, call)
  if kept_until(call) <= call.now then return '{"status":"expired"}' end
  local stored = redis.call('HGET', KEYS[plan.mark.key], ARGV[plan.mark.file]) or ''
  if stored ~= ARGV[plan.mark.from] then return '{"status":"moved"}' end
end

function mark.move(plan, call)
  redis.call('HSET', KEYS[plan.mark.key], ARGV[plan.mark.file], ARGV[plan.mark.to])
  deadline.set(KEYS[plan.mark.key], kept_until(call), plan.spread)
end

return mark
