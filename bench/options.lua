-- Reads the command line of a benchmark that loops, and returns its device and its number of rounds.
return function(program, default_rounds)
  local usage = ("usage: lua5.4 bench/%s.lua [--device cpu|cuda] [--rounds N]"):format(program)
  local options = {device = "cpu", rounds = default_rounds}
  for i = 1, #arg, 2 do
    local name = arg[i]:match("^%-%-(%a+)$")
    assert(options[name] and arg[i + 1], usage)
    options[name] = arg[i + 1]
  end
  return options.device, assert(math.tointeger(tonumber(options.rounds)), usage)
end
