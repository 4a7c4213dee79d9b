-- A model's defaults for generating, under the names of generation_config.json.
local checks = require "tycho.checks"
local tables = require "tycho.tables"

local FOLLOWED = {
  "do_sample", "temperature", "top_k", "top_p", "min_p", "repetition_penalty", "max_new_tokens", "eos_token_id",
  "stop_strings",
}

-- These would change the tokens, unless they have the value given here. The last two are llama.cpp's.
local UNSUPPORTED = {
  num_beams = 1, penalty_alpha = 0, dola_layers = false, guidance_scale = 1, token_healing = false,
  typical_p = 1, top_h = false, epsilon_cutoff = 0, eta_cutoff = 0, watermarking_config = false,
  min_length = 0, min_new_tokens = 0, exponential_decay_length_penalty = false,
  no_repeat_ngram_size = 0, encoder_no_repeat_ngram_size = 0, encoder_repetition_penalty = 1,
  suppress_tokens = false, begin_suppress_tokens = false, bad_words_ids = false, sequence_bias = false,
  force_words_ids = false, constraints = false, forced_bos_token_id = false, forced_eos_token_id = false,
  mirostat = 0, xtc_probability = 0,
}

local function is_neutral(name, value)
  return not value or value == UNSUPPORTED[name] or type(value) == "table" and not next(value)
end

---@param published table
---@param changes? table The option `generation_config`.
---@return table
return function(published, changes)
  checks.argument(changes == nil or type(changes) == "table", "a table", "generation_config", changes)
  local defaults, followed, refused = tables.copy(published), {}, {}
  for name, value in pairs(changes or {}) do
    defaults[name], followed[name] = value, UNSUPPORTED[name] == nil or nil
  end
  checks.options(followed, FOLLOWED)
  for name in pairs(UNSUPPORTED) do
    if not is_neutral(name, defaults[name]) then refused[#refused + 1] = name end
  end
  if refused[1] then
    table.sort(refused)
    checks.refuse("generating with %s is not supported: to do without, give generation_config = {%s = false}",
      table.concat(refused, " and "), table.concat(refused, " = false, "))
  end
  return defaults
end
