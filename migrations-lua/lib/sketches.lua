-- Adds visitors to the sketches. Minute feeds hour, hour feeds day, day feeds month and month feeds all time: when a
-- sketch is unchanged it had these visitors already, and so has each coarser one.

-- Returns whether the next sketch needs the visitors too. `begins_until` is the deadline of a sketch that this call
-- begins. Any other that `may_have_expired` is looked for first, since it must not come back with a few visitors in it.
local function add(plan, call, key, begins_until, may_have_expired, from, to)
  if begins_until then
    if begins_until <= call.now then return true end
  elseif may_have_expired and redis.call('EXISTS', KEYS[key]) == 0 then
    return true
  end
  local changed = redis.call('PFADD', KEYS[key], unpack(ARGV, from, to)) == 1
  if begins_until then require('deadline').set(KEYS[key], begins_until, plan.spread) end
  return changed or plan.after_failure
end

-- Returns the hours of the day that have had an event, a bit for each.
return function(plan, call)
  local sketches, day, begins = plan.sketches, call.summary, call.begins
  -- No retention is shorter than a day.
  local is_old = not day or call.now >= plan.ends + 86400
  local hours, changed_from, changed_to = day and day.hours or 0, nil, nil
  for _, group in ipairs(sketches.groups) do
    local from, to, hour_bit = group.arg, group.arg + group.count - 1, bit.lshift(1, group.hour)
    local hour_until = day and bit.band(hours, hour_bit) == 0 and day.base + require('dates').hour_life
    local changed = not group.minute or add(plan, call, group.minute, group.minute_until, false, from, to)
    if (changed or hour_until) and (add(plan, call, group.key, hour_until, is_old, from, to) or hour_until) then
      changed_from, changed_to = changed_from or from, to
    end
    hours = bit.bor(hours, hour_bit)
  end
  if not changed_from then return hours end

  local day_until = begins and day.base + require('dates').summary_life
  local month_until = begins and begins.month and begins.month_base + require('dates').summary_life
  if (add(plan, call, sketches.day, day_until, not day, changed_from, changed_to) or begins)
    and add(plan, call, sketches.month, month_until, is_old, changed_from, changed_to) then
    add(plan, call, sketches.all, false, false, changed_from, changed_to)
  end
  return hours
end
