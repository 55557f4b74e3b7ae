-- Gives a batch of exchanges to one shadow worker, however often it is delivered.
-- Returns whether the caller got it, the service's revision, and the time.

local service, producer, sequence = ARGV[1], ARGV[2], tonumber(ARGV[3])

return {first_sight('claim', producer, sequence) and 1 or 0, field(service, 'revision') or 0, now_text}
