-- Writes all that follows from the declarations of the operations: main.lua FOLDER DECLARATION...
local annotations = require "generate.annotations"
local binding = require "generate.binding"
local op_table = require "generate.op_table"
local load_operations = require "generate.load"

local folder = arg[1]

-- A file that is as it was keeps its time, so that make compiles nothing again for it.
local function write(name, text)
  local path = folder .. "/" .. name
  local old <close> = io.open(path, "rb")
  if old and old:read("a") == text then return end
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(text))
end

local function write_header(name, text)
  write(name, "/* The build writes this from lua/tycho/ops. */\n#pragma once\n\n" .. text)
end

local function generate()
  local operations = load_operations(table.move(arg, 2, #arg, 1, {}))
  local rows, public_count = op_table.rows(operations)
  write_header("op_rows.h", op_table.header(rows, public_count))
  write_header("operations.h", binding.prototypes(operations))
  write_header("functions.h", binding.functions(operations, rows))
  local is_written = {}
  for _, operation in ipairs(operations) do
    local family = operation.family
    if not is_written[family] then
      write(("lua/tycho/meta/%s.lua"):format(family), annotations.of_family(operations, family))
    end
    is_written[family] = true
  end
end

local succeeded, cause = pcall(generate)
if not succeeded then io.stderr:write(tostring(cause), "\n") end
os.exit(succeeded)
