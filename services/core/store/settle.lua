-- Settles ticks in order, up to the oldest that still has an unfinished request,
-- then returns the rollout's evidence.

local rollout, tick_length = ARGV[1], tonumber(ARGV[2])
local patience, lease = tonumber(ARGV[3]), tonumber(ARGV[4])
local open, settled = rollout_key(rollout, 'open'), rollout_key(rollout, 'settled')

-- A tick's eligible count is final once every live gateway has reported past it.
local reported = math.floor(now / tick_length) - 1
local gateways, alive = redis.call('HGETALL', GATEWAYS), {}
for i = 1, #gateways, 2 do
  local gateway = cjson.decode(gateways[i + 1])
  if now - gateway.seen < lease then
    reported = math.min(reported, gateway.through)
    table.insert(alive, gateways[i])
  end
end

local waiting, in_flight = false, 0
for _, tick in ipairs(redis.call('ZRANGE', open, 0, -1)) do
  local key = rollout_key(rollout, 'tick:' .. tick)
  local unfinished = tonumber(redis.call('HGET', key, 'unfinished') or 0)
  local overdue = now - tick * tick_length > patience
  waiting = waiting or not (overdue or (unfinished <= 0 and tonumber(tick) <= reported))
  if waiting then
    in_flight = in_flight + math.max(unfinished, 0)
  else
    redis.call('HDEL', key, 'unfinished')
    local counts = redis.call('HGETALL', key)
    for i = 1, #counts, 2 do redis.call('HINCRBY', settled, counts[i], counts[i + 1]) end
    redis.call('DEL', key)
    redis.call('ZREM', open, tick)
  end
end

return {
  redis.call('HGETALL', rollout_key(rollout, 'counts')),
  redis.call('HGETALL', settled),
  redis.call('HGETALL', rollout_key(rollout, 'ledger')),
  redis.call('PFCOUNT', rollout_key(rollout, 'units')),
  in_flight,
  redis.call('HKEYS', rollout_key(rollout, 'epochs')),
  alive,
}
