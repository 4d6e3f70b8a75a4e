"""The words of a language, apart from any source: terms, plurals and the spans that answer questions."""
