---@meta _

---@class tycho.Text
local text = {}

---A language model: a module with the publisher's names for its tensors. Calling it gives its `logits`.
---@class tycho.LanguageModel: tycho.Module
---@field tokenizer tycho.Tokenizer Or nil, if its source has none.
---@field context integer The most tokens that a sequence may have.
local language_model = {}

---@class tycho.ModelOptions
---@field device? tycho.Device
---@field dtype? tycho.Dtype Of the weights: by default their own. Quantised ones stay as they are.
---@field quantize? tycho.QuantizedFormat|"q4_k_m"|"q5_k_m" Packs the matrices as they are read.
---@field context? integer The most tokens that a sequence may have: by default, as many as it was trained for.

---@class tycho.ModelSourceOptions: tycho.ModelOptions
---@field revision? string Of a repository.
---@field file? string The name of a GGUF file in a repository.
---@field chat_template? string Jinja, in place of the publisher's.
---@field generation_config? table Settings to replace those of `generation_config.json`. False removes one.

---Reads a Llama, Mistral, Qwen 2, Qwen 3, Gemma 3 or GPT-2, with its tokenizer and chat template.
---@param source string A folder, a `.gguf` file, or the name of a repository on huggingface.co.
---@param options? tycho.ModelSourceOptions
---@return tycho.LanguageModel
function text.load(source, options) end

---Makes a model of your own weights. It has no tokenizer, so it takes and gives ids.
---@param config table As in config.json.
---@param weight fun(name: string, shape: integer[]): tycho.Tensor|tycho.Quantized
---@param options? tycho.ModelOptions
---@return tycho.LanguageModel
function text.build(config, weight, options) end

---Gives the logits of the token after each one, in a new last dimension. Position i of that is for the id i - 1.
---@param ids integer[]|integer[][]|tycho.Tensor From 0, as {tokens} or {batch, tokens}.
---@return tycho.Tensor
function language_model:logits(ids) end

---@class tycho.GenerateOptions
---@field max_tokens? integer The most to add. By default it goes on until an end token.
---@field temperature? number Divides the logits. With 0, each token is the likeliest.
---@field top_k? integer Draws from so many of the likeliest tokens, or from all for 0.
---@field top_p? number Draws from the fewest tokens whose probabilities add up to this.
---@field min_p? number Draws from the tokens that have this share of the likeliest's probability.
---@field repetition_penalty? number Lowers, by this factor, the logits of the tokens that the sequence has.
---@field stop? string|string[] The text ends before the first of these.
---@field stop_ids? integer|integer[] The end tokens, in place of the publisher's.
---@field skip_special_tokens? boolean False leaves them in the text.
---@field generator? tycho.Generator

---Continues a prompt, or a list of them as one batch.
---@param prompt string|integer[]|tycho.Tensor|(string|integer[])[]
---@param options? tycho.GenerateOptions
---@return tycho.Reply
function language_model:generate(prompt, options) end

---@class tycho.ChatOptions: tycho.GenerateOptions
---@field tools? table[] For the template.
---@field variables? table<string, any> Further ones for the template, such as `enable_thinking`.

---Answers a conversation, or a list of them as one batch.
---@param messages table[] Each has a `role` and its `content`.
---@param options? tycho.ChatOptions
---@return tycho.Reply
function language_model:chat(messages, options) end

---An iterator over pieces of text. For a batch it also gives each piece's sequence `i`, whose fields are in `reply[i]`.
---@class tycho.Reply
---@field text string What has been generated so far.
---@field ids integer[] The same as tokens, without the end token.
---@field reason "end"|"stop"|"max_tokens"|"context"|"closed"|nil Why it has ended, once it has.
---@field reused integer How many of the prompt's tokens were already in the cache.
---@overload fun(): string?, integer?
local reply = {}

---Generates the rest.
---@return tycho.Reply
function reply:finish() end
