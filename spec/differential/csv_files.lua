-- Tycho's side of csv_files.py. For each path on its input it loads that file, and saves what it got as CSV and as
-- .npz, with the names in order. It answers "ok" or the error.
local ty = require "tycho"

local function convert(path)
  local loaded, info = ty.load(path)
  ty.save(path .. ".saved.csv", loaded, info)
  local arrays = {names = ty.tensor(info and info.columns or {}, {dtype = "string"})}
  for i, name in ipairs(info and info.columns or {}) do arrays[i] = loaded[name] end
  arrays[1] = arrays[1] or loaded
  ty.save(path .. ".npz", arrays)
end

for path in io.lines() do
  local succeeded, message = pcall(convert, path)
  print(succeeded and "ok" or (message:gsub("[\r\n]", " ")))
  io.flush()
end
