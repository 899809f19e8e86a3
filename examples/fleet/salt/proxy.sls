{{ opts.root_dir }}/etc/proxy.conf:
  file.managed:
    - source: salt://proxy.conf.jinja
    - template: jinja
    - makedirs: True
