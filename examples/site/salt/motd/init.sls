motd:
  file.managed:
    - name: {{ pillar.get('prefix', '') }}/etc/motd
    - makedirs: True
    - contents: |
        {{ grains.id }} runs {{ grains.osfinger }} and is managed by Brine.
        In trouble, write to {{ pillar.contacts.on_call }}.
