"""How the shipped models are made. docs/recipes.md has the commands."""
