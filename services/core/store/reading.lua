-- Stores a monitor's reading, unless another worker's came first or the rollout moved meanwhile.

local service, revision, ledger = ARGV[1], tonumber(ARGV[2]), rollout_key(ARGV[3], 'ledger')
local name, reading, follows = ARGV[4], ARGV[5], tonumber(ARGV[6])

local stored = redis.call('HGET', ledger, name)
if field(service, 'revision') == revision and (stored and cjson.decode(stored).at or 0) == follows then
  redis.call('HSET', ledger, name, reading)
end
