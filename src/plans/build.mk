# The list of plans, which follows from their headers.

GENERATED += $(BUILD)/generated/plans.h

$(BUILD)/generated/plans.h: FORCE
	$(call generate,$(LUA) src/plans/generate.lua $(sort $(wildcard src/plans/*/*.h)))
