---@meta _

---@class tycho.Text
local text = {}

---Turns text into a model's ids, and back. Ids are the publisher's, and count from 0.
---@class tycho.Tokenizer
local tokenizer = {}

---Reads the tokenizer of a model, from its `tokenizer.json` or its GGUF file.
---@param source string A folder, a `.gguf` file, or the name of a repository on huggingface.co.
---@param options? {revision?: string, file?: string} For a repository; `file` names a GGUF file in it.
---@return tycho.Tokenizer
function text.tokenizer(source, options) end

---Gives the ids of a text, with the special tokens that the publisher puts around it.
---A special token that is written in the text gives its id.
---@param text string
---@param options? {add_special_tokens?: boolean}
---@return integer[]
function tokenizer:encode(text, options) end

---Encodes a prompt in which some parts are a user's, and give no control token. It adds no special tokens.
---@param text string
---@param plain integer[] The first and the last byte of each such part, in order.
---@return integer[]
function tokenizer:encode_marked(text, plain) end

---@class tycho.BatchOptions
---@field add_special_tokens? boolean True by default.
---@field max_length? integer Cuts the texts so that no row is longer. Of a pair, the longer text is cut first.
---@field length? integer Pads to this length; to that of the longest row by default.
---@field padding_side? "left"|"right" The right by default.
---@field truncation_side? "left"|"right" The right by default.
---@field pad_id? integer By default the publisher's, or else the id that ends a text.
---@field device? string

---Encodes texts, or pairs of them, as the padded rows of three int64 matrices.
---@param texts (string|string[])[]
---@param options? tycho.BatchOptions
---@return tycho.Tensor ids
---@return tycho.Tensor mask 1 for a token, and 0 for padding.
---@return tycho.Tensor type_ids For BERT, 1 in the second text of a pair.
function tokenizer:encode_batch(texts, options) end

---Gives the text of the ids. Bytes that make no character become U+FFFD, and an id without a token gives nothing.
---@param ids integer[]|tycho.Tensor
---@param options? {skip_special_tokens?: boolean}
---@return string
function tokenizer:decode(ids, options) end

---Starts to decode a stream. The function takes each id, and gives the whole characters that are new.
---Call it without an id at the end, for what it has held back.
---@param options? {skip_special_tokens?: boolean}
---@return fun(id?: integer): string
function tokenizer:decoder(options) end

---Gives the id of a token as the vocabulary spells it, or nil.
---@param token string
---@return integer?
function tokenizer:token_to_id(token) end

---Gives the token as the vocabulary spells it, or nil.
---@param id integer
---@return string?
function tokenizer:id_to_token(id) end

---Gives the number of ids, which is one more than the highest.
---@return integer
function tokenizer:size() end
