-- Replaces a stream with a draft of it, keeping whatever was added while that was written.

local key, draft, since = ARGV[1], ARGV[2], ARGV[3]

if redis.call('EXISTS', draft) == 0 then return end
for _, entry in ipairs(redis.call('XRANGE', key, since, '+')) do
  redis.call('XADD', draft, entry[1], unpack(entry[2]))
end
redis.call('PERSIST', draft)
redis.call('RENAME', draft, key)
