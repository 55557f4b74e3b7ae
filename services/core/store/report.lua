-- Files a report on a release, unless a later one is there. Each is stored after its time.

local service, release, at, report, decision = unpack(ARGV)
local key = service_key(service, 'reports')

local standing = redis.call('HGET', key, release)
if standing then
  local since = string.match(standing, '^%S+')
  if since >= at then return since == at end
end
redis.call('HSET', key, release, at .. ' ' .. report)
audit(service, decision)
return true
