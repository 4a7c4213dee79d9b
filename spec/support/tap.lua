-- Busted's output as TAP, for spec/run.lua. Busted's own handler for that fails on a file that does not load.
local busted = require "busted"
local pretty = require "pl.pretty"

return function()
  local handler, count = require "busted.outputHandlers.base"(), 0
  io.stdout:setvbuf("line")

  local function on(channel, action)
    busted.subscribe(channel, function(...)
      action(...)
      return nil, true
    end)
  end

  local function report(verdict, element, directive)
    count = count + 1
    print(("%s %d - %s%s"):format(verdict, count, handler.getFullName(element):gsub("\n", " "), directive or ""))
  end

  local function report_failure(element, _, message, trace)
    report("not ok", element)
    local text = type(message) == "string" and message or pretty.write(message)
    print("#   " .. (text .. (trace and trace.traceback or "")):gsub("\n", "\n#   "))
  end

  on({"test", "start"}, function(element) print("# running: " .. handler.getFullName(element)) end)
  on({"test", "end"}, function(element, _, status)
    if status == "success" or status == "pending" then report("ok", element, status == "pending" and " # SKIP") end
  end)
  on({"failure"}, report_failure)
  on({"error"}, report_failure)
  on({"suite", "end"}, function() print("1.." .. count) end)
  return handler
end
