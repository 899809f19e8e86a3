port: 8080

# What each web server tells the others about itself.
mine_functions:
  addresses:
    mine_function: network.ip_addrs
    interface: lo
    include_loopback: True
  port:
    - mine_function: pillar.get
    - port
