#!lua
-- Splits the next few buckets of a table in two.
--
-- Plan:
--   state, version, spread
--   home, field            the hash and field that hold the table's `next`
--   next, width            the table as the caller sees it
--   count, key             how many buckets to split; from KEYS[key], each followed by its two children
--   dated                  whether the table's buckets have a deadline
-- Reply:
--   done { next }          where the table stands now, whoever moved it
--   gone                   the table has expired
--   outdated, unconfigured, paused
local buckets = require('buckets')
local deadline = require('deadline')
local state = require('state')

local plan = cjson.decode(ARGV[1])
local home = KEYS[plan.home]

local refusal = state.refusal(state.read(KEYS[plan.state]), plan.version, state.redis_time())
if refusal then return cjson.encode(refusal) end
if redis.call('EXISTS', home) == 0 then return cjson.encode({ status = 'gone' }) end
local next = tonumber(redis.call('HGET', home, plan.field)) or 1
if next ~= plan.next then return cjson.encode({ status = 'done', next = next }) end

local function fill(key, entries)
  -- `unpack` holds under 8,000 values.
  for from = 1, #entries, 4000 do
    redis.call('HSET', key, unpack(entries, from, math.min(from + 3999, #entries)))
  end
end

for i = 0, plan.count - 1 do
  local bucket, key = next + i, plan.key + 3 * i
  local dies = plan.dated and deadline.of(KEYS[key], plan.spread + bucket)
  if plan.dated and not dies then return cjson.encode({ status = 'gone' }) end

  local entries, children = redis.call('HGETALL', KEYS[key]), { {}, {} }
  for at = 1, #entries, 2 do
    if entries[at] ~= '' then
      local child = children[buckets.goes_right(plan.width, entries[at]) and 2 or 1]
      local count = #child
      child[count + 1], child[count + 2] = entries[at], entries[at + 1]
    end
  end
  for side = 1, 2 do
    -- A dated bucket always exists, if only with an empty field, so that a write need not check for its deadline.
    fill(KEYS[key + side], dies and not children[side][1] and { '', '' } or children[side])
    if dies then deadline.set(KEYS[key + side], dies, plan.spread + 2 * bucket + side - 1) end
  end
  redis.call('DEL', KEYS[key])
  -- Saved bucket by bucket, so that the table is whole wherever a broken key stops the script.
  redis.call('HSET', home, plan.field, bucket + 1)
end
return cjson.encode({ status = 'done', next = next + plan.count })
