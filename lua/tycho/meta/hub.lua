---@meta _

---@class tycho.Hub
local hub = {}

---@class tycho.FetchOptions
---@field revision? string A branch, a tag or a whole commit; by default "main".

---Gives the path of a file in Hugging Face's cache, and downloads it first if need be.
---When the hub cannot be reached, it gives the version that was fetched last.
---@param repository string Such as "HuggingFaceTB/SmolLM2-135M-Instruct".
---@param file string Its path in the repository.
---@param options? tycho.FetchOptions
---@return string path
function hub.fetch(repository, file, options) end
