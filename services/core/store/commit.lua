-- Adds a tally to a rollout's counts, once for each id.

local rollout, producer, sequence = ARGV[1], ARGV[2], tonumber(ARGV[3])

if first_sight('commit', producer, sequence) then add_tally(rollout, cjson.decode(ARGV[4])) end
