-- For train_gpt.py: takes the arguments of examples/train_gpt.lua, and saves the weights and the batches that a run
-- with them starts from, in place of its checkpoint.
package.path = arg[0]:gsub("[^/]*$", "../../examples/?.lua;", 1) .. package.path
local ty = require "tycho"
local text = require "gpt.text"

local options = require "gpt.options" (arg)
local bytes = text.read(options.text, options.context, options.device)
ty.seed(options.seed)
local model, tokens, targets = require "gpt.model" (options, options.device), {}, {}
for step = 1, options.steps do tokens[step], targets[step] = text.batch(bytes, options.batch, options.context) end
ty.save(options.checkpoint, {model = model, tokens = ty.stack(tokens) - 1, targets = ty.stack(targets) - 1})
