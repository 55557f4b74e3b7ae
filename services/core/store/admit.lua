-- Counts each posted event as eligible the first time that its id is seen, so that a crash
-- afterwards leaves it lost and not forgotten. Returns 1 for each new event, and 0 for the rest.

local rollout, source, tick, memory = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

local fresh, tally = {}, {ledger = {flow = 0}, counts = {}, unfinished = {}, units = {}}
for index, event in ipairs(cjson.decode(ARGV[5])) do
  local id, name = string.sub(redis.sha1hex(event[1]), 1, 20), 'eligible|' .. event[2] .. '|' .. source
  fresh[index] = redis.call('SET', rollout_key(rollout, id), 1, 'NX', 'EX', memory) and 1 or 0
  tally.ledger[name] = (tally.ledger[name] or 0) + fresh[index]
  tally.ledger.flow = tally.ledger.flow + fresh[index]
end
tally.unfinished[tick] = tally.ledger.flow
add_tally(rollout, tally)
return fresh
