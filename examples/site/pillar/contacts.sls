contacts:
  on_call: ops@example.test
