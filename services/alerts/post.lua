-- Puts an alert on the board, once.

local id, event, alert, stands = ARGV[2], ARGV[3], ARGV[4], ARGV[5] == '1'

if not first_sight('alert', id, 0) then return end
redis.call('HSET', alert_key(id), 'event', event, 'alert', alert, 'changed', now_text)
redis.call('ZADD', index, now_text, id)
redis.call('SADD', ALERTING, service)
if stands then redis.call('HSET', standing, id, alert) end
