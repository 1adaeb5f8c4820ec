-- Import marks: the keys of the rows that each write has imported, opaque here. A day's marks are numbered, and a write
-- is stored only if its number is free, so an import has seen every row before its own.
local deadline = require('deadline')

local mark = {}

local function kept_until(call)
  return call.summary and call.summary.base + require('dates').summary_life or 0
end

-- Marks expire with their day, after which nothing could tell a second import from the first.
function mark.refusal(plan, call)
  if kept_until(call) <= call.now then return '{"status":"expired"}' end
  if redis.call('HEXISTS', KEYS[plan.mark.key], plan.mark.number) == 1 then return '{"status":"taken"}' end
end

function mark.save(plan, call)
  redis.call('HSET', KEYS[plan.mark.key], plan.mark.number, ARGV[plan.mark.rows])
  deadline.set(KEYS[plan.mark.key], kept_until(call), plan.spread)
end

return mark
