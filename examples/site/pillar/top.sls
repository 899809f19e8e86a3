base:
  '*':
    - contacts
  'web*':
    - shop
