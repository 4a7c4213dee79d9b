-- Runs tests side by side, each in a process of its own, and adds up the TAP that they print.
--
--   lua5.4 spec/run.lua BUILD TEST...
--
-- A test is a C program or a spec file. A spec file runs on the build, and its #cuda specs again on the mock GPU.
-- JOBS sets how many run at once. EXCLUDE_TAGS names groups of specs to leave out, with commas between.
-- UNMOCKED names folders of specs that are not to run on the mock, with spaces between.
local build, tests = arg[1], table.move(arg, 2, #arg, 1, {})
if #tests == 0 then
  io.stderr:write("usage: lua5.4 spec/run.lua BUILD TEST...\n")
  os.exit(2)
end

local logs = build .. "/logs"
-- Only there to end a hang.
local LIMIT = "timeout --foreground --verbose --kill-after=10 900"

local function quote(text)
  return "'" .. text:gsub("'", [['\'']]) .. "'"
end

-- The start of a command whose Lua finds Tycho in that folder of the build.
local function with_modules(folder)
  return ("%s env LUA_PATH=%s LUA_CPATH=%s"):format(LIMIT, quote("lua/?.lua;lua/?/init.lua;" .. package.path),
    quote(("%s/%s/?.so;%s"):format(build, folder, package.cpath)))
end

-- The `busted` command may start another version of Lua, so its one line is given to this one.
local function busted(folder, arguments)
  local options = "--output=spec/support/tap.lua " .. quote("--exclude-tags=" .. (os.getenv("EXCLUDE_TAGS") or ""))
  return ([[%s lua5.4 - %s %s <<<'require "busted.runner"{standalone = false}']])
    :format(with_modules(folder), options, arguments)
end

local function plan_jobs()
  local jobs, unmocked = {}, (" %s "):format(os.getenv("UNMOCKED") or "")
  local function add(name, command)
    jobs[#jobs + 1] = {name = name, command = command, log = ("%s/%s.log"):format(logs, name:gsub("%W+", "_"))}
  end
  for _, test in ipairs(tests) do
    if test:find("%.lua$") then
      add(test, busted("lib", quote(test)))
      if not unmocked:find((" %s "):format(test:match("([^/]*)/[^/]*$")), 1, true) then
        add(test .. " on the mock GPU", busted("mock", "--tags=cuda " .. quote(test)))
      end
    else
      add(test, with_modules("mock") .. " " .. quote(test))
    end
  end
  return jobs
end

-- Iterates over the jobs as they end, with the exit status and the seconds of each.
local function run(jobs)
  assert(os.execute("mkdir -p " .. quote(logs)))
  do
    local queue <close> = assert(io.open(logs .. "/queue", "wb"))
    for number, job in ipairs(jobs) do
      local silence_shell = "exec 2>/dev/null" -- or it would recite each command that crashes
      assert(queue:write(
        ("%s; %s >%s 2>&1; echo %d $? $SECONDS\0"):format(silence_shell, job.command, quote(job.log), number)))
    end
  end
  local ended = assert(io.popen(([[xargs -0 -n 1 -P "${JOBS:-$(nproc)}" bash -c <%s]]):format(quote(logs .. "/queue"))))
  return function()
    local number, status, seconds = ended:read("n", "n", "n")
    return jobs[number], status, seconds
  end
end

-- Returns the counts of a job, and all that it printed but for the tests that passed.
local function read_tap(job, status)
  local counts, rest, planned = {passed = 0, failed = 0, skipped = 0}, {}, nil
  for line in io.lines(job.log) do
    -- The announcement of a test is only of use if the process dies in it.
    if (line:find("^ok ") or line:find("^not ok ")) and #rest > 0 and rest[#rest]:find("^# running: ") then
      rest[#rest] = nil
    end
    if line:find("^ok ") then
      local outcome = line:find("# SKIP", 1, true) and "skipped" or "passed"
      counts[outcome] = counts[outcome] + 1
    elseif line:find("^1%.%.%d") then
      planned = tonumber(line:match("%d+", 4))
    else
      if line:find("^not ok ") then counts.failed = counts.failed + 1 end
      rest[#rest + 1] = line
    end
  end
  local cut_short = planned ~= counts.passed + counts.failed + counts.skipped
  if cut_short or (status ~= 0 and counts.failed == 0) then
    counts.failed = counts.failed + 1
    local how = status > 128 and "by signal " .. status - 128 or "with status " .. status
    rest[#rest + 1] = ("The process ended %s%s."):format(how, cut_short and ", before its tests did" or "")
  end
  return counts, table.concat(rest, "\n")
end

local function summary(counts)
  return ("%d passed, %d failed, %d skipped"):format(counts.passed, counts.failed, counts.skipped)
end

io.stdout:setvbuf("line")
local jobs, failures = plan_jobs(), {}
local total, unfinished = {passed = 0, failed = 0, skipped = 0}, #jobs
for job, status, seconds in run(jobs) do
  local counts, output = read_tap(job, status)
  for outcome, count in pairs(counts) do total[outcome] = total[outcome] + count end
  unfinished = unfinished - 1
  if counts.failed > 0 then failures[#failures + 1] = ("\n---- %s (%s) ----\n%s"):format(job.name, job.log, output) end
  if counts.passed + counts.failed + counts.skipped > 0 then
    print(("%-4s %-50s %3d s  (%s)"):format(counts.failed > 0 and "FAIL" or "ok", job.name, seconds, summary(counts)))
  end
end
if unfinished > 0 then
  failures[#failures + 1] = ("\n%d test processes never reported."):format(unfinished)
  total.failed = total.failed + unfinished
end

print(table.concat(failures, "\n"))
print(summary(total))
os.exit(total.failed == 0)
