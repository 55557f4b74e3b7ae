-- Grants calls from one of a service's budgets, which all shadow workers share.
-- Returns how many of the urgent and the other exchanges may go, and why the rest may not.

local key = service_key(ARGV[1], ARGV[8])
local per_minute, per_day = tonumber(ARGV[2]), tonumber(ARGV[3])
local urgent, others = tonumber(ARGV[4]), tonumber(ARGV[5])
local extra_calls, extra_spend = tonumber(ARGV[6]), tonumber(ARGV[7])

local burst, today = math.max(per_minute / 3, 1), math.floor(now / DAY)
local tokens, at, day, spent = unpack(redis.call('HMGET', key, 'tokens', 'at', 'day', 'spent'))
tokens = math.min(burst, (tokens or burst) + (now - (at or now)) * per_minute / 60) - extra_calls
spent = (tonumber(day) == today and spent or 0) + extra_spend

local why = 'rate_cap'
if spent >= per_day then urgent, others, why = 0, 0, 'spend_cap' end
-- What the candidate served live is the scarcer evidence, so a fifth of the burst is kept for it.
urgent = math.max(math.min(urgent, math.floor(tokens)), 0)
others = math.max(math.min(others, math.floor(tokens - urgent - math.floor(burst / 5))), 0)

redis.call('HSET', key, 'tokens', tokens - urgent - others, 'at', now_text, 'day', today, 'spent', spent)
redis.call('EXPIRE', key, 2 * DAY)
return {urgent, others, why}
