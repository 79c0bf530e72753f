"""Library. The syntax and import rules of each language, and the language-neutral parse result."""
