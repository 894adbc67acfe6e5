"""Reading documents whose parsers may crash or run away."""
