-- Gives a batch of exchanges to one shadow worker, however often it is delivered.
-- Returns whether the caller got it, the service's revision, and the time.

local service, rollout, producer, sequence, attempt = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local winner = rollout_key(rollout, 'claim:' .. producer .. ':' .. sequence)

if not is_retired(rollout) and first_sight('claim', producer, tonumber(sequence)) then
  -- If this reply is lost, the same attempt will ask again.
  redis.call('SET', winner, attempt, 'EX', 120)
  for step, n in pairs(cjson.decode(ARGV[6])) do
    redis.call('HINCRBY', rollout_key(rollout, 'ledger'), 'sent|' .. step .. '|' .. producer, n)
  end
end
return {redis.call('GET', winner) == attempt and 1 or 0, field(service, 'revision') or 0, now_text}
