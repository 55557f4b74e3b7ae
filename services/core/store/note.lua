-- Adds to a service's audit trail without changing its state, once for each cause.

local service, decision, cause = ARGV[1], ARGV[2], ARGV[3]

if first_sight('note', cause, 0) then audit(service, decision) end
