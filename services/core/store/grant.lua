-- Stores a token, unless one that is still valid has its name.

local tokens, digest, token = ARGV[1], ARGV[2], ARGV[3]
local name = cjson.decode(token).name

for _, other in ipairs(redis.call('HKEYS', tokens)) do
  if other ~= digest
    and cjson.decode(redis.call('HGET', tokens, other)).name == name
    and redis.call('HEXISTS', tokens, other .. ':revoked') == 0
  then
    return 0
  end
end
redis.call('HSETNX', tokens, digest, token)
return 1
