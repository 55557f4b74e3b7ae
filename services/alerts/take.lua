-- Leases what is due to the service's targets, and clears the board of what is finished.
-- Returns the deliveries, each {target, step, alert, age}, and the drops, each {target, alert}.

local targets, lease, renewal, capacity = cjson.decode(ARGV[2]), ARGV[3], ARGV[4], tonumber(ARGV[5])
local deliveries, drops = {}, {}

for place, id in ipairs(redis.call('ZREVRANGE', index, 0, -1)) do
  local key, stands = alert_key(id), redis.call('HEXISTS', standing, id) == 1
  local event, alert, resolution, since = unpack(redis.call('HMGET', key, 'event', 'alert', 'resolution', 'changed'))
  local steps, age = {alert, resolution or nil}, now - since
  local is_stale = not stands and (place > capacity or age > DAY)
  local is_finished = not stands

  for n, target in ipairs(targets) do
    local name = target.name
    local sent, due, tried = unpack(redis.call('HMGET', key, 'sent ' .. name, 'due ' .. name, 'tried ' .. name))
    sent = tonumber(sent) or 0
    local owed = target.events[event] and sent < #steps
    if owed and is_stale and tried then
      table.insert(drops, {n - 1, alert})
      redis.call('HSET', key, 'sent ' .. name, #steps)
    elseif owed or (stands and target.renews and sent == 1 and now - tried >= tonumber(renewal)) then
      is_finished = false
      -- One step at a time, so that a resolution never overtakes its alert.
      if now >= (tonumber(due) or 0) then
        local step = math.min(sent + 1, #steps)
        redis.call('HSET', key, 'due ' .. name, now + lease)
        table.insert(deliveries, {n - 1, step, steps[step], math.floor(age)})
      end
    end
  end

  if is_finished then
    redis.call('ZREM', index, id)
    redis.call('EXPIRE', key, 60)
  end
end

if redis.call('EXISTS', index) == 0 then redis.call('SREM', ALERTING, service) end
return {deliveries, drops}
