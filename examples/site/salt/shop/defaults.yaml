port: 8080
workers: 2
log_level: info
upstreams: {}
