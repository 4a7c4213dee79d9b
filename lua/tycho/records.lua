-- A table of figures, such as an arena's statistics, as text.
local records = {}

function records.tostring(record)
  local names, width = {}, 0
  for name in next, record do names[#names + 1], width = name, math.max(width, #tostring(name)) end
  table.sort(names, function(a, b) return tostring(a) < tostring(b) end)
  local lines = {}
  for i, name in ipairs(names) do
    lines[i] = ("%s%s  %s"):format(name, (" "):rep(width - #tostring(name)), tostring(record[name]))
  end
  return table.concat(lines, "\n")
end

return records
