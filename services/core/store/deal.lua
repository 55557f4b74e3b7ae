-- Deals a reviewer the next of a sample, in the order of its lots. Nobody picks, and what was
-- dealt stays dealt, so those that count toward a subject are a random sample of it.
-- In the hash, `LOT SUBJECT` says that it counts there, `LOT?` who holds it, `LOT!` its review.

local service, rollout, reviewer, lifetime, patience = unpack(ARGV, 1, 5)
local reviews, dealt = rollout_key(rollout, 'reviews'), rollout_key(rollout, 'dealt')

local function claim(lot)
  if redis.call('HEXISTS', reviews, lot .. '!') == 1 then return false end
  local since, holder = string.match(redis.call('HGET', reviews, lot .. '?') or '', '(%S+) (.*)')
  if holder and holder ~= reviewer and now - since < tonumber(patience) then return false end
  redis.call('HSET', reviews, lot .. '?', now_text .. ' ' .. reviewer)
  return true
end

local function first_of(key, subject)
  local entries = redis.call('ZRANGE', key, 0, 1, 'BYSCORE', 'WITHSCORES')
  for i = 1, #entries, 2 do
    local entry, lot = entries[i], entries[i + 1]
    if subject then redis.call('HSET', reviews, lot .. ' ' .. subject, '') end
    if claim(lot) then
      redis.call('ZADD', dealt, lot, entry)
      holds_text(service, dealt, lifetime)
      return {lot, entry}
    end
  end
end

local found = first_of(dealt)
for i = 6, #ARGV, 2 do
  found = found or first_of(rollout_key(rollout, ARGV[i]), ARGV[i + 1])
end
return found
