-- Registers policies and releases, all or none.
-- Returns {'conflict', index} or {'ok', the indexes that were new}.

local entries = cjson.decode(ARGV[1])

for index, entry in ipairs(entries) do
  local known = entry.release and redis.call('HGET', service_key(entry.service, 'releases'), entry.release)
  if known and known ~= entry.digest then return {'conflict', index - 1} end
end

local new = {}
for index, entry in ipairs(entries) do
  redis.call('HSETNX', DOCUMENTS, entry.digest, entry.document)
  if entry.release then
    if redis.call('HSETNX', service_key(entry.service, 'releases'), entry.release, entry.digest) == 1 then
      audit(entry.service, entry.decision)
      table.insert(new, index - 1)
    end
  elseif field(entry.service, 'policy') ~= entry.digest then
    redis.call('HSET', service_key(entry.service, 'state'), 'version', 1,
      'service', cjson.encode(entry.service), 'policy', cjson.encode(entry.digest))
    changed(entry.service, entry.decision)
    table.insert(new, index - 1)
  end
end
return {'ok', new}
