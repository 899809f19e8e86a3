base:
  '*':
    - motd
  'web* and G@kernel:Linux':
    - shop
