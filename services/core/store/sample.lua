-- Offers a disagreement to several samples. Each keeps those that drew the lowest lots,
-- which is a uniform sample however many workers offer.

local service, rollout, lot, entry, lifetime = unpack(ARGV, 1, 5)

if is_retired(rollout) then return end
for i = 6, #ARGV, 2 do
  local key = rollout_key(rollout, ARGV[i])
  redis.call('ZADD', key, lot, entry)
  redis.call('ZREMRANGEBYRANK', key, ARGV[i + 1], -1)
  holds_text(service, key, lifetime)
end
