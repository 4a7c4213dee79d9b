-- What chat.lua and gpt2/main.lua share: their command line, and writing a model's text.
local ty = require "tycho"

local command = {}

local INTERRUPTED = 130

-- Gives the options, which `defaults` names, and the other words as `words`.
local function parse(arguments, defaults, usage)
  local options, words, i = setmetatable({}, {__index = defaults}), {}, 1
  while arguments[i] and arguments[i] ~= "--" do
    local name = arguments[i]:match("^%-%-(.+)")
    if name == "help" then
      print(usage)
      os.exit()
    elseif name then
      assert(defaults[name] ~= nil, ("unknown option --%s\n%s"):format(name, usage))
      options[name], i = assert(arguments[i + 1], ("--%s needs a value"):format(name)), i + 2
    else
      words[#words + 1], i = arguments[i], i + 1
    end
  end
  options.words = table.concat(table.move(arguments, i + 1, #arguments, #words + 1, words), " ")
  return options
end

local function check(options)
  for _, name in ipairs{"count", "context"} do
    local number = math.tointeger(tonumber(options[name]))
    assert(not options[name] or number and number >= 1, ("--%s must be a whole number from 1"):format(name))
    options[name] = number or false
  end
  options.temperature = tonumber(options.temperature) or false
  assert(options.temperature and options.temperature >= 0, "--temperature must be a number from 0")
  options.generator = ty.generator((assert(math.tointeger(tonumber(options.seed)), "--seed must be a whole number")))
  options.device = ty.empty{0, device = options.device or ty.cuda.is_available() and "cuda" or "cpu"}:device()
  assert(ty.empty{0, dtype = options.dtype or nil}:dtype():find("float"), "--dtype must be a float dtype")
  return options
end

-- An error without its place in the source.
function command.cause(message)
  return (message:gsub("^[^\n]-%.lua:%d+: ", ""))
end

-- Lua's interpreter turns Ctrl-C into an error.
function command.is_interruption(message)
  return message:find("interrupted!$") ~= nil
end

-- Control characters could drive the terminal, so only line feeds and tabs get through.
function command.write(text)
  io.write((text:gsub("\r", ""):gsub("[\0-\8\11-\31\127]", "\u{FFFD}"):gsub("\xC2[\x80-\x9F]", "\u{FFFD}")))
  io.flush()
end

function command.run(name, usage, defaults, main)
  local succeeded, message = pcall(function() main(check(parse(arg, defaults, usage))) end)
  if succeeded then return end
  if command.is_interruption(message) then
    print()
    os.exit(INTERRUPTED)
  end
  io.stderr:write(name, ": ", command.cause(message), "\n")
  os.exit(1)
end

return command
