-- Takes a beacon in nginx, and runs count.lua for it.
-- luacheck: std ngx_lua
local cjson = require('cjson')
local client = require('nginx.redis')

local HASHES, SKETCHES = 1024, 4

return function(port, digest)
  ngx.req.read_body()
  local visitor = cjson.decode(ngx.req.get_body_data()).visitor
  local day, hash = ngx.today(), ngx.crc32_short(visitor) % HASHES

  local redis = client:new()
  assert(redis:connect('127.0.0.1', port))
  assert(redis:evalsha(digest, 2, 'ids:' .. day .. ':' .. hash, 'hll:' .. day .. ':' .. hash % SKETCHES, visitor))
  redis:set_keepalive(60000, 1024)
  return ngx.exit(ngx.HTTP_NO_CONTENT)
end
