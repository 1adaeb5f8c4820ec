-- A visitor's history: the days on which they came.
--
-- Two bytes hold the last day, and are the whole record of someone who came once. Other records go on with the weeks
-- that lib/weeks.lua describes.
local history = {}

-- Days count from 1970. The shift lets two bytes reach from 1925, a century of history ago, to 2104.
local SHIFT = 16384

local byte = string.byte

function history.new(day)
  return struct.pack('>I2', day + SHIFT)
end

function history.last(record)
  local high, low = byte(record, 1, 2)
  return high * 256 + low - SHIFT
end

-- A record that the site still remembers, or nil: one that ends before the floor counts as absent, swept or not.
function history.remembered(record, floor_day)
  return record and history.last(record) >= floor_day and record or nil
end

return history
