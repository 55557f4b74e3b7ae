-- Refills a Redis that lost data from a gateway's copy, unless Redis has something newer.

local service, revision, decision = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local fields, releases, documents = cjson.decode(ARGV[4]), cjson.decode(ARGV[5]), cjson.decode(ARGV[6])

local adopted = field(service, 'lineage')
if adopted and field(service, 'revision') >= revision then return 0 end
-- A policy that was applied to the emptied Redis is newer than the gateway's.
if not adopted and field(service, 'policy') then fields.policy = nil end

for name, json in pairs(fields) do redis.call('HSET', service_key(service, 'state'), name, json) end
for name, digest in pairs(releases) do redis.call('HSET', service_key(service, 'releases'), name, digest) end
for digest, document in pairs(documents) do redis.call('HSETNX', DOCUMENTS, digest, document) end
-- Not the clock's revision: another gateway's copy may be newer, and must be able to win.
return changed(service, decision, revision + 1)
