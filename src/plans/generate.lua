-- Prints the header that lists the plans. A header NAME.h is a plan's if it defines ty_NAME_plan.
--
--   lua5.4 src/plans/generate.lua HEADER...
local includes, rows = {}, {}
for _, path in ipairs(arg) do
  local name = path:match("([^/]+)%.h$")
  local file <close> = assert(io.open(path))
  local defined = file:read("a"):match("ty_([%w_]+)_plan;")
  if defined == name then
    includes[#includes + 1] = ('#include "%s"\n'):format(path:match("^src/(.*)"))
    rows[#rows + 1] = (" X(%s)"):format(name)
  elseif defined then
    io.stderr:write(("%s: ty_%s_plan must be in a header named %s.h\n"):format(path, defined, defined))
    os.exit(1)
  end
end

io.write("/* Written by src/plans/generate.lua. */\n#pragma once\n\n", table.concat(includes))
io.write("\n#define TY_PLANS(X)", table.concat(rows), "\n")
