-- Offers a disagreement to each of its slices. A slice keeps those that drew the lowest lots,
-- which is a uniform sample however many workers offer.

local service, rollout, lot, entry, size, lifetime = unpack(ARGV, 1, 6)
local index = service_key(service, 'samples')

for i = 7, #ARGV do
  local key = rollout_key(rollout, 'samples:' .. ARGV[i])
  redis.call('ZADD', key, lot, entry)
  redis.call('ZREMRANGEBYRANK', key, size, -1)
  redis.call('PEXPIRE', key, lifetime, 'NX')
  redis.call('ZADD', index, redis.call('PEXPIRETIME', key), key)
end
redis.call('ZREMRANGEBYSCORE', index, 0, string.format('%.0f', now * 1000))
