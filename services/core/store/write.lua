-- Replaces a service's state and records why, unless someone else changed it first.

local service, expected, decision, fields = ARGV[1], tonumber(ARGV[2]), ARGV[3], cjson.decode(ARGV[4])

if field(service, 'revision') ~= expected then return 0 end

local before = field(service, 'rollout')
for name, json in pairs(fields) do
  redis.call('HSET', service_key(service, 'state'), name, json)
end
local after = field(service, 'rollout')

-- Only the latest rollout's evidence is ever shown. Alerts about the one before get a few minutes.
if type(before) == 'table' and before.id ~= after.id then
  local prefix = rollout_key(before.id, '')
  redis.call('SET', prefix .. 'retired', '', 'EX', DAY)
  local parts = {'counts', 'settled', 'ledger', 'units', 'open', 'epochs', 'reviews', 'trend'}
  for _, tick in ipairs(redis.call('ZRANGE', prefix .. 'open', 0, -1)) do table.insert(parts, 'tick:' .. tick) end
  for _, key in ipairs(redis.call('ZRANGE', service_key(service, 'samples'), 0, -1)) do
    redis.call('DEL', key)
  end
  redis.call('DEL', service_key(service, 'samples'))
  for _, part in ipairs(parts) do redis.call('EXPIRE', prefix .. part, 180) end
end
return changed(service, decision)
