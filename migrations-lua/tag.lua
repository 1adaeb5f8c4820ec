#!lua
-- Gives a tag to some of a shard's visitors, or takes it from them.
--
-- Plan:
--   state, version, tags, name     the hash of tags' sizes, and this tag's field
--   adding
--   visitors, buckets              fingerprints, and their buckets among the members
--   sealed                         when adding, their sealed IDs from ARGV[sealed], or empty
--   chunk, chunks                  the tag's bitmap, from KEYS[chunk]
-- Reply:
--   done { members, numbers }      the table's fill, and how many numbers have been handed out
--   stale { members, numbers }     declare the keys again from these
--   outdated, unconfigured, paused
local buckets = require('buckets')
local members = require('members')
local save = require('save')
local state = require('state')

local plan = cjson.decode(ARGV[1])
local state_key, visitors = KEYS[plan.state], plan.visitors

local refusal = state.refusal(state.read(state_key), plan.version)
if refusal then return refusal end
local fill = members.read(state_key)
local most = fill.numbers + (plan.adding and visitors.count or 0)
if not buckets.fits(plan.buckets, fill.next) or most > plan.chunks * members.CHUNK then
  return members.reply('stale', fill)
end

-- Reserved beforehand, so that a broken key which stops the script cannot give two visitors one number.
local serial = fill.serial + 1
save(state_key, { numbers = most, tag_serial = serial, untagged = not plan.adding and serial or nil })

local function enter(key, fingerprint, sealed)
  if redis.call('HSETNX', key, fingerprint, struct.pack('>I4I4', fill.numbers, serial) .. sealed) == 1 then
    fill.numbers, fill.size = fill.numbers + 1, fill.size + 1
    return fill.numbers - 1
  end
  local number = struct.unpack('>I4', redis.call('HGET', key, fingerprint))
  redis.call('HSET', key, fingerprint, struct.pack('>I4I4', number, serial) .. sealed)
  return number
end

local function find(key, fingerprint)
  local entry = redis.call('HGET', key, fingerprint)
  return entry and struct.unpack('>I4', entry)
end

local keys, offset = buckets.pick(plan.buckets, fill.next, visitors)
local change = 0
for i = 1, visitors.count do
  local key, fingerprint = keys[offset + i], ARGV[visitors.arg + i - 1]
  local number = plan.adding and enter(key, fingerprint, ARGV[plan.sealed + i - 1]) or find(key, fingerprint)
  if number then
    change = change + members.set(KEYS[plan.chunk + math.floor(number / members.CHUNK)], number, plan.adding)
  end
end
if plan.adding or change ~= 0 then redis.call('HINCRBY', KEYS[plan.tags], ARGV[plan.name], change) end
save(state_key, { numbers = fill.numbers, members_size = fill.size })
return members.reply('done', fill)
