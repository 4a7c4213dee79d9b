-- Runs each Lua example of the manual. What it prints must match its `-->` comments, or the text block right after it.
local ty = require "tycho"
local devices = require "spec.support.devices"
local files = require "spec.support.files"
local models = require "spec.support.language_models"
local piped = require "spec.support.piped"

local pages = {}
for path in assert(io.popen("ls *.md docs/*.md docs/reference/*.md")):lines() do
  local file <close> = assert(io.open(path))
  pages[#pages + 1], pages[path] = path, file:read("a")
end

local function check(example, shown, title)
  local printed = piped(assert(load(example, "=" .. title, "t", setmetatable({ty = ty}, {__index = _G}))))
  local promised = {}
  for line in (shown or example):gmatch(shown and "(.-)\n" or "%-%-> ([^\n]*)") do promised[#promised + 1] = line end
  for i, line in ipairs(printed) do printed[i] = line:match("^(.-) *$") end
  assert.is_true(#printed > 0)
  if #promised > 0 then assert.are.same(promised, printed) end
end

-- A tiny model stands in for the published one, so the text that these examples write is not checked.
local PUBLISHED = '"HuggingFaceTB/SmolLM2-135M-Instruct"'

local function check_with_stand_in(example, folder, title)
  local config, written = models.config("llama", {max_position_embeddings = 500}), false
  local path = ("%q"):format(models.write(folder, config, select(2, models.random(config))))
  local function write() written = true end
  local globals = setmetatable({ty = ty, print = write, io = {write = write}}, {__index = _G})
  assert(load(example:gsub(PUBLISHED:gsub("%p", "%%%0"), path), "=" .. title, "t", globals))()
  assert.is_true(written)
end

local function group_for(example)
  if example:find("cuda.kernel", 1, true) then return devices.card end
  if example:find("is_available") then return function(...) describe(...) devices.gpu(...) end end
  return example:find("cuda") and devices.gpu or describe
end

for _, path in ipairs(pages) do
  local count = 0
  -- The examples for contributors are declarations, which only the build can run.
  for example, after in (path == "CONTRIBUTING.md" and "" or pages[path]):gmatch("```lua\n(.-)```\n()") do
    count = count + 1
    local title, shown = ("example %d of %s"):format(count, path), pages[path]:match("^\n```text\n(.-)```", after)
    group_for(example)(title, function()
      if example:find("text.load(" .. PUBLISHED, 1, true) then
        local folder = files.folder()
        it("runs", function() check_with_stand_in(example, folder, title) end)
      else
        it("prints what it says", function() check(example, shown, title) end)
      end
    end)
  end
end

local function has_heading(text, anchor)
  for heading in ("\n" .. text):gmatch("\n#+ ([^\n]*)") do
    if heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-") == anchor then return true end
  end
end

local function leads_somewhere(from, target, anchor)
  local path = target == "" and from or (from:gsub("[^/]*$", "") .. target):gsub("[^/]+/%.%./", "")
  local file <close> = io.open(path)
  return file ~= nil and (anchor == "" or has_heading(file:read("a"), anchor))
end

describe("the manual", function()
  it("has no broken link", function()
    for _, path in ipairs(pages) do
      local prose = pages[path]:gsub("```.-```", ""):gsub("`.-`", "code")
      for target, anchor in prose:gmatch("%]%(([%w_./-]*)#?([%w_-]*)%)") do
        assert(leads_somewhere(path, target, anchor), ("%s links to %s#%s"):format(path, target, anchor))
      end
    end
  end)

  it("calls only functions that exist", function()
    for _, path in ipairs(pages) do
      for name in pages[path]:gmatch("`(ty%.[%w_.]+)[({]") do
        if name ~= "ty.f" then assert.is_truthy(load("return " .. name, "=" .. path, "t", {ty = ty})()) end
      end
    end
  end)
end)
