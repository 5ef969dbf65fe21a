"""What discovery and versions must agree on about a skill's folder."""

# Inside a skill these hold its material, and a SKILL.md among that is a sample.
MATERIAL = frozenset(
    {"assets", "references", "scripts", "templates", "examples", "tests", "fixtures", "vendor"}
)
