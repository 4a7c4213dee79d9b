-- ty.progress: a bar on stderr, which writes nothing unless that is a terminal.
local checks = require "tycho.checks"
local core = require "tycho.core"
local errors = require "tycho.errors"
local screen = require "tycho.terminal.screen"

local clock = core.functions.clock

local progress = {}

local SECONDS_BETWEEN_DRAWS, LONGEST_BAR, SHORTEST_BAR = 0.1, 30, 10
local MEGABYTE = 1e6
local CLEAR_REST = "\27[K"
-- From here on a character may be two columns wide.
local FIRST_WIDE = 0x1100

local Progress = {__name = "tycho.progress"}
progress.methods = Progress
Progress.__index = Progress

local function duration(seconds)
  local whole = math.floor(math.min(seconds, 1e9) + 0.5)
  if whole < 3600 then return ("%d:%02d"):format(whole // 60, whole % 60) end
  return ("%d:%02d:%02d"):format(whole // 3600, whole // 60 % 60, whole % 60)
end

-- A line that wrapped, or that held a control character, could not be drawn over.
local function one_line(text, columns)
  if not utf8.len(text) then text = text:gsub("[\128-\255]", "?") end
  text = text:gsub("[\0-\31\127]", " "):gsub("\194[\128-\159]", " ")
  for position, code in utf8.codes(text) do
    columns = columns - (code >= FIRST_WIDE and 2 or 1)
    if columns < 0 then return text:sub(1, position - 1) end
  end
  return text
end

local function figures(bar)
  local seconds = clock() - bar.started
  local count = bar.counts_bytes and ("%.0f/%.0f MB"):format(bar.done / MEGABYTE, bar.total / MEGABYTE) or
    ("%d/%d"):format(bar.done, bar.total)
  local text = ("%s %s"):format(count, duration(seconds))
  if bar.done > bar.first and not bar.is_closed then
    text = ("%s, %s left"):format(text, duration(seconds / (bar.done - bar.first) * (bar.total - bar.done)))
  end
  local status = type(bar.status) == "function" and bar.status() or bar.status
  return status and ("%s  %s"):format(text, status) or text
end

local function draw(bar)
  local columns = screen.of(screen.STDERR).columns - 1
  local length = math.max(SHORTEST_BAR, math.min(LONGEST_BAR, columns // 4))
  local filled = bar.done == bar.total and length or math.floor(bar.done / bar.total * length)
  local line = ("%s[%s%s] %s"):format(bar.label, ("#"):rep(filled), ("."):rep(length - filled), figures(bar))
  io.stderr:write("\r" .. one_line(line, columns) .. CLEAR_REST .. (bar.is_closed and "\n" or ""))
  bar.next_draw = clock() + SECONDS_BETWEEN_DRAWS
end

local function close(bar)
  if bar.is_closed then return end
  bar.is_closed = true
  if bar.is_shown then draw(bar) end
end

local function check_call(bar, status)
  checks.argument(getmetatable(bar) == Progress, "a progress bar", "bar", bar)
  local kind = type(status)
  checks.argument(kind == "nil" or kind == "string" or kind == "function", "a string or a function", "status", status)
end

---@param bar table
---@param done integer
---@param status? string|fun(): string
function progress.advance(bar, done, status)
  if bar.is_closed then return end
  bar.done, bar.status = done, status or bar.status
  if bar.done == bar.total then return close(bar) end
  if bar.is_shown and clock() >= bar.next_draw then draw(bar) end
end

function Progress:step(status, ...)
  errors.arguments_of("step", check_call, self, status, ...)
  progress.advance(self, self.done + 1, status)
end

function Progress:close(status, ...)
  errors.arguments_of("close", check_call, self, status, ...)
  self.status = status or self.status
  close(self)
end

Progress.__close = close

function Progress:__tostring()
  return ("progress %s%d/%d"):format(self.label, self.done, self.total)
end

local function start(label, total, done, counts_bytes)
  local bar = setmetatable({
    total = total, done = done, first = done, counts_bytes = counts_bytes, label = label and label .. " " or "",
    started = clock(), is_shown = screen.of(screen.STDERR).is_terminal, is_closed = total == 0,
  }, Progress)
  if bar.is_shown then draw(bar) end
  return bar
end

function progress.progress(total, options)
  checks.argument(math.type(total) and math.tointeger(total) and total >= 0, "an integer from 0", "total", total)
  checks.argument(options.label == nil or type(options.label) == "string", "a string", "label", options.label)
  return start(options.label, math.tointeger(total), 0, false)
end

---A bar for a download, of which `done` bytes are there at the start.
---@param label string
---@param total integer
---@param done integer
---@return table
function progress.of_bytes(label, total, done)
  return start(label, total, done, true)
end

return progress
