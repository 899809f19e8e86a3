{% from './map.jinja' import prefix, shop with context %}

shop-config-folder:
  file.directory:
    - name: {{ prefix }}/etc/shop
    - mode: 750
    - makedirs: True

shop-config:
  file.managed:
    - name: {{ prefix }}/etc/shop/shop.conf
    - source: salt://shop/files/shop.conf.jinja
    - template: jinja
    - context:
        shop: {{ shop | json }}
    - require:
      - file: shop-config-folder

shop-password:
  file.managed:
    - name: {{ prefix }}/etc/shop/password
    - contents_pillar: shop:database:password
    - mode: 600
    - show_changes: False
    - require:
      - file: shop-config-folder
