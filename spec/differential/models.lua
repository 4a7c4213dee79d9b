-- Tycho's side of models.py. The first argument names a command.
local ty = require "tycho"

local commands = {}

-- Has each step leave its logits in a row of the result.
local function record_logits(model, steps, batch, device)
  local head, step = model.lm_head, ty.ones{1, dtype = "int64", device = device}
  local rows = ty.zeros{steps, batch, head.weight:size(1), device = device}
  model.lm_head = function(x)
    local logits = head(x)
    rows:index_copy_(1, step, logits:transpose(1, 2):to("float32"))
    step:add_(1)
    return logits
  end
  return rows
end

-- The prompts are the starts of the rows of `ids`. They run as a batch, and then the first runs alone.
function commands.logits(source, path, device, dtype, steps)
  local given, results = ty.load(path), {}
  local model = ty.text.load(source, {device = device, dtype = dtype})
  results.whole = model:logits(given.ids):to("float32")
  local prompts, head = {}, model.lm_head
  for i, length in ipairs(given.lengths:totable()) do prompts[i] = given.ids[i]:narrow(1, 1, length):totable() end
  for name, batch in pairs{batch = prompts, alone = {prompts[1]}} do
    model.lm_head = head
    local logits = record_logits(model, tonumber(steps), #batch, device)
    local reply, ids = model:generate(batch, {max_tokens = tonumber(steps), stop_ids = {}}):finish(), {}
    for i in ipairs(batch) do ids[i] = reply[i].ids end
    results[name] = {logits = logits, ids = ty.tensor(ids)}
  end
  ty.save(path, results)
end

-- Writes a line of ids for each prompt, and then its text in hexadecimal.
function commands.greedy(source, device, method, count, ...)
  local model = ty.text.load(source, {device = device, dtype = "float32"})
  for _, prompt in ipairs{...} do
    local input = method == "chat" and {{role = "user", content = prompt}} or prompt
    local reply = model[method](model, input, {max_tokens = tonumber(count), temperature = 0, stop_ids = {}}):finish()
    print(table.concat(reply.ids, " "))
    print((reply.text:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end)))
  end
end

-- As llama-perplexity has it: the second half of each chunk counts.
function commands.perplexity(source, device, path, chunks, length)
  local model, file <close> = ty.text.load(source, {device = device}), assert(io.open(path, "rb"))
  local ids, total = ty.tensor(model.tokenizer:encode(file:read("a")), {device = device}), 0
  chunks, length = tonumber(chunks), tonumber(length)
  for chunk = 1, chunks do
    ty.scope(function()
      local tokens, half = ids:narrow(1, (chunk - 1) * length + 1, length), length // 2
      local logits = model:logits(tokens):narrow(1, half + 1, half - 1):to("float32")
      total = total + ty.nn.cross_entropy(logits, tokens:narrow(1, half + 2, half - 1) + 1):item()
    end)
  end
  print(math.exp(total / chunks))
end

commands[arg[1]](table.unpack(arg, 2))
