-- The seed of the specs, which TYCHO_SPEC_SEED sets.
return assert(math.tointeger(tonumber(os.getenv("TYCHO_SPEC_SEED") or "1")), "TYCHO_SPEC_SEED must be an integer")
