-- The kill switch. It compares no revision, so it wins every race: a step or promotion that
-- came first is undone by it, and one that comes after finds a new revision and is dropped.

local service, release, kill, decision, only_rollout = ARGV[1], ARGV[2], cjson.decode(ARGV[3]), ARGV[4], ARGV[5]
local kills, rollout = field(service, 'kills') or {}, field(service, 'rollout')
if type(rollout) ~= 'table' then rollout = {} end

-- A breach, or a kill that a gateway remembers, must not reach past an operator's retry.
local outdated = only_rollout ~= '' and rollout.id ~= only_rollout
for _, pardoned in ipairs(field(service, 'pardons') or {}) do
  outdated = outdated or pardoned == kill.id
end

local stable
for _, name in ipairs(field(service, 'lineage') or {}) do
  if not kills[name] and (outdated or name ~= release) then stable = name end
end

if not stable then return {'last', '', 0, now_text} end
if outdated or kills[release] then return {'unchanged', stable, field(service, 'revision'), now_text} end

if kill.rehearsed_for then
  -- A drill takes the same path, and leaves a mark that a real kill cannot mistake for its own.
  local drill = {id = kill.id, ['until'] = string.format('%.6f', now + kill.rehearsed_for)}
  redis.call('HSET', service_key(service, 'state'), 'drill', cjson.encode(drill))
else
  kill.at = now_text
  kills[release] = kill
  redis.call('HSET', service_key(service, 'state'), 'kills', cjson.encode(kills))
end
return {'killed', stable, changed(service, decision, nil, release == rollout.candidate), now_text}
