-- Shared by the scripts that store users' text: it expires, and a deletion can find it.

local function holds_text(service, key, lifetime)
  local index = service_key(service, 'samples')
  redis.call('PEXPIRE', key, lifetime, 'NX')
  redis.call('ZADD', index, redis.call('PEXPIRETIME', key), key)
  redis.call('ZREMRANGEBYSCORE', index, 0, string.format('%.0f', now * 1000))
end

