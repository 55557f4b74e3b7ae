-- Ends a standing alert, once.

local id, resolution = ARGV[2], ARGV[3]

if redis.call('HDEL', standing, id) == 1 then
  redis.call('HSET', alert_key(id), 'resolution', resolution, 'changed', now_text)
end
