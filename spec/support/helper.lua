-- Busted runs this first. Each file and each spec starts from the same random numbers, so that a result can be
-- repeated, alone or among others.
local busted = require "busted"
local SEED = require "spec.support.seed"

local function restart()
  math.randomseed(SEED)
  require("tycho").seed(SEED)
end

busted.before_each(restart)
busted.subscribe({"file", "start"}, function()
  restart()
  return nil, true
end)
