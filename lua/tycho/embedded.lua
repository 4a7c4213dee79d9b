-- Loads Tycho from the texts that are built into the library, for a C host. The globals here are Tycho's own, with
-- every standard library but `package`, and no script can reach them.
local globals = _ENV

local function refuse_file()
  return nil, "the host does not allow file access"
end

local function withhold_files()
  globals.io = {stdout = io.stdout, stderr = io.stderr, write = io.write, type = io.type, open = refuse_file}
  globals.os = {clock = os.clock, date = os.date, getenv = os.getenv, time = os.time}
  globals.dofile, globals.loadfile = nil, nil
end

-- `preload` is the state's package.preload, so that a script's `require` gives these modules and not those on disk.
return function(core, sources, preload, script_globals, allows_files)
  if not allows_files then withhold_files() end
  local loaded = {["tycho.core"] = core}

  local function require(name)
    if not loaded[name] then loaded[name] = assert(load(sources[name], "=" .. name, "t", globals))(name) end
    return loaded[name]
  end

  globals.require = require
  function globals.print(...)
    assert(rawget(script_globals, "print"), "this Lua state has no print")(...)
  end
  preload["tycho.core"] = function() return core end
  for name in pairs(sources) do
    if name ~= "tycho.embedded" then preload[name] = function() return require(name) end end
  end
  return require("tycho")
end
