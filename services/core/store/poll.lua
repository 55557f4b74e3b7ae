-- A gateway's poll. It is also the gateway's heartbeat and the watchdog, so the watchdog
-- cannot be down while traffic flows. Returns the time, and each state that the gateway lacks.

local gateway, heartbeat, watches, only = ARGV[1], ARGV[2], cjson.decode(ARGV[3]), ARGV[4]
local beat = cjson.decode(heartbeat)
local known = beat.services

if beat.replaces ~= cjson.null then redis.call('HDEL', GATEWAYS, beat.replaces) end
redis.call('HSET', GATEWAYS, gateway, with(heartbeat, 'seen', now_text))
local everyone = redis.call('HGETALL', GATEWAYS)
for i = 1, #everyone, 2 do
  -- A gateway that never signed off may be cut off and still serving, so a kill must name it.
  local other = cjson.decode(everyone[i + 1])
  if now - other.seen > (other.routes and DAY or 60) then redis.call('HDEL', GATEWAYS, everyone[i]) end
end

-- Adds up the time for which requests have flowed. Each commit of evidence resets it.
local function starved(watch)
  local key = rollout_key(watch.rollout, 'ledger')
  local flow, watched, flowed_at, total, step =
    unpack(redis.call('HMGET', key, 'flow', 'watched', 'flowed_at', 'starved', 'watched_step'))
  if flow == watched then return false end
  if tonumber(step) ~= watch.step then total, flowed_at = 0, now end
  -- A lull is not flow: one long gap must not use up the allowance.
  total = total + math.min(now - flowed_at, watch.limit / 6)
  redis.call('HSET', key, 'watched', flow, 'flowed_at', now_text, 'starved', total, 'watched_step', watch.step)
  return total >= watch.limit
end

for service, watch in pairs(watches) do
  if field(service, 'revision') == known[service].revision and starved(watch) then
    redis.call('HSET', service_key(service, 'state'), 'hold', with(watch.hold, 'since', now_text))
    changed(service, watch.decision)
  end
end

local services, news = {}, {}
for _, service in ipairs(only == '' and redis.call('SMEMBERS', SERVICES) or {only}) do services[service] = true end
for service in pairs(known) do services[service] = true end
for service in pairs(services) do
  local adopted = field(service, 'lineage')
  if known[service] and not adopted then
    table.insert(news, {service, {}})
  elseif adopted and field(service, 'revision') ~= (known[service] or {}).revision then
    table.insert(news, {service, redis.call('HGETALL', service_key(service, 'state'))})
  end
end
return {now_text, news}
