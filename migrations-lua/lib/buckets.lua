-- The table: hashes of 8-byte fields, small enough to stay listpacks, that form the leaves of a binary tree.
--
-- Bucket 1 is the root, and the children of bucket n are 2n and 2n + 1, chosen by the field's next bit. Buckets split
-- in order, so one number describes a table: `next`, the first bucket not yet split. The leaves are next..2*next - 1.
--
-- A caller declares keys from its own picture of the table: { key, width, splitting }. For field i that is
-- KEYS[key + i - 1], its bucket in the row of `width` buckets; or, while the row is splitting, that bucket and its
-- child, as a pair.
local buckets = {}

-- Whether the keys declared from this picture, if there is one, include the right ones.
function buckets.fits(picture, next)
  if not picture then return false end
  if picture.splitting then return next >= picture.width and next <= 2 * picture.width end
  return next == picture.width
end

-- Returns `keys, offset`, where keys[offset + i] holds the field ARGV[fields.arg + i - 1].
function buckets.pick(picture, next, fields)
  if not picture.splitting then return KEYS, picture.key - 1 end
  local keys, width, span = {}, picture.width, 4294967296 / picture.width
  for i = 1, fields.count do
    local parent = width + struct.unpack('>I4', ARGV[fields.arg + i - 1]) / span
    keys[i] = KEYS[picture.key + 2 * i - (parent < next and 1 or 2)]
  end
  return keys, 0
end

return buckets
