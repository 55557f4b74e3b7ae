-- Replaces a service's state and records why, unless someone else changed it first.

local service, expected, decision, fields = ARGV[1], tonumber(ARGV[2]), ARGV[3], cjson.decode(ARGV[4])

if field(service, 'revision') ~= expected then return 0 end

local before = field(service, 'rollout')
for name, json in pairs(fields) do
  redis.call('HSET', service_key(service, 'state'), name, json)
end
local after = field(service, 'rollout')

if type(before) == 'table' and before.id ~= after.id then
  for _, part in ipairs({'counts', 'settled', 'ledger', 'units', 'open', 'epochs', 'reviews'}) do
    redis.call('EXPIRE', rollout_key(before.id, part), 30 * DAY)
  end
end
return changed(service, decision)
