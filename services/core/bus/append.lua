-- Appends records to a stream. Returns 0, and appends none, while the stream is full.

local key, retention, capacity = stream_key(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])

redis.call('XTRIM', key, 'MINID', string.format('%.0f', (now - retention) * 1000))
if (redis.call('MEMORY', 'USAGE', key) or 0) > capacity then return 0 end
for i = 4, #ARGV do redis.call('XADD', key, '*', 'record', ARGV[i]) end
redis.call('EXPIRE', key, retention)
return 1
