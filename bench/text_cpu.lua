-- Times a language model on the CPU beside llama.cpp, by turns and on the same file: a prompt of 512 tokens, and 128
-- tokens after an empty one. Each figure is the best of its rounds. Build llama.cpp on the machine that runs it.
local ty = require "tycho"

local USAGE = "usage: lua5.4 bench/text_cpu.lua MODEL [--llama-bench PATH] [--quantize FORMAT] [--threads N]"
  .. " [--rounds N]"
local PROMPT, TOKENS = 512, 128

local path = assert(arg[1], USAGE)
local options = {["llama-bench"] = false, quantize = false, threads = ty.info().threads, rounds = 5}
for i = 2, #arg, 2 do
  local name = arg[i]:match("^%-%-(.+)$")
  assert(options[name] ~= nil and arg[i + 1], USAGE)
  options[name] = tonumber(arg[i + 1]) or arg[i + 1]
end
ty.set_threads(options.threads)

local model = ty.text.load(path, {quantize = options.quantize or nil})

-- Each prompt starts with another token, so that none reuses the cache.
local first_id = 0
local function seconds_for(prompt_length, max_tokens)
  local ids = {first_id}
  first_id = first_id + 1
  for i = 2, prompt_length do ids[i] = math.random(0, 255) end
  local started = ty.clock()
  model:generate(ids, {max_tokens = max_tokens, temperature = 0, stop_ids = {}}):finish()
  return ty.clock() - started
end

local function tycho()
  return PROMPT / seconds_for(PROMPT, 1), TOKENS / seconds_for(1, TOKENS)
end

local function quoted(text) return "'" .. text:gsub("'", [['\'']]) .. "'" end

local function llama()
  local pipe <close> = assert(io.popen(("%s -m %s -t %d -p %d -n %d -r 1 -o json"):format(
    quoted(options["llama-bench"]), quoted(path), options.threads, PROMPT, TOKENS)))
  local prompt, tokens = pipe:read("a"):match('"avg_ts": ([%d.]+).*"avg_ts": ([%d.]+)')
  return tonumber((assert(prompt, "llama-bench gave no result"))), tonumber(tokens)
end

local function keep_best(best, prompt, tokens)
  best.prompt, best.tokens = math.max(best.prompt, prompt), math.max(best.tokens, tokens)
end

local function peak_bytes()
  local status <close> = assert(io.open("/proc/self/status"))
  return tonumber(status:read("a"):match("VmHWM:%s*(%d+)")) * 1024
end

tycho() -- records the step
local ours, theirs = {prompt = 0, tokens = 0}, {prompt = 0, tokens = 0}
for _ = 1, options.rounds do
  keep_best(ours, tycho())
  if options["llama-bench"] then keep_best(theirs, llama()) end
end

for _, row in ipairs{{"prompt", "pp" .. PROMPT}, {"tokens", "tg" .. TOKENS}} do
  local rate, peer = ours[row[1]], theirs[row[1]]
  print(("%s  %7.1f tokens/s"):format(row[2], rate)
    .. (peer > 0 and (", llama.cpp %7.1f: %.2fx"):format(peer, rate / peer) or ""))
end
collectgarbage()
local held = ty.allocator("cpu"):stats().in_use
print(("memory %.1f MB at the peak, %.2fx the %.1f MB of weights and cache"):format(
  peak_bytes() / 1e6, peak_bytes() / held, held / 1e6))
