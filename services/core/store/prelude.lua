-- Runs before every script: the keys, the clock, and what each change of state must do.

local SERVICES, DOCUMENTS = 'lastgood:services', 'lastgood:documents'
local GATEWAYS, CHANGES = 'lastgood:gateways', 'lastgood:changes'
local DAY = 86400

local function service_key(service, part) return 'lastgood:service:' .. service .. ':' .. part end
local function rollout_key(rollout, part) return 'lastgood:rollout:' .. rollout .. ':' .. part end
local function stream_key(topic) return 'lastgood:stream:' .. topic end

local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local now_text = string.format('%.6f', now)

-- Each field of a service's state holds JSON.
local function field(service, name)
  local json = redis.call('HGET', service_key(service, 'state'), name)
  return json and cjson.decode(json) or nil
end

-- A later rollout has begun, so nothing more may be stored for this one: it would never expire.
local function is_retired(rollout) return redis.call('EXISTS', rollout_key(rollout, 'retired')) == 1 end

-- Adds a member to a JSON object without decoding it, since cjson turns [] into {}.
local function with(object, name, json)
  return '{"' .. name .. '":' .. json .. ',' .. string.sub(object, 2)
end

local function audit(service, decision)
  local revision = redis.call('HGET', service_key(service, 'state'), 'revision') or '0'
  local record = with(with(decision, 'at', now_text), 'revision', revision)
  redis.call('XADD', service_key(service, 'audit'), '*', 'record', record)
  redis.call('XADD', stream_key('decisions'), 'MAXLEN', '~', 10000, '*', 'record', record)
end

-- Ends every write to a service's state: a new revision, its audit record, a push to gateways.
-- The push names the service only if its candidate is to lose its users.
local function changed(service, decision, revision, withdrawn)
  revision = revision or math.max((field(service, 'revision') or 0) + 1, math.floor(now * 1000))
  redis.call('HSET', service_key(service, 'state'), 'revision', string.format('%.0f', revision))
  redis.call('SADD', SERVICES, service)
  audit(service, decision)
  redis.call('PUBLISH', CHANGES, withdrawn and service or '')
  return revision
end

-- True only the first time that a record's id is shown. One bit for each record, for a day.
local function first_sight(purpose, producer, sequence)
  local key = 'lastgood:seen:' .. purpose .. ':' .. producer .. ':' .. math.floor(sequence / 8192)
  local seen = redis.call('SETBIT', key, sequence % 8192, 1)
  redis.call('EXPIRE', key, DAY)
  return seen == 0
end

