-- Runs Lua in a fresh process, for what concerns a whole process or might crash or hang one.
local process = {}

-- Only there to end a hang: far above what any script needs, even under a sanitizer.
local DEADLINE_SECONDS = 300

function process.write_file(bytes)
  local path = os.tmpname()
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(bytes))
  return path
end

-- `command` has a place for the path of the script.
local function run(command, source)
  local script = process.write_file(
    ("package.path, package.cpath = %q, %q; %s"):format(package.path, package.cpath, source))
  local pipe = assert(io.popen(("timeout %d %s 2>&1"):format(DEADLINE_SECONDS, command:format(script))))
  local output = pipe:read("a")
  local succeeded, how, code = pipe:close()
  os.remove(script)
  if not succeeded then error(("the script ended by %s %d:\n%s"):format(how, code, output:sub(-3000)), 2) end
  return output
end

-- Returns all that the script printed, and raises that if it did not exit cleanly. `variables` are as in a shell.
function process.run(source, variables)
  return run(("env %s lua5.4 '%%s'"):format(variables or ""), source)
end

-- The same on a pseudo-terminal.
function process.run_in_terminal(columns, variables, source)
  local command = ("stty cols %d rows 30; %s lua5.4 '%%s'"):format(columns, variables)
  return run(('script --quiet --return --command "%s" /dev/null </dev/null'):format(command), source)
end

return process
