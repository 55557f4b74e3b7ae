-- Shared by the scripts that add to a rollout's counts.

local function add_tally(rollout, tally)
  local ledger, open = rollout_key(rollout, 'ledger'), rollout_key(rollout, 'open')

  local function add(key, increments)
    for name, n in pairs(increments) do redis.call('HINCRBY', key, name, n) end
  end

  add(ledger, tally.ledger)
  add(rollout_key(rollout, 'counts'), tally.counts)
  -- Each tick also keeps its own share, until settle.lua finds it complete.
  for tick, increments in pairs(tally.ticks) do
    local key = rollout_key(rollout, 'tick:' .. tick)
    add(key, increments)
    redis.call('EXPIRE', key, 3600)
    redis.call('ZADD', open, tick, tick)
  end
  redis.call('ZREMRANGEBYRANK', open, 0, -20000)

  for _, unit in ipairs(tally.units) do redis.call('PFADD', rollout_key(rollout, 'units'), unit) end
  if tally.has_pairs then redis.call('HSET', ledger, 'starved', 0) end
end

