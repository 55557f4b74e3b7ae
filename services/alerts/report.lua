-- Records how a try went, and ends its lease.

local key, target, sent, pause, failure = alert_key(ARGV[2]), ARGV[3], tonumber(ARGV[4]), ARGV[5], ARGV[6]

if redis.call('EXISTS', key) == 0 then return end
sent = math.max(sent, tonumber(redis.call('HGET', key, 'sent ' .. target)) or 0)
redis.call('HSET', key, 'sent ' .. target, sent, 'due ' .. target, now + pause,
  'tried ' .. target, now_text, 'failure ' .. target, failure)
