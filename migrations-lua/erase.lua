#!lua flags=allow-oom
-- Takes one visitor out of some days' tables and lists, and with the last of those out of history and tags.
--
-- Plan:
--   state, version, visitor              one fingerprint
--   dated [{ home, field, buckets }]     tables with a deadline, and where each one's `next` is
--   history { fields, buckets, nobody }  the fingerprint and a random one, and the field that begins with the latter
--   members { buckets, number, tags, chunks }   the visitor's number as the caller sees it, if any; the hash of tags'
--                                        sizes; and for each tag's name, the key of that number's chunk
-- Reply: done; conflict, if the caller's picture is stale; outdated, unconfigured, paused.
local buckets = require('buckets')
local members = require('members')
local save = require('save')
local state = require('state')

local CONFLICT = '{"status":"conflict"}'

local plan = cjson.decode(ARGV[1])
local state_key, fingerprint = KEYS[plan.state], ARGV[plan.visitor.arg]

local fields = state.read(state_key)
local refusal = state.refusal(fields, plan.version)
if refusal then return refusal end

-- The bucket of each of these fields, unless the caller has not declared them.
local function find(picture, next, among)
  if not buckets.fits(picture, next) then return nil end
  local keys, offset = buckets.pick(picture, next, among)
  return keys[offset + 1], keys[offset + 2]
end

local function erase_tags(section)
  local fill = members.read(state_key)
  local key = find(section.buckets, fill.next, plan.visitor)
  if not key then return false end
  local entry = redis.call('HGET', key, fingerprint)
  if not entry then return true end
  if struct.unpack('>I4', entry) ~= section.number then return false end
  for _, name in ipairs(redis.call('HKEYS', KEYS[section.tags])) do
    if not section.chunks[name] then return false end
    local change = members.set(KEYS[section.chunks[name]], section.number, false)
    if change ~= 0 then redis.call('HINCRBY', KEYS[section.tags], name, change) end
  end
  save(state_key, { members_size = fill.size - redis.call('HDEL', key, fingerprint) })
  return true
end

-- The days stay, as nobody's, so that past cohorts keep their figures.
local function erase_history(section)
  local key, other_key = find(section.buckets, fields.history.next, section.fields)
  if not key then return false end
  local record = redis.call('HGET', key, fingerprint)
  if record then
    redis.call('HSET', other_key, ARGV[section.nobody], record)
    redis.call('HDEL', key, fingerprint)
  end
  return true
end

local dated = {}
for i, table in ipairs(plan.dated) do
  dated[i] = find(table.buckets, tonumber(redis.call('HGET', KEYS[table.home], table.field)) or 1, plan.visitor)
  if not dated[i] then return CONFLICT end
end

-- Makes every writer forget whom it has stored; see lib/guard.lua.
save(state_key, { erasures = fields.erasures + 1 })
if plan.members and not (erase_tags(plan.members) and erase_history(plan.history)) then return CONFLICT end
for _, key in ipairs(dated) do
  if redis.call('HEXISTS', key, fingerprint) == 1 then
    -- An emptied bucket would lose its deadline.
    redis.call('HSET', key, '', '')
    redis.call('HDEL', key, fingerprint)
  end
end
return '{"status":"done"}'
