"""The whole story on two built-in guardrails."""
