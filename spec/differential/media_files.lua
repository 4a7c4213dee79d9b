-- Runs the statements that media_files.py has written, and prints for each its result or its error, on one line.
local ty = require "tycho"

for statement in io.lines() do
  local _, outcome = pcall(assert(load("local ty = ...; " .. statement)), ty)
  print((tostring(outcome):gsub("\n", " ")))
  io.stdout:flush()
end
