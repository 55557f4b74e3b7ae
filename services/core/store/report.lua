-- Files a report on a release or on a judge, unless a later one is there.
-- Each is stored after its time.

local service, part, name, at, report, decision = unpack(ARGV)
local key = service_key(service, part)

local standing = redis.call('HGET', key, name)
if standing then
  local since = string.match(standing, '^%S+')
  if since >= at then return since == at end
end
redis.call('HSET', key, name, at .. ' ' .. report)
audit(service, decision)
return true
