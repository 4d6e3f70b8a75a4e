"""Answers a question by searching over tool calls and new code."""
