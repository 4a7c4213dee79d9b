-- Generation on a GPU with random weights in Llama 3's shapes, through model:generate. decoding.py has the peer.
--
--   lua5.4 bench/decoding.lua [ROW...]
local ty = require "tycho"

local POSITION, TIMED_TOKENS, UNTIMED_TOKENS, PROMPT, RUNS = 1024, 128, 8, 2048, 3

local function llama(width, inner, layers, is_tied)
  return {
    model_type = "llama", vocab_size = 128256, hidden_size = width, intermediate_size = inner, rope_theta = 500000,
    num_hidden_layers = layers, num_attention_heads = 32, num_key_value_heads = 8, max_position_embeddings = 131072,
    tie_word_embeddings = is_tied,
  }
end

local SMALL, LARGE = llama(2048, 8192, 16, true), llama(4096, 14336, 32, false)

local ROWS = {
  {"1b", SMALL}, {"1b_long_cache", SMALL, context = 32768},
  {"1b_top_k", SMALL, top_k = 50, top_p = 0.9}, {"1b_top_p", SMALL, top_p = 0.9},
  {"1b_batch", SMALL, batch = 16}, {"1b_prompt", SMALL, is_prompt = true},
  {"1b_q8_0", SMALL, quantize = "q8_0"}, {"1b_q4_0", SMALL, quantize = "q4_0"},
  {"1b_q4_0_batch", SMALL, quantize = "q4_0", batch = 16},
  {"1b_q4_0_prompt", SMALL, quantize = "q4_0", is_prompt = true},
  {"8b", LARGE}, {"8b_q4_0", LARGE, quantize = "q4_0"}, {"8b_q4_k_m", LARGE, quantize = "q4_k_m"},
}

local function random_weight(_, shape)
  local values = ty.randn(shape, {device = "cuda", dtype = "bfloat16"}):mul_(0.02)
  return #shape == 1 and values:add_(1) or values
end

-- A token reads every weight once, but for the embeddings unless they also give the logits, and the cache in use.
local function bytes_of_a_step(model, config, batch)
  local bytes = 0
  for name, tensor in pairs(ty.tree.flatten(model)) do
    local own = ty.is_tensor(tensor) and tensor:numel() * tensor:element_size() or tensor:nbytes()
    if not name:find("embed_tokens") then bytes = bytes + own end
  end
  local key_bytes = 2 * config.hidden_size // config.num_attention_heads * config.num_key_value_heads
  return bytes + batch * POSITION * config.num_hidden_layers * 2 * key_bytes
end

-- They differ from call to call, or the cache would be reused.
local function random_prompts(config, batch, length)
  return ty.randint(0, config.vocab_size - 1, {batch, length}):totable()
end

local function time_step(model, row)
  local batch, count, started = row.batch or 1, 0, nil
  local prompts = random_prompts(row[2], batch, POSITION - TIMED_TOKENS // 2 - UNTIMED_TOKENS)
  local options = {max_tokens = UNTIMED_TOKENS + TIMED_TOKENS, top_k = row.top_k, top_p = row.top_p}
  for _ in model:generate(prompts, options) do
    count = count + 1
    if count == UNTIMED_TOKENS * batch then started = ty.clock() end
  end
  return (ty.clock() - started) / TIMED_TOKENS
end

local function time_prompt(model, row)
  local prompt, started = random_prompts(row[2], 1, PROMPT)[1], ty.clock()
  model:generate(prompt, {max_tokens = 1}):finish()
  return ty.clock() - started
end

local function median_time(time, ...)
  local times = {}
  time(...)
  for run = 1, RUNS do times[run] = time(...) end
  table.sort(times)
  return times[RUNS // 2 + 1]
end

local function copy_bandwidth()
  local from <close> = ty.randn{1 << 28, device = "cuda"}
  local to <close> = from:clone()
  local copies = 10
  local seconds = ty.bench(function() for _ = 1, copies do to:copy_(from) end end, {seconds = 0.1})
  return copies * 2 * from:numel() * from:element_size() / seconds
end

local wanted, bandwidth = {}, copy_bandwidth()
for _, name in ipairs(arg) do wanted[name] = true end
print(("%s, where a copy moves %.0f GB/s"):format(ty.cuda.properties(0).name, bandwidth / 1e9))
for _, row in ipairs(ROWS) do
  if wanted[row[1]] or not arg[1] then
    local model = ty.text.build(row[2], random_weight, {quantize = row.quantize, context = row.context})
    local seconds = median_time(row.is_prompt and time_prompt or time_step, model, row)
    local share = bytes_of_a_step(model, row[2], row.batch or 1) / seconds / bandwidth
    print(("%-16s %8.3f ms %9.0f tokens/s %s"):format(row[1], seconds * 1e3,
      (row.is_prompt and PROMPT or row.batch or 1) / seconds, row.is_prompt and "" or ("%5.1f%%"):format(100 * share)))
    io.stdout:flush()
  end
  collectgarbage()
end
