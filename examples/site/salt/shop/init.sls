{% from './map.jinja' import prefix with context %}

include:
  - .config

shop-assets:
  file.recurse:
    - name: {{ prefix }}/var/www/shop
    - source: salt://shop/files/public
    - clean: True

shop-reload:
  cmd.run:
    - name: echo "reloading the shop"
    - onchanges:
      - sls: shop.config
