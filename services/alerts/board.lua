-- The keys of the board. Each alert is a hash: `alert`, its `resolution` once it has one, and for
-- each target how many of those two were `sent` and when it is `due` for another try.

local ALERTING = 'lastgood:alerting'
local service = ARGV[1]
local index, standing = service_key(service, 'alerts'), service_key(service, 'standing')

local function alert_key(id) return service_key(service, 'alert:' .. id) end

