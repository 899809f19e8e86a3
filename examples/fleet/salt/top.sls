base:
  'proxy*':
    - proxy
