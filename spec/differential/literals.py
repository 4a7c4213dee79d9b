"""Python's values as Lua text."""
import math


def lua(value):
    if value is None:
        return "nil"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return f'"{value}"'
    if isinstance(value, (list, tuple)):
        return "{" + ", ".join(map(lua, value)) + "}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {lua(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, float) and not math.isfinite(value):
        return "(0/0)" if math.isnan(value) else "math.huge" if value > 0 else "-math.huge"
    return repr(value)
