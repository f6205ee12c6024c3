"""The presets, as TOML files beside this one."""
