#!lua flags=allow-oom
-- Creates, replaces or removes the record of a site or a token, if nobody else has changed it. Safe to send twice.
--
-- Plan:
--   meta, records          keys
--   name, old, new         `old` is absent for a new record, and `new` for a removal
--   revision               tells every instance to load the records again
--   retired { key, name }  where `old` waits until its data has been deleted
-- Reply: done, or conflict.
local plan = cjson.decode(ARGV[1])
local records = KEYS[plan.records]

local current = redis.call('HGET', records, plan.name) or nil
if current ~= plan.old and current ~= plan.new then return cjson.encode({ status = 'conflict' }) end

if plan.retired and current == plan.old then redis.call('HSET', KEYS[plan.retired.key], plan.retired.name, plan.old) end
if plan.new then redis.call('HSET', records, plan.name, plan.new) else redis.call('HDEL', records, plan.name) end
redis.call('HSET', KEYS[plan.meta], 'revision', plan.revision)
return cjson.encode({ status = 'done' })
