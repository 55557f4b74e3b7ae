-- Shared by the scripts that add to a rollout's counts.

local function add_tally(rollout, tally)
  if is_retired(rollout) then return end
  local ledger, open = rollout_key(rollout, 'ledger'), rollout_key(rollout, 'open')
  local counts, ticks = rollout_key(rollout, 'counts'), {}

  -- Each tick also keeps its own share, until settle.lua finds it complete.
  local function tick_key(tick)
    ticks[tick] = ticks[tick] or rollout_key(rollout, 'tick:' .. tick)
    return ticks[tick]
  end

  for name, n in pairs(tally.ledger) do redis.call('HINCRBY', ledger, name, n) end
  for tick, n in pairs(tally.unfinished) do redis.call('HINCRBY', tick_key(tick), 'unfinished', n) end
  for _, place in ipairs(tally.counts) do
    local tick, step, by_candidate, slice, cells = unpack(place)
    local key, before = tick_key(tick), step .. (by_candidate and '|1|' or '|0|')
    for cell, n in pairs(cells) do
      local name, amount = before .. cell .. '|' .. slice, string.format('%d', n)  -- As Key spells it.
      redis.call('HINCRBY', counts, name, amount)
      redis.call('HINCRBY', key, name, amount)
    end
  end
  for tick, key in pairs(ticks) do
    redis.call('EXPIRE', key, 3600)
    redis.call('ZADD', open, tick, tick)
  end
  redis.call('ZREMRANGEBYRANK', open, 0, -20000)

  for _, unit in ipairs(tally.units) do redis.call('PFADD', rollout_key(rollout, 'units'), unit) end
  if tally.has_pairs then redis.call('HSET', ledger, 'starved', 0) end
end

